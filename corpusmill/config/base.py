"""Types and markers for declaring parameters. The docstring under a field is its entry in the parameter reference."""

import os
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_serializer, model_validator

Profile = Literal["web", "prose", "code", "math"]
PROFILES: tuple[Profile, ...] = get_args(Profile)

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
# A name becomes part of a dotted key, a DVC stage and a folder.
NAME_PATTERN = r"^[^\W\d_][\w-]*$"
NAME_RULE = "a name starts with a letter, and has only letters, digits, '_' and '-'"
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=64)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings="DVC_STAGE" not in os.environ,  # no stage shows them, and they double the import time
        defer_build=True,
    )


@dataclass(frozen=True)
class Files:
    """Marks a string, or a list or map of them, as naming files. `preflight` finds and hashes them.

    The value is a file, folder or glob. With `download`, it may also be any address that a source may have. With
    `hub_files`, it may be a Hub id, and only those files of a folder are read: the first must exist. `aliases` are
    short names for addresses that name a commit, and `built_in` values name no file.
    """

    download: bool = False
    hub_files: tuple[str, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()
    built_in: tuple[str, ...] = ()


class PluginSettings(Section):
    """Where a plugin is, and its own parameters as further keys. A path alone is short for `{file: PATH}`."""

    model_config = ConfigDict(extra="allow")

    file: Annotated[str, Files()] | None = None
    """The Python file that defines the plugin. Null takes it from an installed package."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        return {"file": value} if isinstance(value, str) else value

    @model_serializer
    def _as_written(self) -> str | dict[str, Any]:
        if self.file and not self.model_extra:
            return self.file
        return ({"file": self.file} if self.file else {}) | (self.model_extra or {})


OptionalPlugin = Annotated[
    PluginSettings | None, WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}, {"type": "null"}]})
]
