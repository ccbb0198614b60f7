"""Reports on a build, and the commands that ask about finished builds.

- What the stages write: `funnel`, `histograms`, `committed`, `instruct_report`, and the HTML and card in `report`.
- Reading a build back: `builds`, `revisions`, `documents`, `conversations`, `thresholds`, `settings`, `excerpts`.
- The commands: `diff` (with `changes`, `budgets` and `instruct_diff`), `explain`, `preview` (with
  `instruct_preview`), `sweep`, `estimate`, `takedown`, and `browse` in `browser`.
- Showing results: `display`, `summaries`, `proxies`, `diff_view`, `explain_view`; as pages, `html`.
"""
