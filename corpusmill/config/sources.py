from typing import Literal

import webencodings
from pydantic import field_validator

from corpusmill.config.base import Name, Profile, Section

Kind = Literal["warc", "html", "text", "jsonl", "parquet"]


class Layout(Section):
    """How a source's files are read."""

    kind: Kind | None = None
    """The format of every file. Null takes it from each file's name."""
    text_field: str | None = None
    """The field of a record that holds its text. Null finds `text`, `content` or the like, in any letter case."""
    id_field: str | None = None
    """The field that holds a record's own id. Null uses `id` where there is one."""
    url_field: str | None = None
    """The field that holds a record's URL. Null uses `url` where there is one."""
    date_field: str | None = None
    """The field that holds a record's date. Null uses `date` or `timestamp` where there is one."""
    encoding: str | None = None
    """The encoding of text and JSONL files. Null reads UTF-8, or what a byte-order mark says."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, label: str | None) -> str | None:
        if label is None:
            return None
        if not (encoding := webencodings.lookup(label) or webencodings.lookup(label.replace("-", ""))):
            raise ValueError("should name an encoding, such as gb18030, big5, windows-1252 or utf-16")
        return str(encoding.name)


class Source(Layout):
    """A body of raw documents. `corpusmill add` writes these."""

    path: str
    """A file, folder or glob; relative to the workspace unless absolute."""
    domain: Name | None = None
    """The part of the mixture that it belongs to. Null is the source's own name."""
    profile: Profile = "web"
    """The kind of text, which decides the rules that apply."""
    licence: str | None = None
    """The SPDX identifier for documents that state no licence of their own."""
    priority: int = 0
    """Among duplicates, the copy from the source with the highest priority stays."""
    reference: bool = False
    """Use the source only to remove its duplicates from the others, and output none of it."""

    @property
    def layout(self) -> Layout:
        return Layout(**self.model_dump(include=set(Layout.model_fields)))


def domains_of(sources: dict[str, Source]) -> dict[str, str]:
    """The domain of each source that is output."""
    return {name: source.domain or name for name, source in sources.items() if not source.reference}
