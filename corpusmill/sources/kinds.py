"""Which reader a file gets, going by its name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from corpusmill.errors import BuildError

if TYPE_CHECKING:
    from corpusmill.config.sources import Kind, Source

COMPRESSIONS = ("gz", "zst", "zstd", "bz2", "xz")
CODE_ENDINGS = frozenset(
    "asm bash c cc cjs clj cmake cpp cs css cu cxx dart el erl ex exs f90 go groovy h hpp hs java jl js jsx kt lean "  # noqa: SIM905
    "lisp lua m mjs ml php pl proto ps1 py pyi pyx r rb rs scala scm scss sh sql swift ts tsx v vue zig".split()
)
_ENDINGS: "dict[Kind, Sequence[str]]" = {
    "warc": ("warc", "wet", "arc"),
    "html": ("html", "htm", "xhtml"),
    "jsonl": ("jsonl", "ndjson", "json"),
    "parquet": ("parquet", "pq"),
    "text": ("txt", "text", "md", "markdown", "rst", "tex", *CODE_ENDINGS),
}
_KINDS = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings}


def ending_of(name: str) -> str:
    """The ending that tells the format: `jsonl` for `Part-1.JSONL.gz`."""
    endings = name.rpartition("/")[2].lower().split(".")[1:]
    if endings and endings[-1] in COMPRESSIONS:
        endings.pop()
    return endings[-1] if endings else ""


def kind_of(name: str) -> "Kind | None":
    return _KINDS.get(ending_of(name))


def check_readable(name: str, source: "Source", files: Sequence[str]) -> None:
    if not source.kind and not any(map(kind_of, files)):
        raise BuildError(
            f"sources.{name}: no file has the ending of a known format ({files[0]}, for one). "
            f"If the files are one of {', '.join(_ENDINGS)}, name it as the source's `kind`."
        )
