"""Loads a fastText classifier."""

import struct
from typing import Any

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile

_HEADER = struct.Struct("<8xi60xi")  # the dimension and the number of labels


def load_classifier(key: str, file: HashedFile) -> Any:
    import fasttext

    try:
        if _is_whole(file):
            return fasttext.load_model(str(file.path))
    except (ValueError, MemoryError, RuntimeError, struct.error):
        pass
    raise BuildError(f"{key}: {file.name} is not a fastText classifier, or is damaged.")


def _is_whole(file: HashedFile) -> bool:
    """Given a truncated file, fastText fills all memory or loads zeros. So check that the last matrix is
    complete.
    """
    with file.path.open("rb") as stream:
        dimension, labels = _HEADER.unpack(stream.read(_HEADER.size))
        # The numbers that open a plain matrix, a quantised one's centroids or their norms, and the floats after them.
        endings = [("<qq", (labels, dimension), labels * dimension), ("<i12x", (dimension,), 256 * dimension)]
        for layout, opening, floats in [*endings, ("<i12x", (1,), 256)]:
            if 0 < 4 * floats < file.size - 16:
                stream.seek(file.size - 4 * floats - 16)
                if struct.unpack(layout, stream.read(16)) == opening:
                    return bool(labels > 0)
    return False
