import io
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill.config.pack import Pack
from corpusmill.core.errors import BuildError
from corpusmill.dataset.packing.files import place_pieces, plan_files
from corpusmill.dataset.packing.layouts import lay_out
from corpusmill.dataset.packing.shuffle import shuffle_pieces
from corpusmill.dataset.packing.writing import write_files
from corpusmill.plugins import built_in
from tests.blocks import in_blocks

TOKENIZER = {"name": "gpt2", "dtype": "uint16"}


def order_of(lengths, rows=None):
    order = pl.DataFrame({"phase": "train", "row": pl.Series(rows or range(len(lengths)), dtype=pl.UInt32)})
    order = order.with_columns(tokens=pl.Series(lengths))
    return order.with_columns(offset=pl.col("tokens").cum_sum() - pl.col("tokens"))


def placed(order, tokenizer=TOKENIZER, **settings):
    """The settings, the files and the PLACES. Files may be smaller than a user could ask for."""
    pack, most_uses = Pack.model_construct(**settings), order["row"].unique_counts().max()
    mixture = {"phases": {"train": {"tokens": order["tokens"].sum()}}, "most_uses": {"train": most_uses}}
    with in_blocks(len(order) // 3 + 1, order) as (shuffle, table):
        stretches = lay_out(shuffle, table, pack, mixture)
        files = plan_files(shuffle, stretches, pack, built_in("formats", pack.format), tokenizer)
        return pack, files, pl.concat(shard for stretch in stretches for shard in place_pieces(stretch, files))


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
@settings(max_examples=30)
@given(lengths=LENGTHS, length=st.integers(2, 40), file_tokens=st.none() | st.integers(1, 300))
def test_every_token_has_exactly_one_place(layout, lengths, length, file_tokens):
    pieces = placed(order_of(lengths), layout=layout, length=length, file_tokens=file_tokens)[-1].rows(named=True)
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
    *_, pieces = placed(order_of(lengths), layout="best_fit", length=length)
    free = pieces.group_by(pl.col("offset") // length).agg(length - pl.sum("tokens"))
    assert sorted(free.to_series(1)) == plain_best_fit(lengths, length)


def test_best_fit_wastes_little_and_cuts_no_document_that_fits():
    lengths = np.random.default_rng(0).lognormal(6.2, 1, 20_000).astype(int) + 1
    *_, pieces = placed(order_of(lengths), layout="best_fit", length=2048)
    assert lengths.sum() / ((pieces["offset"].max() // 2048 + 1) * 2048) > 0.995
    assert (pieces["row"].value_counts().sort("row")["count"] == -(-lengths // 2048)).all()


def test_best_fit_keeps_the_repeats_of_a_document_in_different_rows():
    lengths = list(range(10, 210))
    *_, pieces = placed(order_of(lengths * 3, list(range(200)) * 3), layout="best_fit", length=512)
    assert pieces.select("row", pl.col("offset") // 512).is_unique().all()


@pytest.mark.parametrize(("last", "sizes"), [(49, [1000, 1049]), (50, [1000, 1000, 50])])
def test_a_short_remainder_joins_the_file_before_it(last, sizes):
    _, files, _ = placed(order_of([500] * 4 + [last]), file_tokens=1000)
    assert [file.tokens for file in files] == sizes


def written(documents, rows, tokenizer=TOKENIZER, **settings):
    """The content of each file, when blocks of output are a few tokens long. The second document is rewritten."""
    ids = pl.Series("ids", [np.array(document, tokenizer["dtype"]).tobytes() for document in documents])
    rewritten = ids.to_frame().with_row_index("row")[1:2]
    pack, files, places = placed(order_of([len(documents[row]) for row in rows], rows), tokenizer, **settings)
    stale = ids.to_frame().select(pl.when(pl.int_range(pl.len()) != 1).then("ids").otherwise(pl.lit(b"")))
    with (
        in_blocks(4, places, stale, rewritten) as (shuffle, places_table, *contents),
        patch("corpusmill.dataset.packing.shuffle._BLOCK_BYTES", 2048 if pack.format == "llmc" else 64),
    ):
        folder = shuffle.folder / "dataset"
        done = write_files(shuffle, shuffle_pieces(shuffle, places_table, files, *contents), folder, 7)
        return places, {name: (folder / name).read_bytes() for _, checksums in done for name in checksums}


@settings(max_examples=25)
@given(
    lengths=st.lists(st.integers(1, 300), min_size=2, max_size=9),
    layout=st.sampled_from(["stream", "blocks", "best_fit"]),
    name=st.sampled_from(["nanogpt", "llmc"]),
    dtype=st.sampled_from(["uint16", "uint32"]),
)
def test_every_token_is_written_where_its_place_says(lengths, layout, name, dtype):
    documents = [list(range(1000 * row + 10, 1000 * row + 10 + size)) for row, size in enumerate(lengths)]
    rows = [*reversed(range(len(lengths))), 1]
    tokenizer = TOKENIZER | {"dtype": dtype}
    places, contents = written(documents, rows, tokenizer, format=name, layout=layout, length=70, file_tokens=900)
    for (file,), pieces in places.partition_by("file", as_dict=True).items():
        expected, spans = [], []
        for offset, row, start, size in pieces.select("offset", "row", "start", "tokens").iter_rows():
            document = documents[row][-1:] + documents[row][:-1] if name == "llmc" else documents[row]
            expected += [7] * (offset - len(expected)) + document[start : start + size]
            spans.append([offset, offset + size])
        expected += [7] * (0 if layout == "stream" else -len(expected) % 70)
        assert np.frombuffer(contents[file], dtype, offset=1024 * (name == "llmc")).tolist() == expected
        assert np.load(io.BytesIO(contents[file.replace(".bin", ".spans.npy")])).tolist() == spans


@pytest.mark.parametrize(("dtype", "width"), [("uint16", 2), ("uint32", 4)])
def test_the_build_says_when_nanogpt_would_misread_the_tokens(capsys, dtype, width):
    _, files, places = placed(order_of([1, 1]))
    files, ids = [replace(file, dtype=dtype) for file in files], pl.DataFrame({"ids": [b"a" * width] * 2})
    with in_blocks(4, places, ids, ids.with_row_index("row").clear()) as (shuffle, places_table, *contents):
        write_files(shuffle, shuffle_pieces(shuffle, places_table, files, *contents), shuffle.folder / "out", 7)
    assert ("must read the .bin files as uint32" in capsys.readouterr().out) == (dtype == "uint32")


def test_a_piece_that_is_lost_on_the_way_is_not_written_as_padding():
    _, files, places = placed(order_of([1, 1]))
    ids = pl.DataFrame({"ids": [b"ab", b"cd"]})
    with in_blocks(4, places, ids, ids.with_row_index("row").clear()) as (shuffle, places_table, *contents):
        shuffled = shuffle_pieces(shuffle, places_table, files, *contents)
        shuffled[0].partitions[0].discard()
        with pytest.raises(BuildError, match="went missing"):
            write_files(shuffle, shuffled, shuffle.folder / "dataset", 7)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("gpt2", "gpt2|2"),
        ("HuggingFaceTB/SmolLM2-135M@main", "HuggingFaceTB/SmolLM2-135M|2"),
        ("models/tokenizer.json", "models/tokenizer.json"),
        ("cl100k_base", "cl100k_base"),
    ],
)
def test_nanotron_is_told_only_of_a_tokenizer_that_it_can_load(name, line):
    _, contents = written([[1, 2], [3]], [0, 1], TOKENIZER | {"name": name}, format="nanotron")
    assert contents["train/train.ds.metadata"].decode().splitlines()[:2] == [line, "3"]
    assert np.frombuffer(contents["train/train.ds.index"], "<u8").tolist() == [2, 3]
