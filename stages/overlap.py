"""Cleaned text and evaluation sets -> where each document holds a benchmark item. One pass serves all the sets."""

from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import count_hits, scan, store_found_items, store_hits, store_index, tally_hits
from corpusmill.core.metadata import OverlapMetadata
from corpusmill.core.tables.cleaned import TEXTS
from corpusmill.core.tables.contamination import SHARD_HITS
from corpusmill.pipeline.stage import Stage


def run(stage: Stage) -> None:
    texts = stage.input("clean", TEXTS).only("text")
    benchmarks = benchmarks_of(stage.config.evals, stage.files)
    index = store_index(stage, benchmarks, stage.config.overlap, stage.config.redact)
    [found] = stage.map(scan, texts if index.names else [], into=[SHARD_HITS], index=index)
    hits = store_hits(stage, found, texts)
    tallies = tally_hits(stage, hits) if index.names else {"items": hits.read()}
    counts = count_hits(index, tallies)
    for name, count in counts.items():
        print(
            f"{name}: items found: {count['items_found']:,} of {count['items']:,}; too short to match: "
            f"{count['too_short']:,}; documents that hold one: {count['documents']:,}"
        )
    items = store_found_items(stage, benchmarks, index, tallies["items"])
    stage.publish(hits, items, *index.tables(), metadata=OverlapMetadata(benchmarks=counts))
