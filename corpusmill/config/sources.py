"""The sections `sources` and `extract`: which files are read, and how."""

import shlex
from collections.abc import Set
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import AfterValidator, Field, WithJsonSchema, field_validator, model_validator

from corpusmill.config.base import Files, Name, OptionalPlugin, Profile, Section
from corpusmill.config.generation import synthesis_of
from corpusmill.config.licences import spdx_id
from corpusmill.plugins import BUILT_IN

KINDS = tuple(BUILT_IN["readers"])
TABLE_KINDS = ("jsonl", "csv", "parquet", "arrow")
Kind = Annotated[str, WithJsonSchema({"anyOf": [{"enum": list(KINDS)}, {"type": "string"}]})]

# The kinds that each option applies to. Any other option applies to all.
_FIELD_OPTIONS = ("text_field", "id_field", "url_field", "date_field", "title_field", "licence_field", "metadata")
_KINDS_OF_OPTION: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_FIELD_OPTIONS, TABLE_KINDS),
    "encoding": ("code", "converted", "csv", "html", "jsonl", "latex", "text", "warc"),
    "header_row": ("csv",),
    "separator": ("text",),
    "unwrap": ("text",),
    "ocr": ("pdf",),
    "pdf_converter": ("pdf",),
    "plugin": (),
}
_REMOTE_OPTIONS = ("index", "keep_downloads")


def _known_encoding(label: str) -> str:
    if not (encoding := webencodings.lookup(label) or webencodings.lookup(label.replace("-", ""))):
        raise ValueError("should name an encoding, such as gb18030, big5, windows-1252 or utf-16")
    return str(encoding.name)


Encoding = Annotated[str, AfterValidator(_known_encoding)]
HeaderRow = Annotated[int, Field(ge=0)] | None


class RecordFiles(Files):
    """Marks files of records. As in a source, one that is hidden or cannot be opened is listed with that reason."""


class Layout(Section):
    """How a source's files are read."""

    kind: Kind | None = None
    """The format of every file, or of the members of an archive: a built-in one, or the name of a plugin. Null takes it
    from each file's name or first bytes."""
    text_field: str | None = None
    """The field of a record that holds its text. Null finds `text`, `content` or the like, in any letter case.

    Dots select nested fields, as in `page.body`. The items of a list are joined as lines."""
    id_field: str | None = None
    """The field that holds a record's own id. Null uses `id` where there is one."""
    url_field: str | None = None
    """The field that holds a record's URL. Null uses `url` where there is one."""
    date_field: str | None = None
    """The field that holds a record's date. Null uses `date` or `timestamp` where there is one."""
    title_field: str | None = None
    """The field that holds a record's title. Null uses `title` where there is one."""
    licence_field: str | None = None
    """The field that holds a record's licence. Null uses `license` where there is one."""
    metadata: tuple[Annotated[str, Field(pattern=r"^[^'\\]+$")], ...] = ()
    """Fields of a record to keep in the `metadata` column, which `filter.metadata` can test."""
    encoding: Encoding | None = None
    """The encoding of text, JSON and CSV files. Null means UTF-8, unless the file has a byte-order mark."""
    header_row: HeaderRow = None
    """The line of a CSV file that names its columns, or 0 if none does: they are then `column1`, `column2` and so on.
    Null finds it."""
    separator: Annotated[str, Field(min_length=1)] | None = None
    """The string between the documents of a text file, such as `"\\n"` for one per line. Null reads the whole file as
    one document."""
    unwrap: bool = True
    """Join the lines of each paragraph in `.txt` files that were wrapped at a fixed width."""
    split_bytes: Annotated[int, Field(ge=2000)] | None = None
    """Split longer documents into passages of at most this size, at headings or paragraphs. Null keeps them whole."""
    ocr: Annotated[str, Field(pattern=r"^\w+(\+\w+)*$")] | None = "auto"
    """Tesseract's languages for scanned PDF pages, such as `deu+eng`. `auto` is English and simplified Chinese, if they
    are installed. Null leaves scans unread."""
    pdf_converter: str | None = None
    """A command to run on each PDF in place of the built-in reader. It reads `{input}`, and writes Markdown or TEI into
    the folder `{output}`, or else prints it."""

    @field_validator("pdf_converter")
    @classmethod
    def _takes_input(cls, command: str | None) -> str | None:
        if command is not None and not any("{input}" in word for word in shlex.split(command)):
            raise ValueError("should hold {input}, as in: marker_single {input} --output_dir {output}")
        return command


class Source(Layout):
    """A set of raw files. `corpusmill add` writes these, with the options that apply to their kinds of file."""

    path: str
    """A file, folder or glob, relative to the workspace unless absolute; or the same as an `https://`, `s3://` or
    `hf://datasets/` address; or the address of a git repository, with `@BRANCH` if not the default one; or
    `synthesis:NAME` for the text that an entry of `synthesis` generates."""
    plugin: OptionalPlugin = None
    """The Python file of the reader that `kind` names, or a map of `file` and the reader's own parameters."""
    index: bool = False
    """The remote `path` is a list of the files' addresses, one to a line."""
    exclude: tuple[str, ...] = ()
    """Patterns of files to leave out, such as `*.gold.jsonl` or `tests/*`."""
    max_files: Annotated[int, Field(ge=1)] | None = None
    """Read only the first files, by name or in the order of the `index`. Null reads all."""
    keep_downloads: bool = True
    """Keep remote files in `.corpusmill/downloads`. If false, each is deleted once it is read."""
    domain: Name | None = None
    """The domain of the mixture that the source belongs to. Null is the source's own name."""
    profile: Profile = "web"
    """The type of text, which decides the rules that apply."""
    licence: str | None = None
    """The SPDX identifier for documents that state no licence of their own."""
    priority: int = 0
    """Among duplicates, the copy from the source with the highest priority is kept."""
    reference: bool = False
    """Use the source only to remove its duplicates from the others, and never output its own documents."""

    @field_validator("path")
    @classmethod
    def _known_scheme(cls, path: str) -> str:
        if "://" in path and not path.startswith(("https://", "http://", "s3://", "hf://", "git://")):
            raise ValueError("should be a local path, or start with https://, http://, s3://, hf:// or git://")
        return path

    @field_validator("licence")
    @classmethod
    def _as_spdx(cls, written: str | None) -> str | None:
        return written and spdx_id(written)

    @model_validator(mode="after")
    def _plugin_has_a_name(self) -> Self:
        if self.plugin and not self.kind:
            raise ValueError("has a `plugin`, so its `kind` should be the name of the reader")
        return self

    def options_for(self, kinds: Set[str | None]) -> dict[str, Any]:
        """What `params.yaml` lists for a source with files of these kinds: the options that apply, and any that is set.

        Defaults are written out because `dvc exp run -S` sets only keys that are in the file.
        """
        unused = {option for option, own in _KINDS_OF_OPTION.items() if kinds.isdisjoint(own)}
        if not self.is_remote:
            unused.update(_REMOTE_OPTIONS)
        unused -= self.model_dump(exclude_defaults=True).keys()
        return {"path": self.path} | self.model_dump(mode="json", exclude=unused)

    @property
    def is_remote(self) -> bool:
        return "://" in self.path

    @property
    def layout(self) -> Layout:
        keys = self.model_dump(include=set(Layout.model_fields))
        if synthesis_of(self.path):  # generated text keeps its origin
            keys["metadata"] = tuple(dict.fromkeys([*self.metadata, "model", "document"]))
        return Layout(**keys)


def domains_of(sources: dict[str, Source]) -> dict[str, str]:
    """The domain of each source that is output."""
    return {name: source.domain or name for name, source in sources.items() if not source.reference}


class Extract(Section):
    """How a page's main text is found."""

    html: Literal["corpusmill", "trafilatura", "resiliparse", "everything"] = "corpusmill"
    """The extractor. `corpusmill` and `trafilatura` write Markdown, and `resiliparse` plain text.
    `everything` keeps all visible text, boilerplate too, as a WET file does."""
    trafilatura: Literal["markdown", "fineweb"] = "markdown"
    """The settings of trafilatura, where it is the extractor. `fineweb` is its precision mode and plain text, as in
    datatrove, without the cache and the time limit that make datatrove's text depend on order and load."""
    drop_opted_out: bool = True
    """Drop pages that opt out of training, with the reason `opted_out`: by `noai` in a robots tag or `X-Robots-Tag`,
    by `tdm-reservation: 1`, or by `Content-Signal: ai-train=no`, also in a `robots.txt` of the same source."""
