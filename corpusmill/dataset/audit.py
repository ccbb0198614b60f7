"""Looks for benchmark items and copies in what the trainer will see, using no hit or hash of the removing stages."""

import polars as pl

from corpusmill.config.dedup import Dedup
from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.core.blocks import AlignedBlock
from corpusmill.core.errors import BuildError
from corpusmill.core.final_text import overlay
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Partitions, PartitionWriter, Shuffle
from corpusmill.core.tables.contamination import SHARD_HITS
from corpusmill.core.tables.contract import row_from
from corpusmill.core.tables.duplicates import part_of_content
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.prepare.tokens.codecs import TokenizerChoice, load_codec
from corpusmill.prepare.tokens.documents import decode

_PROBE = "The café,the end."
_CAUSE = (
    "A tokenizer that changes text, such as by lowering its case, can cause this: choose another. "
    "Otherwise it is a fault in corpusmill; please report it."
)


def audit_tokens(
    tokens: pl.DataFrame, tokenizer: TokenizerChoice, index: StoredIndex
) -> tuple[pl.DataFrame, pl.DataFrame]:
    return examine(decode(tokens["ids"], tokenizer).to_frame("text"), tokenizer, index)


def examine(texts: pl.DataFrame, tokenizer: TokenizerChoice, index: StoredIndex) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Hash and search the texts. Returns CONTENT_HASHES and SHARD_HITS."""
    from corpusmill.dedup.content import content_hashes

    hashes = content_hashes(texts["text"]).to_frame()
    if unknown := load_codec(tokenizer).unknown_token:
        # Texts that differ only in unknown words have the same tokens, so these cannot show a missed duplicate.
        is_whole = ~texts["text"].str.contains(unknown, literal=True)
        hashes = hashes.select(pl.when(is_whole).then(pl.col("content_hash")))
    return hashes, scan(texts, index) if index.names else SHARD_HITS.empty()


def expected_of(dedup: Dedup, tokenizer: TokenizerChoice) -> Dedup:
    """A tokenizer that loses case, accents or spacing makes copies of different texts. Those are only counted."""
    codec = load_codec(tokenizer)
    keeps_text = codec.decode(codec.encode(_PROBE).tolist()).strip() == _PROBE
    return dedup if keeps_text else dedup.model_copy(update={"exact": False})


def send_hits(spill: PartitionWriter, hits: pl.DataFrame, first: int) -> None:
    """Send the hits of the shard that starts at row `first` to their blocks."""
    spill.send("hits", hits.with_columns(row_from(first, "document")))


def send_edited(spill: PartitionWriter, rows: pl.DataFrame, hashes: pl.DataFrame, hits: pl.DataFrame) -> None:
    """Send the hashes and hits of one shard of rewritten documents to their blocks."""
    spill.send("hashes", rows.hstack(hashes))
    spill.send("hits", hits.with_columns(rows["row"].gather(hits["document"])))


def tally_kept(
    spill: PartitionWriter, block: AlignedBlock, found: Partitions, edited: Partitions | None, parts: int
) -> None:
    """The block has `stage`, `source` and `content_hash`. What was found in an edited document replaces the rest."""
    kept, hits = block.read().filter(KEPT), found.block("hits", block.first)
    if edited:
        hashes = edited.block("hashes", block.first)
        kept = overlay(kept, hashes)
        hits = pl.concat([hits.join(hashes, on="row", how="anti"), edited.block("hits", block.first)])
    tally(kept.drop("stage"), hits.join(kept, on="row", how="semi"), parts, spill)


def tally(documents: pl.DataFrame, hits: pl.DataFrame, parts: int, spill: PartitionWriter) -> None:
    """Set aside what `check` needs of one block's documents, which have `row`, `source` and `content_hash`."""
    spill.add("documents", documents.height)
    spill.add("collisions", hits["row"].n_unique())
    spill.add("first hit", hits.sort("row", "start", "benchmark", "item").head(1))
    spill.scatter("hashed", documents.drop_nulls("content_hash").with_columns(part=part_of_content(parts)))


def check(
    tallies: Partitions, parts: int, catalog: Shards, decontaminated: bool, dedup: Dedup, shuffle: Shuffle
) -> dict[str, int]:
    """The counts, or an error if they show that a removal which is on did not work."""
    counts = {name: sum(tallies.values(name)) for name in ("documents", "collisions")}
    if decontaminated and counts["collisions"]:
        hit = next(first.row(0, named=True) for first in tallies.values("first hit") if first.height)
        raise BuildError(
            f"The audit found benchmark text in the tokens of {counts['collisions']} kept documents, such as "
            f"{hit['item']} of {hit['benchmark']} in {catalog.take([hit['row']])['id'][0]}. {_CAUSE}"
        )
    copies = shuffle.spread(_count_copies, range(parts), tallies=tallies, scope=dedup.scope)
    if dedup.exact and (in_scope := sum(copies.values("in scope"))):
        copy, first = catalog.take(min(copies.values("first pair")))["id"]
        raise BuildError(
            f"The audit found {in_scope} kept documents whose tokens repeat another's, such as {copy} and {first}. "
            + _CAUSE
        )
    return counts | {"duplicates": sum(copies.values("anywhere"))}


def _count_copies(spill: PartitionWriter, part: int, tallies: Partitions, scope: str) -> None:
    shared = tallies.part("hashed", part).filter(pl.col("content_hash").is_duplicated())
    first = pl.min("row").over("content_hash", *([] if scope == "all" else ["source"]))
    in_scope = shared.select("row", first=first).filter(pl.col("row") != pl.col("first"))
    spill.add("anywhere", shared.height - shared["content_hash"].n_unique())
    spill.add("in scope", in_scope.height)
    if in_scope.height:
        spill.add("first pair", in_scope.sort("row").row(0))
