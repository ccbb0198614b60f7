"""A PDF is one document. Each page of it that could not be read is a record too."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import pypdfium2

from corpusmill.core.child import CrashError
from corpusmill.core.errors import BuildError
from corpusmill.core.inputs import steady
from corpusmill.core.shards import HashedFile
from corpusmill.sources.programs import find_tesseract
from corpusmill.sources.readers.pdf.document import Extracted, pdf_to_markdown
from corpusmill.sources.readers.pdf.sandbox import run_apart
from corpusmill.sources.readers.pdf.stand_in import install_stand_in
from corpusmill.sources.record import Reading, Record, Span
from corpusmill.sources.streams import is_compressed, open_stream

_USUAL_LANGUAGES = ("eng", "chi_sim")
_MAX_PAGES = 20_000


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    record, converter = Record(0, raw=file.digest.encode()), reading.layout.pdf_converter
    languages = None if converter else _ocr_languages(reading.layout.ocr)
    with tempfile.TemporaryDirectory(dir=reading.scratch) as folder:
        path = file.path
        if converter or is_compressed(path):
            with open_stream(file.path) as stream, (path := Path(folder, "document.pdf")).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            with steady(path):  # or a lost copy would be stored as a damaged file
                found = run_apart(file.name, partial(_extract, path, languages, only_open=bool(converter)))
        except CrashError:
            found = "expands_too_far"
        if isinstance(found, str):
            yield record._replace(error=found)
            return
        if converter:
            yield _convert(file, path, converter, reading)._replace(raw=record.raw)
            return
    if found.text or not found.unread:
        yield _with_text(record, found)
    yield from (Record(page, error=error, own_id=f"{file.digest} {page}") for page, error in found.unread.items())


def with_pdf(record: Record, content: bytes) -> Record:
    """For a PDF in a crawl. Only its text layer is read, so that no installed program shapes a crawl's text."""
    record = record._replace(raw=content)
    try:
        found = run_apart(record.url or "A crawled PDF", partial(_extract, content, None, only_open=False))
    except CrashError:
        found = "expands_too_far"
    return record._replace(error=found) if isinstance(found, str) else _with_text(record, found)


def _with_text(record: Record, found: Extracted) -> Record:
    metadata = {"pages": found.pages, "recognised_pages": found.recognised, "unread_pages": len(found.unread)}
    return record._replace(text=found.text, metadata=metadata, omitted=found.omitted)


def _extract(source: Path | bytes, languages: str | None, only_open: bool) -> Extracted | str:
    """Return the result, or the reason why the file cannot be read."""
    install_stand_in()
    try:
        document = pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return "encrypted" if is_locked else "damaged_file"
    with closing(document):
        if len(document) > _MAX_PAGES:
            return "too_large"
        return Extracted("", {}, 0, 0) if only_open else pdf_to_markdown(document, languages)


def _ocr_languages(wanted: str | None) -> str | None:
    installed = tesseract.languages if wanted and (tesseract := find_tesseract()) else ()
    if wanted in (None, "auto"):
        return "+".join(name for name in _USUAL_LANGUAGES if name in installed) or None
    if missing := sorted(set(str(wanted).split("+")) - set(installed)):
        raise BuildError(
            f"`ocr` needs Tesseract with {missing[0]}: apt install tesseract-ocr-{missing[0].replace('_', '-')}"
        )
    return wanted


def _convert(file: HashedFile, path: Path, command: str, reading: Reading) -> Record:
    """The converter sees a copy under a fixed name, and no shell. A failure may be transient, so is not cached."""
    from corpusmill.sources.readers import converted

    (output := path.with_name("output")).mkdir()
    words = [word.replace("{input}", str(path)).replace("{output}", str(output)) for word in shlex.split(command)]
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise BuildError(f"`pdf_converter` cannot be run: {error}") from None
    if "{output}" not in command:
        (output / ("document.xml" if b"<TEI" in done.stdout[:500] else "document.md")).write_bytes(done.stdout)
    made = sorted(path for pattern in ("*.md", "*.xml") for path in output.rglob(pattern))
    if done.returncode or not made:
        raise BuildError(
            f"`pdf_converter` {'failed' if done.returncode else 'wrote no .md or .xml file'} on {file.name}. "
            f"Fix the command, or `exclude` that file. It said:\n{done.stderr.decode(errors='replace')[-1000:]}"
        )
    return next(converted.read(HashedFile(made[0].name, 0, file.digest, made[0]), None, reading))
