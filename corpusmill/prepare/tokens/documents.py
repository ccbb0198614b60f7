"""Documents as they are stored in a token file: any start tokens, the text's tokens, the end-of-text token."""

import numpy as np
import polars as pl

from corpusmill.core.metadata import TokenizeMetadata
from corpusmill.prepare.tokens.codecs import Codec, TokenizerChoice, dtype_of, load_codec

MIN_MEMO_BYTES = 4 << 20  # less text does not repay loading its kernels


def tokenize(texts: pl.DataFrame, tokenizer: TokenizerChoice) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The ids and the count of each `text`. An empty text has no tokens at all."""
    codec, column = load_codec(tokenizer), texts["text"]
    if column.str.len_bytes().cast(pl.Int64).sum() >= MIN_MEMO_BYTES and codec.memo:
        batches = codec.memo.encode(column, dtype_of(codec))
        ids = pl.concat(_encode(column[rows], codec) if found is None else found for rows, found in batches)
    else:
        ids = _encode(column, codec)
    frame = ids.to_frame("ids")
    return frame, frame.select(tokens=pl.col("ids").bin.size().cast(pl.Int64) // dtype_of(codec).itemsize)


def _encode(texts: pl.Series, codec: Codec) -> pl.Series:
    dtype = dtype_of(codec)
    start, end = np.array(codec.start, dtype).tobytes(), np.array([codec.end], dtype).tobytes()
    # One at a time is quickest, since the text and its tokens stay in the processor's cache.
    documents = [b"".join((start, codec.encode(text).astype(dtype).data, end)) if text else b"" for text in texts]
    return pl.Series(documents, dtype=pl.Binary)


def decode(ids: pl.Series, tokenizer: TokenizerChoice, *, framed: bool = True) -> pl.Series:
    """The texts that `tokenize` made these ids from, as far as the tokenizer preserves text.

    Ids that are not `framed` lack the start and end tokens.
    """
    codec = load_codec(tokenizer)
    dtype, (opening, closing) = dtype_of(codec), (len(codec.start), 1) if framed else (0, 0)
    if codec.token_bytes is not None:
        from corpusmill.prepare.tokens.spelling import spell_out

        return spell_out(ids, dtype, (opening, closing), codec.token_bytes).alias("text")
    texts = [codec.decode(np.frombuffer(one, dtype)[opening : -closing or None].tolist()) for one in ids]
    return pl.Series("text", texts, pl.String)


def describe(tokenizer: TokenizerChoice) -> TokenizeMetadata:
    """What a reader of the token files must know."""
    codec = load_codec(tokenizer)
    return {
        "dtype": dtype_of(codec).name,
        "vocabulary": codec.vocabulary,
        "start_tokens": codec.start,
        "end_token": codec.end,
        "files": {file.name: file.digest for file in tokenizer.files},
    }
