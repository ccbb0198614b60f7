"""LaTeX sources, as arXiv publishes them. A main file with all that it includes is one document."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from corpusmill.core.shards import HashedFile
from corpusmill.sources.kinds import ending_of, kind_of
from corpusmill.sources.readers.latex.markdown import latex_to_markdown
from corpusmill.sources.readers.latex.tex import VERBATIM, RunawayError, new_commands, strip_comments
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Bundle, Reading, Record, Span
from corpusmill.sources.streams import DAMAGE, ExpansionError, is_valid, open_utf8

_INCLUDE = re.compile(
    r"\\(?:input|include|subfile|(?:sub)?import\*?\{([^{}]*)\})(?:\s*\{([^{}]+)\}|\s+([\w./-]+))"
    r"|\\usepackage\{(?P<packages>[\w./, -]+)\}"
    rf"|(?P<shown>{VERBATIM})|\\endinput(?s:.*)"
)
_PICTURE = re.compile(r"\\include(?:graphics|pdf)\*?\s*+(?:\[[^\[\]]*\])?\s*+\{([^{}]+)\}")
_MAIN = re.compile(r"\\document(?:class|style)\b(?!\s*+(?:\[[^\[\]]*\])?\s*+\{(?:subfiles|standalone)\})")
_BY_PRODUCTS = {"aux", "bbl", "bib", "blg", "bst", "clo", "cls", "eps", "jpeg", "jpg", "log", "out", "png", "ps", "sty"}
_MAX_DEPTH = 10


def gather(files: Sequence[HashedFile]) -> Iterator[HashedFile]:
    """A paper's parts are read with it. Its pictures, and a `.tex` file that it never includes, are counted."""
    by_name = {file.name: file for file in files}
    papers: dict[str, HashedFile] = {}
    used, pictures, folders = set[str](), set[str](), set[PurePosixPath]()
    for file in files:
        if kind_of(file.name) == "latex" and not isinstance(file, Bundle):
            parts: dict[str, HashedFile] = {}
            try:
                if _MAIN.search(_source(file, None)):
                    whole = _whole(file, by_name, None, parts)
                    papers[file.name] = Bundle.of(file, *parts.values())
                    folders.add(PurePosixPath(file.name).parent)
                    pictures |= {
                        PurePosixPath(name.strip()).name.removesuffix(".pdf") for name in _PICTURE.findall(whole)
                    }
                    pictures.add(PurePosixPath(file.name).stem)  # the same paper, typeset
            except RunawayError:
                papers[file.name] = Bundle.of(file, error="expands_too_far")
                folders.add(PurePosixPath(file.name).parent)
            except DAMAGE:
                pass  # reported later, when the file is read
            used |= parts.keys()
    for file in files:
        path, ending = PurePosixPath(file.name), ending_of(file.name)
        if file.name in papers or folders.isdisjoint(path.parents):
            yield papers.get(file.name, file)
        elif file.name in used and ending != "sty":
            continue
        elif ending in _BY_PRODUCTS or (ending == "pdf" and path.stem in pictures):
            yield Bundle.of(file, error="paper_by_product")
        else:
            yield Bundle.of(file, error="not_included") if kind_of(file.name) == "latex" else file


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    others = {other.name: other for other in getattr(file, "others", ())}
    encoding = reading.layout.encoding
    if re.search(r"\\usepackage\[(?:latin[19]|ansinew|cp1252)\]\{inputenc\}", _source(file, encoding)):
        encoding = "windows-1252"
    record = Record(0, raw=file.digest.encode())
    try:
        text, title, omitted = latex_to_markdown(_whole(file, others, encoding, {}))
    except (RunawayError, RecursionError):
        yield record._replace(error="expands_too_far")
    else:
        whole = record._replace(text=text, title=title, omitted=omitted)
        yield whole if is_valid(text) else record._replace(error="invalid_encoding")


def _source(file: HashedFile, encoding: str | None) -> str:
    with open_utf8(file.path, encoding) as stream:
        content = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise ExpansionError
    return strip_comments(content.decode(errors="surrogateescape").replace("\r\n", "\n").replace("\r", "\n"))


def _whole(main: HashedFile, files: dict[str, HashedFile], encoding: str | None, used: dict[str, HashedFile]) -> str:
    """Includes are looked up among `files` and never on disk, so a paper cannot pull in a file of this machine."""
    room = MAX_DOCUMENT_BYTES

    def resolve(file: HashedFile, above: tuple[str, ...]) -> str:
        nonlocal room

        def included(match: re.Match[str]) -> str:
            if match["packages"]:
                paths = (
                    posixpath.join(posixpath.dirname(main.name), name.strip()) for name in match["packages"].split(",")
                )
                own = [files[name] for path in paths if (name := f"{posixpath.normpath(path)}.sty") in files]
                own = [package for package in own if package.name not in used]
                used.update({package.name: package for package in own})
                return "".join(new_commands(_source(package, encoding)) for package in own)
            if not (match[2] or match[3]):
                return match["shown"] or ""
            written = posixpath.join(match[1] or "", (match[2] or match[3]).strip())
            places = (posixpath.join(posixpath.dirname(beside.name), written) for beside in (main, file))
            names = (posixpath.normpath(place) + ending for place in places for ending in (".tex", ""))
            if not (part := next(filter(None, map(files.get, names)), None)):
                return "\\input{}"  # which is counted as omitted
            if part.name in (*above, file.name):
                return ""
            used[part.name] = part
            text = resolve(part, (*above, file.name))
            if "\\documentclass" in text and not _MAIN.search(text):  # a part that can also be typeset alone
                return text.rpartition("\\begin{document}")[2].partition("\\end{document}")[0]
            return text

        if (room := room - file.size - 10_000) < 0 or len(above) > _MAX_DEPTH:
            raise RunawayError
        return _INCLUDE.sub(included, _source(file, encoding))

    return resolve(main, ())
