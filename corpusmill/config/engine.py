from typing import Annotated

from pydantic import Field, field_validator

from corpusmill.config.base import Section


class Engine(Section):
    """How a build runs. Nothing here changes an output, so nothing here makes a stage run again."""

    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Worker processes on this machine. Null is one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, such as `tcp://10.0.0.5:8786`, whose workers then do the work."""
    store: str | None = None
    """A folder or `s3://` URL for the shards, which builds may share. DVC then tracks only their manifests. Null is
    `.corpusmill/store`, whose shards DVC tracks and pushes."""

    @field_validator("store")
    @classmethod
    def _folder_or_s3(cls, store: str | None) -> str | None:
        if store is not None and not store.startswith(("/", "~", "s3://")):
            raise ValueError("should be an absolute path or an s3:// URL")
        return store
