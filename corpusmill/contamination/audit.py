"""Looks for benchmark items and copies in what the trainer will see, using no result of the stages that remove them."""

from typing import Any

import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.errors import BuildError
from corpusmill.tables.contamination import SHARD_HITS
from corpusmill.tokens.codecs import TokenizerChoice
from corpusmill.tokens.documents import decode

_CAUSE = (
    "A tokenizer that loses text, as one with an unknown-word token does, can cause this: choose another. "
    "Otherwise it is a fault in corpusmill; please report it."
)


def audit_tokens(
    tokens: pl.DataFrame, tokenizer: TokenizerChoice, index: StoredIndex
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The CONTENT_HASHES and SHARD_HITS of the decoded documents."""
    from corpusmill.dedup.content import content_hashes

    texts = decode(tokens["ids"], tokenizer).to_frame("text")
    return content_hashes(texts["text"]).to_frame(), scan(texts, index) if index.names else SHARD_HITS.empty()


def find_copies(kept: pl.DataFrame, within: list[str]) -> pl.DataFrame:
    """The `row` of each document whose `content_hash` an earlier one has, and the `first` that has it."""
    shared = kept.drop_nulls("content_hash").filter(pl.col("content_hash").is_duplicated())
    copies = shared.with_columns(first=pl.col("row").first().over("content_hash", *within))
    return copies.filter(pl.col("row") != pl.col("first"))


def check(
    kept: pl.DataFrame, hits: pl.DataFrame, ids: pl.LazyFrame, decontaminated: bool, dedup: Dedup
) -> dict[str, Any]:
    """The counts, or an error if they show that a removal which is on did not work."""

    def id_of(row: int) -> str:
        return str(ids.slice(row, 1).collect().item())

    if decontaminated and hits.height:
        hit = hits.row(0, named=True)
        raise BuildError(
            f"The audit found benchmark text in the tokens of {hits['row'].n_unique()} kept documents, such as "
            f"{hit['item']} of {hit['benchmark']} in {id_of(hit['row'])}. {_CAUSE}"
        )
    copies = find_copies(kept, [])
    in_scope = copies if dedup.scope == "all" else find_copies(kept, ["source"])
    if dedup.exact and in_scope.height:
        copy = in_scope.row(0, named=True)
        raise BuildError(
            f"The audit found {in_scope.height} kept documents whose tokens repeat another's, such as "
            f"{id_of(copy['row'])} and {id_of(copy['first'])}. {_CAUSE}"
        )
    return {"documents": kept.height, "collisions": hits["row"].n_unique(), "duplicates": copies.height}
