import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.pack import Pack
from corpusmill.packing.layouts import lay_out


def order_of(lengths, rows=None):
    order = pl.DataFrame({"row": rows or range(len(lengths)), "tokens": lengths})
    return order.with_columns(offset=pl.col("tokens").cum_sum() - pl.col("tokens"))


def plain_best_fit(lengths, length):
    """The free space of each row."""
    pieces = [min(length, size - start) for size in lengths for start in range(0, size, length)]
    free = []
    for piece in sorted(pieces, reverse=True):
        if fitting := [space for space in free if space >= piece]:
            free[free.index(min(fitting))] -= piece
        else:
            free.append(length - piece)
    return sorted(free)


LENGTHS = st.lists(st.integers(1, 90), min_size=1, max_size=60)


@pytest.mark.parametrize("layout", ["stream", "blocks", "best_fit"])
@given(lengths=LENGTHS, length=st.integers(2, 40), file_tokens=st.none() | st.integers(1, 300))
def test_every_token_has_exactly_one_place(layout, lengths, length, file_tokens):
    pieces = lay_out(order_of(lengths), Pack(layout=layout, length=length), file_tokens).rows(named=True)
    sources = [(piece["row"], piece["start"] + i) for piece in pieces for i in range(piece["tokens"])]
    places = {(piece["file"], piece["offset"] + i) for piece in pieces for i in range(piece["tokens"])}
    assert sorted(sources) == [(row, i) for row, size in enumerate(lengths) for i in range(size)]
    assert len(places) == len(sources)
    if layout != "stream":
        assert all(piece["offset"] % length + piece["tokens"] <= length for piece in pieces)
    if layout != "best_fit":
        assert sources == sorted(sources)


@given(lengths=LENGTHS, length=st.integers(2, 40))
def test_best_fit_fills_rows_as_the_plain_algorithm_does(lengths, length):
    pieces = lay_out(order_of(lengths), Pack(layout="best_fit", length=length), None)
    free = pieces.group_by(pl.col("offset") // length).agg(length - pl.sum("tokens"))
    assert sorted(free.to_series(1)) == plain_best_fit(lengths, length)


def test_best_fit_wastes_little_and_cuts_no_document_that_fits():
    lengths = np.random.default_rng(0).lognormal(6.2, 1, 20_000).astype(int) + 1
    pieces = lay_out(order_of(lengths), Pack(layout="best_fit", length=2048), None)
    assert lengths.sum() / ((pieces["offset"].max() // 2048 + 1) * 2048) > 0.995
    assert (pieces["row"].value_counts().sort("row")["count"] == -(-lengths // 2048)).all()


def test_best_fit_keeps_the_repeats_of_a_document_in_different_rows():
    lengths = list(range(10, 210))
    pieces = lay_out(order_of(lengths * 3, list(range(200)) * 3), Pack(layout="best_fit", length=512), None)
    assert pieces.select("row", pl.col("offset") // 512).is_unique().all()
