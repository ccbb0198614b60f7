from typing import Annotated

from corpusmill.config.base import Files, Section


class Langid(Section):
    """Language identification."""

    model: Annotated[str, Files(download=True, hub_files=("model.bin",), built_in=("cld2",))] = "cld2"
    """`cld2`, or the path, URL or Hub id of a fastText model, such as `lid.176.ftz` or `cis-lmu/glotlid`."""
    sample: bool = True
    """Look at a document's most unusual excerpts first, and take shares from the rest only if they differ in language.
    Read at most 40,000 characters of it, evenly spread."""
