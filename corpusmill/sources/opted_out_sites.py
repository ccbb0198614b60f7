"""Drops every page of a site whose `robots.txt`, in any WARC of the same source, opts out of training."""

import polars as pl

from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shards
from corpusmill.core.tables.records import RECORDS
from corpusmill.sources.opt_out import OPTED_OUT, ROBOTS_URL

_HOST = pl.col("url").str.extract(r"(?i)^https?://([^/?#]+?)(?::80|:443)?(?:[/?#]|$)").str.to_lowercase()
_HAS_TEXT = pl.col("error").is_null()


def without_opted_out_sites(executor: Executor, records: Shards) -> Shards:
    """Only the shards that hold such a page are written again."""
    notices = records.scan().filter(pl.col("error") == OPTED_OUT, pl.col("url").str.contains(ROBOTS_URL))
    hosts = notices.select(_HOST.unique()).collect(engine="streaming").to_series()
    if hosts.is_empty():
        return records
    listed = _HOST.filter(_HAS_TEXT & _HOST.is_in(hosts.implode())).unique().sort()
    found = {shard: own for shard in records if (own := shard.scan().select(listed).collect()["url"].to_list())}
    if not found:
        return records
    [written] = executor.map(_withhold, list(found), list(found.values()), into=[RECORDS])
    replaced = dict(zip(found, written, strict=True))
    return Shards(records.table, [replaced.get(shard, shard) for shard in records])


def _withhold(records: pl.DataFrame, hosts: list[str]) -> pl.DataFrame:
    goes, values = _HAS_TEXT & _HOST.is_in(hosts), {"error": OPTED_OUT, "text": "", "title": None, "raw_bytes": 0}
    changed = (pl.when(goes).then(pl.lit(value)).otherwise(name).alias(name) for name, value in values.items())
    return records.with_columns(changed)
