from typing import Annotated

from corpusmill.config.base import Files, Section


class EvalSet(Section):
    """A benchmark to keep out of the dataset. `corpusmill add --kind eval` writes these."""

    path: Annotated[str, Files(download=True)]
    """A file, folder, glob or URL."""
