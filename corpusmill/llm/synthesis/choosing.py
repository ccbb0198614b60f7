"""Chooses the documents that a prompt reads. Whether one is in a sample depends on its id, and not on its place."""

from collections.abc import Collection, Iterator, Mapping

import orjson
import polars as pl

from corpusmill.config.filter import METADATA, FieldTest
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.tables.records import field_among, metadata_field
from corpusmill.core.tables.synthesis import CHOSEN
from corpusmill.dataset.mixing.randomness import id_hash, uniform

_SHARD_BYTES = 4 << 20


def choose(
    documents: pl.LazyFrame, where: Mapping[str, FieldTest | None], count: int | None, seed: int, key: str
) -> pl.LazyFrame:
    """The kept documents that pass `where`, or `count` of them. A larger sample holds the smaller one."""
    schema = documents.collect_schema()
    tests = [_passes(f"{key}.where.{name}", name, test, schema) for name, test in where.items() if test]
    passing = documents.filter("kept", *tests)
    if count is None:
        return passing
    lowest = pl.DataFrame(schema={"id": pl.String, "draw": pl.Float64})
    for batch in passing.select("id", hash=id_hash()).collect_batches():
        drawn = batch.select("id", draw=uniform(batch["hash"], f"prompt {seed}"))
        lowest = pl.concat([lowest, drawn]).bottom_k(count, by=["draw", "id"])
    return documents.filter(pl.col("id").is_in(lowest["id"].implode()))


def _passes(key: str, name: str, test: FieldTest, schema: pl.Schema) -> pl.Expr:
    if name.startswith(METADATA):
        value = metadata_field(name.removeprefix(METADATA))
        number, is_number = value.cast(pl.Float64, strict=False), False
    elif name in schema and not schema[name].is_nested():
        value = number = pl.col(name)
        is_number = schema[name].is_numeric()
        if (test.least, test.most) != (None, None) and schema[name].is_temporal():
            number = value.dt.year()
        elif (test.least, test.most) != (None, None) and not is_number:
            raise BuildError(f"{key}: that column holds no numbers. Test it with `one_of` or `none_of`.")
    else:
        raise BuildError(f"{key}: documents have no such column. {suggest(name, schema)}")

    def is_among(listed: list[str | int | bool]) -> pl.Expr:
        if is_number and not any(isinstance(one, str) for one in listed):
            return value.cast(pl.Float64).is_in(list(map(float, listed))).fill_null(False)
        return field_among(value.cast(pl.String), listed).fill_null(False)

    return pl.all_horizontal(
        True if test.least is None else number >= test.least,
        True if test.most is None else number <= test.most,
        True if test.one_of is None else is_among(test.one_of),
        True if test.none_of is None else ~is_among(test.none_of),
    )


def as_shards(documents: pl.LazyFrame, columns: Collection[str]) -> Iterator[pl.DataFrame]:
    """Frames of CHOSEN. They are cut by size, since Polars' batches may differ from run to run."""
    rows, size = [], 0
    for batch in documents.select(sorted(columns)).collect_batches(chunk_size=1000):
        for document in batch.iter_rows(named=True):
            if "metadata" in document:
                document["metadata"] = orjson.loads(document["metadata"] or "{}")
            rows.append((line := orjson.dumps(document)).decode())
            if (size := size + len(line)) >= _SHARD_BYTES:
                yield pl.DataFrame({"document": rows}, CHOSEN.schema)
                rows, size = [], 0
    if rows:
        yield pl.DataFrame({"document": rows}, CHOSEN.schema)
