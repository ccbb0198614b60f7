"""Every record of a build as one table."""

from pathlib import Path

import polars as pl

from corpusmill.core.errors import BuildError
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.metadata import RetentionMetadata
from corpusmill.core.tables.verdicts import FILTER_INPUTS, KEPT
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace

_FIRST = ("id", "source", "url", "text", "language", "tokens", "kept", "stage", "reason", "duplicate_of")
# If column names clash, the first table wins.
_TABLES = (
    ("retention", "ledger"),
    *((stage, table.name) for stage, table in FILTER_INPUTS),
    ("screen", "screen_scores"),  # where that stage is on
    ("rewrite", "clusters"),
)


def documents(workspace: str | Path = ".") -> pl.LazyFrame:
    """One row for each record read, kept or not, as of the last `dvc repro` that reached `retention`.

    The columns are `id`, `source`, `url`, `text` (as trained on), `language`, `tokens` (with the end-of-text token),
    `kept`, `stage`, `reason`, `duplicate_of`, then the rest of the verdict, the record's origin and every signal.
    """
    place = Workspace.find(workspace)
    manifests = {stage: Manifest.read(place.manifest(stage)) for stage in ("rewrite", *dict(_TABLES))}
    if not manifests["retention"].tables:
        raise BuildError("This workspace has no `sources`, and so no documents. Try `corpusmill.conversations()`.")
    for stage, digest in manifests["retention"].metadata_as(RetentionMetadata)["inputs"].items():
        if stage in manifests and manifests[stage].digest != digest:
            raise BuildError(f"Stage {stage} ran after `retention` did, so their tables disagree. Run `dvc repro`.")

    texts = FinalTexts(manifests["clean"].tables["texts"], manifests["rewrite"].tables["rewritten"])
    parts, seen = [texts.scan()], {"text"}
    for stage, table in (name for name in _TABLES if name[1] in manifests[name[0]].tables):
        part = manifests[stage].tables[table].scan()
        if names := [name for name in part.collect_schema() if name not in seen]:
            parts.append(part.select(names))
            seen.update(names)
    records = pl.concat(parts, how="horizontal")
    return records.with_columns(kept=KEPT).select(*_FIRST, pl.exclude(_FIRST))
