"""Gives every record its id. Records that share a key meet in one part, so no process holds all keys."""

import polars as pl
from xxhash import xxh3_128_hexdigest

from corpusmill.config.redact import Redact
from corpusmill.core.blocks import AlignedBlock, aligned_blocks, part_count
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.duplicates import ROW_BITS
from corpusmill.core.tables.records import CATALOG, ORIGINS, URL_KEYS, metadata_field, part_of_id
from corpusmill.dedup.urls import hash_urls
from corpusmill.prepare.privacy.fields import redact_fields
from corpusmill.scoring.url_keys import covering_keys

CATALOG_INPUT = tuple(name for name in ORIGINS.columns if name != "source")
MOST_RECORDS = 1 << ROW_BITS

_ORDER = ("date", "url", "licence", "metadata", "error")  # of records with the same key and text


def check_size(records: int) -> None:
    if records > MOST_RECORDS:
        raise BuildError(
            f"The sources hold {records:,} records, and one build can number {MOST_RECORDS:,}. "
            "Divide the sources or their files among several workspaces."
        )


def origins_of(records: pl.DataFrame, source: str) -> pl.DataFrame:
    return records.with_columns(source=pl.lit(source))


def make_catalog(source: str, records: pl.DataFrame) -> pl.DataFrame:
    """The catalog of a source whose records fit in memory."""
    origins = origins_of(records, source)
    return origins.with_columns(_ids(origins), redact_fields(origins["url"], Redact())).select(list(CATALOG.columns))


def assign_ids(origins: Shards, shuffle: Shuffle) -> Partitions:
    """What `catalog_block` needs."""
    blocks = aligned_blocks(origins.only("source", "key", "raw_hash", *_ORDER))
    parts = max(part_count(len(blocks)), len(blocks) // 6)  # URLs and metadata make wide rows
    keys = shuffle.spread(_group_keys, blocks, parts=parts)
    ids = shuffle.spread(_name_records, range(parts), keys=keys, parts=parts)
    shuffle.collect(_check_ids, range(parts), ids=ids)
    return ids


def catalog_block(origins: pl.DataFrame, first: int, ids: Partitions, privacy: Redact) -> tuple[pl.DataFrame, ...]:
    """CATALOG, URL_HASHES and URL_KEYS. The last two, like the ids, follow the URLs as they were read."""
    urls = redact_fields(origins["url"], privacy)
    catalog = origins.with_columns(ids.block("ids", first).sort("row")["id"], urls)
    return catalog.select(list(CATALOG.columns)), _url_hashes(origins), url_keys(origins["url"], urls)


def _url_hashes(origins: pl.DataFrame) -> pl.DataFrame:
    """The validation split goes by these, or else by id. A rephrased text with no URL follows its document's id."""
    made_from = metadata_field("document").str.extract("^([0-9a-f]{16})[0-9a-f]{4}$")
    ids = origins.select(made_from.str.to_integer(base=16, dtype=pl.UInt64)).to_series()
    return hash_urls(origins).select(pl.col("url_hash").fill_null(ids))


def url_keys(as_read: pl.Series, stored: pl.Series) -> pl.DataFrame:
    changed = as_read.zip_with(as_read != stored, as_read.clear(len(as_read)))
    keys = [None if url is None else covering_keys(url)[1] for url in changed]
    return pl.DataFrame({"url_keys": keys}, URL_KEYS.schema)


def _ids(origins: pl.DataFrame) -> pl.Series:
    """An id hashes the source's name and the record's key.

    Records that share a key add their raw text, and those that share that too add a count. So no id depends on a file's
    name or a line's number, except among records with the same key and text.
    """
    names = origins.select(pl.concat_str("source", "key", separator=" ")).to_series()
    sharing = origins.with_row_index("place").filter(pl.col("key").is_duplicated()).sort(_ORDER, maintain_order=True)
    count = pl.int_range(pl.len()).over("source", "key", "raw_hash")
    adds_text = (pl.len().over("source", "key") > 1) & (pl.col("key") != pl.col("raw_hash"))
    words = "source", "key", pl.when(adds_text).then("raw_hash"), pl.when(count > 0).then(count)
    names.scatter(sharing["place"], sharing.select(pl.concat_str(words, separator=" ", ignore_nulls=True)).to_series())
    return _hashed(names)


def id_of(source: str, keys: pl.Series) -> pl.Series:
    """The id of the record with each key, unless the source has several."""
    return _hashed(f"{source} " + keys.cast(pl.String))


def _hashed(names: pl.Series) -> pl.Series:
    # 80 bits: among twenty billion records, the probability of any collision is 1 in 6,000.
    return pl.Series("id", list(map(xxh3_128_hexdigest, names.cast(pl.Binary).to_list())), pl.String).str.head(20)


def _group_keys(spill: PartitionWriter, block: AlignedBlock, parts: int) -> None:
    spill.scatter("keys", block.read().with_columns(part=pl.col("key") % parts))


def _name_records(spill: PartitionWriter, part: int, keys: Partitions, parts: int) -> None:
    origins = keys.part("keys", part)
    named = origins.select("row", _ids(origins))
    spill.send("ids", named)
    spill.scatter("taken", named.select("id", part=part_of_id("id", parts)))


def _check_ids(part: int, ids: Partitions) -> None:
    taken = ids.part("taken", part)["id"]
    if taken.n_unique() < len(taken):
        twice = taken.filter(taken.is_duplicated()).min()
        raise BuildError(f"By chance, two records got the id {twice!s}. Rename the largest source to give it new ids.")
