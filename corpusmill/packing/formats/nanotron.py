"""nanotron's Nanosets, which are datatrove's .ds files (datatrove/pipeline/tokens/tokenizer.py)."""

import numpy as np

from corpusmill.packing.formats.base import TokenFile, TokenFormat


def _companions(file: TokenFile) -> dict[str, bytes]:
    ends = np.append(file.spans[1:, 0], file.tokens)  # padding counts to the document before it
    metadata = f"{file.tokenizer}|{file.dtype.itemsize}\n{file.tokens}\n{file.tokens / 1e6:.3f} MT"
    return {".ds.index": ends.astype("<u8").tobytes(), ".ds.metadata": metadata.encode()}


FORMAT = TokenFormat(".ds", companions=_companions)
