"""Where each piece of each document goes. No layout loses a token.

Each takes one phase's `row`, `offset` and `tokens` in the order of the mix, and returns pieces with their new `offset`
and their `start` in the document.
"""

import polars as pl

from corpusmill.config.pack import Pack


def lay_out(order: pl.DataFrame, pack: Pack, file_tokens: int | None) -> pl.DataFrame:
    """The pieces by offset, each with the number of its `file` and its offset in that file."""
    order = order.select("row", "offset", "tokens")
    if pack.layout == "stream":
        pieces = order.with_columns(start=pl.lit(0, pl.Int64))
    elif pack.layout == "blocks":
        pieces = _cut(order, pl.col("offset") % pack.length, pack.length)
    else:
        from corpusmill.packing.best_fit import best_fit  # only this layout needs Numba

        pieces = best_fit(_cut(order, pl.lit(0), pack.length), pack.length)
    if file_tokens and pack.layout != "stream":
        file_tokens = max(1, file_tokens // pack.length) * pack.length
    # A piece belongs to the file in which it starts, so no file splits a document of a stream, or a row.
    file = (pl.col("offset") // file_tokens).rle_id() if file_tokens else pl.lit(0)
    pieces = pieces.with_columns(file=file.cast(pl.Int64))
    return pieces.with_columns(offset=pl.col("offset") - pl.col("offset").first().over("file"))


def _cut(order: pl.DataFrame, taken: pl.Expr, length: int) -> pl.DataFrame:
    """Cut each document at every `length` tokens, counting as if `taken` came before it."""
    pieces = order.with_columns(taken=taken)
    pieces = pieces.with_columns(end=pl.int_ranges(length, pl.col("taken") + pl.col("tokens") + length, length))
    start = (pl.col("end") - pl.col("taken") - length).clip(0)
    return pieces.explode("end").select(
        "row",
        offset=pl.col("offset") + start,
        tokens=pl.min_horizontal(pl.col("end") - pl.col("taken"), "tokens") - start,
        start=start,
    )
