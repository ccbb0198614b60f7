"""Reports on a build, and the commands that ask about finished builds.

- What the stages write: `funnel`, `histograms`, `committed`, `instruct_report`, and the HTML and card in `report`.
- Reading a build back: `builds`, `revisions`, `documents`, `thresholds`, `settings`, `excerpts`.
- The commands: `diff` (with `changes`, `budgets` and `instruct_diff`), `explain`, `preview`, `sweep`, `estimate`,
  and `browse` in `browser`.
- Showing results: `display`, `summaries`, `diff_view`, `explain_view`; as pages, `html`.
"""
