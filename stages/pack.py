"""The mix and the stored tokens -> data/dataset. Its manifest is written last, so a dataset that has one is whole."""

import numpy as np

from corpusmill.build.files import write_bytes, write_json
from corpusmill.build.manifest import FORMAT
from corpusmill.build.stage import Stage
from corpusmill.packing.scatter import writing_tasks
from corpusmill.packing.stream import boundaries, checksums
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.tokens import ORDER, TOKEN_IDS


def run(stage: Stage) -> None:
    folder, plan = stage.workspace.dataset, stage.plan.as_json()
    tokenizer, phases = stage.manifest("tokenize").facts, stage.manifest("mix").facts["phases"]
    order = stage.input("mix", ORDER).read()

    files = {phase: folder / f"{phase}.bin" for phase in phases}
    for phase, path in files.items():
        write_bytes(path, b"")
        write_bytes(path.with_suffix(".boundaries"), boundaries(order.filter(phase=phase)))
    tokens, rewritten = stage.input("tokenize", TOKEN_IDS), stage.input("rewrite", REWRITTEN).only("ids")
    tasks = writing_tasks(order, tokens, rewritten, files, np.dtype(tokenizer["dtype"]).itemsize)
    stage.engine.run(stage.name, list(tasks))

    manifest = {
        "format": FORMAT,
        "dtype": tokenizer["dtype"],
        "tokenizer": {"name": plan["parameters"]["tokenizer"]["name"], **tokenizer},
        "phases": phases,
        "files": checksums(path.with_suffix(ending) for path in files.values() for ending in (".bin", ".boundaries")),
        "inputs": {"sources": stage.manifest("clean").facts["sources"], **plan["files"]},
        "audit": stage.manifest("audit").facts,
        "parameters": plan["parameters"],
    }
    write_json(stage.workspace.dataset_manifest, manifest)
