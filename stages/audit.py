"""Tokens -> a fresh count of benchmark collisions and copies among the kept documents. Any at all stops the build.

Every document is decoded, kept or not, so that a change of verdicts decodes nothing again.
"""

import polars as pl

from corpusmill.build.stage import Stage
from corpusmill.contamination.audit import audit_tokens, check
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import StoredIndex, gather_hits, index_benchmark
from corpusmill.tables.contamination import ITEMS, PATTERNS, SHARD_HITS
from corpusmill.tables.duplicates import CONTENT_HASHES, EDITED_HASHES
from corpusmill.tables.records import CATALOG
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.tokens import TOKEN_IDS
from corpusmill.tables.verdicts import KEPT, VERDICTS
from corpusmill.tokens.codecs import TokenizerChoice


def run(stage: Stage) -> None:
    config = stage.config
    sets = benchmarks_of(config.evals, stage.files)
    stored = stage.map(index_benchmark, sets, into=[ITEMS, PATTERNS], settings=config.overlap, redaction=config.redact)
    index = StoredIndex.of(sets, *stored)
    tokenizer = TokenizerChoice.of(config.tokenizer, stage.files(config.tokenizer.name))

    tokens = stage.input("tokenize", TOKEN_IDS)
    decoded, found = stage.map(
        audit_tokens, tokens, into=[CONTENT_HASHES, SHARD_HITS], tokenizer=tokenizer, index=index
    )
    hashes, hits = decoded.read().to_series(), gather_hits(found, tokens)

    if (rewritten := stage.input("rewrite", REWRITTEN).only("ids")).rows:
        into = [EDITED_HASHES, SHARD_HITS]
        decoded, found = stage.map(audit_tokens, rewritten, into=into, tokenizer=tokenizer, index=index)
        rows, new_hits = rewritten.read("row").to_series(), gather_hits(found, rewritten)
        hashes = hashes.scatter(rows, decoded.read().to_series())
        new_hits = new_hits.with_columns(row=rows.gather(new_hits["row"]))
        hits = pl.concat([hits.filter(~pl.col("row").is_in(rows.implode())), new_hits])

    catalog = stage.input("clean", CATALOG)
    is_kept = stage.input("rewrite", VERDICTS).read("stage").select(KEPT).to_series()
    kept = catalog.read("source").with_columns(hashes).with_row_index("row").filter(is_kept)
    hits = hits.filter(is_kept.gather(hits["row"]))
    counts = check(kept, hits, catalog.scan().select("id"), config.decontaminate.action is not None, config.dedup)
    stage.publish(facts=counts | {"benchmarks": list(index.names)})
