"""Tokens -> a fresh count of benchmark collisions and copies among the kept documents. One is enough to stop the build.

Every document is decoded, kept or not, so that a change of verdicts decodes nothing again.
"""

from corpusmill.contamination.scan import StoredIndex
from corpusmill.core.blocks import aligned_blocks, part_count
from corpusmill.core.metadata import AuditMetadata, OverlapMetadata
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.contamination import SHARD_HITS
from corpusmill.core.tables.duplicates import CONTENT_HASHES, EDITED_HASHES
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.rewrites import REWRITTEN
from corpusmill.core.tables.tokens import TOKEN_IDS
from corpusmill.core.tables.verdicts import VERDICTS
from corpusmill.dataset.audit import audit_tokens, check, expected_of, send_edited, send_hits, tally_kept
from corpusmill.pipeline.stage import Stage
from corpusmill.prepare.tokens.codecs import TokenizerChoice


def run(stage: Stage) -> None:
    config, overlap = stage.config, stage.manifest("overlap")
    index = StoredIndex.published(
        overlap.metadata_as(OverlapMetadata)["benchmarks"], overlap.tables
    )  # its patterns, but none of its hits
    tokenizer = TokenizerChoice.of(config.tokenizer, stage.files(config.tokenizer.name))
    tokens, catalog = stage.input("tokenize", TOKEN_IDS), stage.input("clean", CATALOG)
    hashes, hits = stage.map(audit_tokens, tokens, into=[CONTENT_HASHES, SHARD_HITS], tokenizer=tokenizer, index=index)

    with Shuffle.of(stage) as shuffle:
        found, edited = shuffle.spread(send_hits, hits, [first for _, first in tokens.spans()]), None
        if (rewritten := stage.input("rewrite", REWRITTEN)).rows:
            decoded = stage.map(
                audit_tokens, rewritten.only("ids"), into=[EDITED_HASHES, SHARD_HITS], tokenizer=tokenizer, index=index
            )
            edited = shuffle.spread(send_edited, rewritten.only("row"), *decoded)
        blocks = aligned_blocks(stage.input("rewrite", VERDICTS).only("stage"), catalog.only("source"), hashes)
        parts = part_count(len(blocks))
        tallies = shuffle.spread(tally_kept, blocks, found=found, edited=edited, parts=parts)
        dedup = expected_of(config.dedup, tokenizer)
        counts = check(tallies, parts, catalog, bool(config.decontaminate.action), dedup, shuffle)
    stage.publish(
        metadata=AuditMetadata(
            documents=counts["documents"],
            collisions=counts["collisions"],
            duplicates=counts["duplicates"],
            benchmarks=list(index.names),
        )
    )
