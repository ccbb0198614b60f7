"""Reads a fastText classifier, plain (.bin) or quantised (.ftz). Its weights are mapped, so workers share one copy."""

import mmap
import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.text.buffers import Bytes, Positions
from corpusmill.core.text.fasttext_model import Classifier, Input, Matrix, Output, Pruning, index_words
from corpusmill.core.text.jit import lean_kernel
from corpusmill.core.text.windows import equal, first_of, window_at

_MAGIC, _LATEST_VERSION, _SUPERVISED = 793712314, 12, 3
_AFTER_WORD = 10  # bytes of a dictionary entry: a zero, the word's count, and whether it is a label
_CENTROIDS = 256
_MAX_EXPANDED = 1 << 22  # floats; a smaller quantised matrix is made plain, which is quicker to read


class _Reader:
    """Raises ValueError or struct.error where the file is too short."""

    def __init__(self, content: mmap.mmap) -> None:
        self.content, self.position = content, 0

    def numbers(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self.content, self.position)
        self.position += struct.calcsize(f"<{layout}")
        return values

    def array(self, dtype: DTypeLike, rows: int, columns: int) -> NDArray[Any]:
        _expect(rows >= 0 and columns >= 0)
        values = np.frombuffer(self.content, dtype, rows * columns, self.position)
        self.position += values.nbytes
        return values.reshape(rows, columns)


def load_classifier(key: str, file: HashedFile) -> Classifier:
    try:
        with file.path.open("rb") as stream:
            return _read_classifier(_Reader(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)))
    except (ValueError, OverflowError, struct.error):
        raise BuildError(f"{key}: {file.name} is not a fastText classifier, or is damaged.") from None


def _expect(condition: object) -> None:
    """The kernels check no index, so every size in the file is checked here."""
    if not condition:
        raise ValueError


def _read_classifier(reader: _Reader) -> Classifier:
    magic, version, dimension, word_grams, loss, kind, buckets, shortest, longest = reader.numbers("3i16x6i12x")
    entries, words, labels, kept_buckets = reader.numbers("3i8xq")
    longest = longest if version == _LATEST_VERSION else 0  # earlier classifiers store a length that they never used
    _expect(magic == _MAGIC and version <= _LATEST_VERSION and kind == _SUPERVISED and 1 <= loss <= 4)
    _expect(min(dimension, words, labels) > 0 and entries == words + labels < len(reader.content))
    _expect(buckets >= (longest > 0 or word_grams > 1) and 0 <= longest < 1000 and word_grams < 1000)

    data, starts = np.frombuffer(reader.content, np.uint8), np.full(entries + 1, reader.position)
    _expect(_find_entries(data, starts))
    ends, reader.position = starts[1:] - _AFTER_WORD, int(starts[-1])
    names = [reader.content[start:end].decode() for start, end in zip(starts[words:-1], ends[words:], strict=True)]
    counts = [struct.unpack_from("<q", reader.content, end + 1)[0] for end in ends[words:]]

    kept, rows = reader.array(np.uint32, max(kept_buckets, 0), 2).T
    _expect((kept < buckets).all() and (rows < kept_buckets).all())
    pruning = Pruning.of(buckets if kept_buckets >= 0 else 0, kept, rows)

    [is_quantised] = reader.numbers("?")
    vectors = _read_matrix(reader, is_quantised, words + (buckets if kept_buckets < 0 else kept_buckets), dimension)
    weights = _read_matrix(reader, reader.numbers("?")[0] and is_quantised, labels, dimension).expanded()
    _expect(np.isfinite(weights).all())
    keys, numbers = index_words(data, starts[:-1], ends)
    return Classifier(
        names,
        Input(keys, numbers, words, shortest, longest, max(word_grams, 1), buckets, pruning, vectors),
        Output(loss, weights, _huffman_tree(counts)),
    )


@lean_kernel
def _find_entries(data: Bytes, starts: Positions) -> bool:
    """Fill `starts` from its first value on. False if the file ends among the entries, or soon after them."""
    for entry in range(1, len(starts)):
        position, length = starts[entry - 1], 1
        while length:
            length = first_of(equal(window_at(data, position, len(data)), 0))
            position += length
        starts[entry] = position + _AFTER_WORD
        if starts[entry] + 16 > len(data):
            return False
    return True


def _read_matrix(reader: _Reader, is_quantised: bool, rows: int, columns: int) -> Matrix:
    if not is_quantised:
        _expect(reader.numbers("2q") == (rows, columns))
        return Matrix.plain(reader.array(np.float32, rows, columns))
    has_norms, *shape, size = reader.numbers("?2qi")
    codes = reader.array(np.uint8, rows, size // rows)
    dimension, parts, width, _ = reader.numbers("4i")
    _expect(shape == [rows, columns] and dimension == columns and width > 0)
    _expect(parts == codes.shape[1] == -(-columns // width))
    # The centroids of one part follow those of the part before. The last part may be narrower.
    centroids = [reader.array(np.float32, _CENTROIDS, min(width, columns - at)) for at in range(0, columns, width)]
    norms = np.ones(rows, np.float32)
    if has_norms:
        norm_codes = reader.array(np.uint8, rows, 1)
        reader.numbers("4i")
        norms = reader.array(np.float32, _CENTROIDS, 1)[norm_codes].ravel()
    matrix = Matrix.quantised(np.hstack(centroids), codes, np.arange(columns) // width, norms)
    return Matrix.plain(matrix.expanded()) if rows * columns <= _MAX_EXPANDED else matrix


def _huffman_tree(counts: list[int]) -> Positions:
    """The two children of each inner node. Nodes are the labels, which come commonest first, then the inner ones."""
    labels, counts, children = len(counts), list(counts), []
    leaf, inner = labels - 1, labels
    for _ in range(2 * (labels - 1)):
        takes_leaf = leaf >= 0 and (inner == len(counts) or counts[leaf] < counts[inner])
        children.append(leaf if takes_leaf else inner)
        leaf, inner = leaf - takes_leaf, inner + (not takes_leaf)
        if len(children) % 2 == 0:
            counts.append(counts[children[-2]] + counts[children[-1]])
    return np.array(children, np.int64).reshape(-1, 2)
