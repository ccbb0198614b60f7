"""llm.c (dev/data/data_common.py): a header of 256 int32, and the end-of-text token before each document."""

import struct

from corpusmill.packing.formats.base import TokenFile, TokenFormat

_MAGIC_AND_VERSION = {2: (20240520, 1), 4: (20240801, 7)}  # by bytes per token: those of GPT-2 and of Llama 3


def _header(file: TokenFile) -> bytes:
    return struct.pack("<3i", *_MAGIC_AND_VERSION[file.dtype.itemsize], file.tokens).ljust(1024, b"\0")


# The count is an int32, and a file ends with a whole document, so the limit leaves room for a long one.
FORMAT = TokenFormat(header=_header, end_token_first=True, file_tokens=2_000_000_000)
