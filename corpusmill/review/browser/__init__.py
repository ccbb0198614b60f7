"""`corpusmill browse`: a Flask application over a finished build. It keeps all that it works out in memory.

- `server` has the routes, `guard` decides who may ask, and `view` is what an address says.
- `records` and `search` read the build, and `session` caches them.
- One module for each page: `listing`, `reading`, `tuning`, `comparing` and `grading`.
"""
