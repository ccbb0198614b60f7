"""Every record of a workspace's instruction sets as one table."""

from pathlib import Path

import polars as pl

from corpusmill.config.load import params_from
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace

_FIRST = ("id", "source", "messages", "kept", "stage", "reason", "set")
# If column names clash, the first table wins.
_TABLES = ("ledger", "conversations", "traits", "catalog", "signals")


def conversations(workspace: str | Path = ".", name: str | None = None) -> pl.LazyFrame:
    """One row for each record of the instruction set `name`, or of every set, kept or not, as of its last build.

    The columns are `id`, `source`, `messages`, `kept`, `stage`, `reason` and `set`, then the rest of the verdict, the
    `split`, the labels and signals, and the record's origin. A message has `role`, `content` and `extra`, which is a
    JSON object of its other keys, such as `tool_calls`.
    """
    place = Workspace.find(workspace)
    names = sorted(params_from(place.params.read_bytes()).get("instruct") or {})
    if not names:
        raise BuildError("This workspace has no instruction data. Add some: corpusmill add NAME PATH --kind instruct")
    if name is not None and name not in names:
        raise BuildError(f"There is no instruction set '{name}'. {suggest(name, names)}")
    sets = (
        scan_set(Manifest.read(place.manifest(f"instruct@{one}"))).with_columns(set=pl.lit(one))
        for one in ([name] if name else names)
    )
    return pl.concat(sets, how="diagonal_relaxed").select(*_FIRST, pl.exclude(_FIRST))


def scan_set(manifest: Manifest) -> pl.LazyFrame:
    """The per-record tables of one set, side by side."""
    parts, seen = [], set[str]()
    for table in filter(manifest.tables.__contains__, _TABLES):  # 0.2.0 stored no signals
        part = manifest.tables[table].scan()
        parts.append(part.select(names := [name for name in part.collect_schema() if name not in seen]))
        seen.update(names)
    return pl.concat(parts, how="horizontal").with_columns(kept=KEPT)
