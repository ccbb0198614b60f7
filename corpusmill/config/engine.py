from typing import Annotated

from pydantic import Field

from corpusmill.config.base import Section


class Engine(Section):
    """How a build runs. Nothing here changes an output, so nothing here makes a stage run again."""

    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Worker processes. Null is one for each core."""
