"""What conversations are compared by, with each other and with benchmarks."""

from collections.abc import Mapping

import polars as pl

from corpusmill.config.dedup import MinHash
from corpusmill.config.instruct import ConversationSource
from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.dedup.ranking import Ranking
from corpusmill.instruct.turns import said_by

_SHORT_ANSWER = 100  # bytes


def sign_conversations(conversations: pl.DataFrame, settings: MinHash) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Build the HASHES and SIGNATURES tables. The system prompt and the list of tools are in neither.

    A preamble may also be pasted into each user's turn, so a signature takes only as much from the end of the prompts
    as the answers are long. Where those are a label or a number, one word of the prompt can decide them: such
    conversations have no signature, and are removed only if they are exact copies.
    """
    from corpusmill.dedup.content import content_hashes
    from corpusmill.dedup.minhash import signatures

    prompts, answers = pl.col("prompts"), pl.col("answers")
    texts = conversations.select(prompts=said_by("user", "tool"), answers=said_by("assistant")).select(
        whole=pl.concat_str(prompts, answers, separator="\n\x1e\n"),
        compared=pl.when(answers.str.len_bytes() >= _SHORT_ANSWER).then(
            pl.concat_str(prompts.str.tail(answers.str.len_chars().cast(pl.Int64)), answers, separator="\n")
        ),
    )
    hashes = content_hashes(texts["whole"]).to_frame().with_columns(url_hash=pl.lit(None, pl.UInt64))
    return hashes, signatures(texts["compared"], settings)


def ranking_of(sources: Mapping[str, ConversationSource]) -> Ranking:
    priorities = sorted({source.priority for source in sources.values()}, reverse=True)
    return Ranking({name: 1 + priorities.index(source.priority) for name, source in sources.items()}, ())


def whole_text() -> pl.Expr:
    """What is searched of a conversation. Its hits point into this."""
    return pl.concat_str(said_by(), "tools", separator="\n\n")


def scan_conversations(conversations: pl.DataFrame, index: StoredIndex) -> pl.DataFrame:
    return scan(conversations.select(text=whole_text()), index)
