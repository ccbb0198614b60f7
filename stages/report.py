"""The finished build -> the mixture as DVC metrics, and the closing tables on the terminal."""

from corpusmill.build.files import write_json
from corpusmill.build.stage import Stage
from corpusmill.reports.grids import show
from corpusmill.reports.retention import mixture_grid, source_grid, stage_grid


def run(stage: Stage) -> None:
    retention, phases = stage.manifest("retention").facts["retention"], stage.manifest("mix").facts["phases"]
    write_json(stage.workspace.reports / "mixture.json", phases)
    show(stage_grid(retention), source_grid(retention), mixture_grid(phases))
