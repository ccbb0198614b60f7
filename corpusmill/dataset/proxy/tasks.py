"""What models are scored on. A task is a list of answers, each after a context; held-out text has no contexts.

Nothing here is cleaned, and items are chosen by hash, so no experiment on the data changes a task.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from corpusmill.config.contamination import Overlap
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Item
from corpusmill.contamination.patterns import make_patterns
from corpusmill.contamination.scan import StoredIndex, gather_hits, scan
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.tables.contamination import SHARD_HITS
from corpusmill.dataset.proxy.vocabulary import SEPARATOR, Tokens, encode
from corpusmill.prepare.cleaning.normalise import normalise_line_ends
from corpusmill.scoring.examples import LEAST_BYTES, sample

_PASSAGE = r"(?s).{1,1000}"
_LEAD_INS = {"?": "\nAnswer:", "？": "\n答案："}  # no page follows a question mark with a bare answer
_MOST_CONTEXT = 200  # bytes of a context that count towards a task's size, so that long passages leave room for answers


@dataclass(frozen=True)
class Tests:
    file: Shard  # with `task`, `context` and `answer`
    index: StoredIndex  # finds them in other text

    @classmethod
    def of(cls, executor: Executor, tasks: Mapping[str, pl.DataFrame], redaction: Redact) -> "Tests":
        frame = pl.concat(task.select(pl.lit(name).alias("task"), pl.all()) for name, task in sorted(tasks.items()))
        items, patterns = _index(frame["context"] + frame["answer"], redaction)
        put = executor.store.put_table
        return cls(put(frame), StoredIndex(("tasks",), (put(items),), (put(patterns),)))

    def unseen(self, executor: Executor, texts: Shards, documents: pl.DataFrame) -> pl.DataFrame:
        """The `documents`, which have a `row` of `texts`, that overlap no task."""
        [hits] = executor.map(scan, texts, into=[SHARD_HITS], index=self.index)
        return documents.filter(~pl.col("row").is_in(gather_hits(hits, texts)["row"].implode()))


def choose_held_out(key: str, texts: Iterable[pl.Series], size: int, redaction: Redact) -> pl.DataFrame:
    """About `size` bytes of passages. One too short to be found is left out, since the training text might hold it."""
    passages = sample(map(_passages, texts), size)["text"]
    passages = passages.filter(_index(passages, redaction)[0]["matchable"])
    if passages.str.len_bytes().sum() < LEAST_BYTES:
        raise BuildError(f"{key}: a score needs at least {LEAST_BYTES:,} bytes of text, in whole sentences. Add more.")
    return pl.DataFrame({"context": "", "answer": passages})


def choose_answers(pairs: Iterable[tuple[str, str]], size: int) -> pl.DataFrame:
    """Distinct pairs of context and answer, of about `size` bytes."""
    ordered = sorted(set(pairs), key=lambda pair: xxh3_64_intdigest("\0".join(pair).encode()))
    sizes = pl.col("context").str.len_bytes().clip(0, _MOST_CONTEXT) + pl.col("answer").str.len_bytes()
    return pl.DataFrame(ordered, ["context", "answer"], orient="row").filter(sizes.cum_sum() - sizes < size)


def scoring_rows(task: pl.DataFrame, length: int) -> tuple[Tokens, NDArray[np.int64]]:
    """Rows, the shortest first, and the span of each to score. Each token of an answer is in exactly one span."""
    windows = [one for context, answer in task["context", "answer"].rows() for one in _windows(context, answer, length)]
    windows.sort(key=lambda window: len(window[0]))
    rows = np.zeros((len(windows), length + 1), np.uint16)
    for row, (tokens, _) in zip(rows, windows, strict=True):
        row[: len(tokens)] = tokens
    return rows, np.array([(start, len(tokens)) for tokens, start in windows])


def _windows(context: str, answer: str, length: int) -> Iterator[tuple[Tokens, int]]:
    """The context is cut from the left, to no less than half a row."""
    context += _LEAD_INS.get(context[-1:], "")
    before, scored = np.insert(encode(context), 0, SEPARATOR), encode(answer)
    before = before[-max(length + 1 - len(scored), length // 2) :]
    tokens = np.concatenate([before, scored])
    for first in range(0, len(tokens) - 1, length):
        yield tokens[first : first + length + 1], max(len(before) - first, 1)


def _index(texts: Sequence[str] | pl.Series, redaction: Redact) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Their ITEMS and PATTERNS. Text that many share is scored too, so it must not be ignored as a template."""
    items = [Item(str(number), [text], [], []) for number, text in enumerate(texts)]
    patterns, matchable = make_patterns(items, Overlap(max_items=len(items) + 1), redaction)
    listed = pl.DataFrame({"item": [item.name for item in items]})
    return listed.with_columns(matchable=pl.int_range(pl.len()).is_in(matchable.implode())), patterns


def _passages(texts: pl.Series) -> pl.DataFrame:
    passages = normalise_line_ends(texts).str.strip_chars().str.extract_all(_PASSAGE).explode().drop_nulls()
    hashes = pl.Series(map(xxh3_64_intdigest, passages.cast(pl.Binary)), dtype=pl.UInt64)
    return pl.DataFrame({"hash": hashes, "language": "", "text": passages})
