"""Embeddings of instructions, and the mean cosine distance between them.

Vectors are stored as whole numbers, so small that every product of two is exact in 32-bit floats. No result then
depends on the order in which a library adds them up.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.shards import HashedFile, Shards
from corpusmill.instruct.turns import instruction

SCALE = 4000  # the length of a stored vector; its square is under 2**24
_WIDTH = 256  # of a hashed embedding

Vectors = NDArray[np.int16]


def embed(conversations: pl.DataFrame, key: str, encoder: tuple[HashedFile, ...]) -> pl.DataFrame:
    from corpusmill.dedup.arrays import to_binary

    texts = conversations.select(instruction()).to_series()
    if texts.is_empty():
        return pl.DataFrame(schema={"embedding": pl.Binary})
    if encoder:
        from corpusmill.scoring import transformer

        vectors = transformer.embed(key, encoder, texts).astype(np.float64)
    else:
        vectors = _hashed(texts)
    vectors[~vectors.any(axis=1), 0] = 1  # texts without a word are all alike
    vectors *= SCALE / np.linalg.norm(vectors, axis=1, keepdims=True)
    return to_binary(vectors.round().astype("<i2")).to_frame("embedding")


def _hashed(texts: pl.Series) -> NDArray[np.float64]:
    """Each distinct word and pair of words adds to one place, with a sign. Short words are common, and count less."""
    from corpusmill.instruct.words import all_words

    hashes, sizes, offsets = all_words(texts)
    owners = np.repeat(np.arange(len(texts)), np.diff(offsets))
    joined = owners[1:] == owners[:-1]
    pairs = (hashes[:-1] * np.uint64(0x9E3779B97F4A7C15) + hashes[1:])[joined]
    features = pl.DataFrame(
        {
            "owner": np.append(owners, owners[1:][joined]),
            "hash": np.append(hashes, pairs),
            "weight": np.append(np.minimum(sizes, 8), np.minimum(sizes[1:], sizes[:-1]).clip(0, 4)[joined]),
        }
    ).unique()
    owner, hashed, weight = (column.to_numpy() for column in features)
    places = owner * _WIDTH + (hashed >> np.uint64(40)).astype(np.int64) % _WIDTH
    signed = np.where(hashed >> np.uint64(63), weight, -weight)
    return np.bincount(places, signed, len(texts) * _WIDTH).astype(np.float64).reshape(-1, _WIDTH)


def to_vectors(embeddings: pl.Series) -> Vectors:
    width = len(embeddings[0]) // 2 if len(embeddings) else 1
    return embeddings.bin.reinterpret(dtype=pl.Array(pl.Int16, width)).to_numpy().reshape(-1, width)


def vectors_of(embeddings: Shards, rows: pl.Series) -> Vectors:
    """Those of the given rows, in their order. No other is held for longer than its shard is read."""
    found, places = None, rows.to_numpy()
    for shard, first in embeddings.spans():
        if len(own := np.flatnonzero((first <= places) & (places < first + shard.rows))):
            vectors = to_vectors(shard.read().to_series())
            found = np.empty((len(rows), vectors.shape[1]), np.int16) if found is None else found
            found[own] = vectors[places[own] - first]
    return np.empty((0, 1), np.int16) if found is None else found


def marked_vectors(embeddings: Shards, is_wanted: pl.Series) -> Iterator[Vectors]:
    for shard, first in embeddings.spans():
        yield to_vectors(shard.read().to_series().filter(is_wanted.slice(first, shard.rows)))


def mean_distance(batches: Vectors | Iterator[Vectors]) -> float | None:
    """Over all pairs, in one pass: the sum of all pairwise dot products is the squared length of the vectors' sum."""
    count, squares, sums = 0, 0, []
    for vectors in filter(len, batches if isinstance(batches, Iterator) else [batches]):
        count, squares = count + len(vectors), squares + int(np.einsum("ij,ij->", vectors, vectors, dtype=np.int64))
        sums.append(vectors.sum(axis=0, dtype=np.int64))
    if count < 2:
        return None
    return 1 - (sum(int(part) ** 2 for part in np.sum(sums, axis=0)) - squares) / (squares * (count - 1))


def coverage(traits: pl.DataFrame, labels: Iterable[str], most: int = 40) -> dict[str, dict[str, int]]:
    """For each label, how many conversations have each of its commonest values."""
    tables = {}
    for label in labels:
        counts = traits.group_by(label).len().sort(-pl.col("len").cast(pl.Int64), label)
        rest = {"(others)": int(counts["len"][most:].sum())} if counts.height > most else {}
        tables[label] = dict(counts.head(most).iter_rows()) | rest
    return tables
