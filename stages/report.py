"""The finished build -> the mixture as DVC metrics, and the closing tables on the terminal."""

from corpusmill.build.files import write_json
from corpusmill.build.manifest import read_manifest
from corpusmill.build.stage import Stage
from corpusmill.reports import committed
from corpusmill.reports.alerts import mixture_alerts, retention_alerts
from corpusmill.reports.grids import Notes, show
from corpusmill.reports.retention import mixture_grid, source_grid, stage_grid


def run(stage: Stage) -> None:
    retention, phases = stage.manifest("retention").facts["retention"], stage.manifest("mix").facts["phases"]
    dataset = read_manifest(stage.workspace.dataset_manifest)
    parameters = dataset["parameters"]
    alerts = [*retention_alerts(retention, parameters), *mixture_alerts(phases, parameters["mix"])]

    record = {
        "retention": stage.manifest("retention").digest,
        "inputs": {"pack": stage.manifest("pack").digest},
        "parameters": {name: parameters[name] for name in ("mix", "pack")},
        "code": {name: read_manifest(stage.workspace.plan(name))["code"] for name in ("mix", "pack")},
        "collisions": dataset["audit"]["collisions"],
    }
    write_json(stage.workspace.reports / committed.MIXTURE, phases)
    write_json(stage.workspace.reports / committed.DATASET, [record])
    show(stage_grid(retention), source_grid(retention), mixture_grid(phases))
    show(*([Notes("Warning", alerts, warning=True)] if alerts else []))
