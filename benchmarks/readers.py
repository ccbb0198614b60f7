"""Each reader's speed and peak memory, at one size and at ten times that; and the PDF reader beside pymupdf4llm.

Each figure comes from a fresh process that reads a file into checked tables of records, after a first small read that
loads the reader. Megabytes are those of the file, unpacked. Name readers to measure only those.
"""

import bz2
import csv
import gzip
import json
import os
import re
import resource
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import orjson

from benchmarks import web_text
from benchmarks.harness import DATA, peer_python, run

_TEXT_PDFS = ("olmocr/[!l]*.pdf", "py-pdf/multicolumn.pdf", "rapiddoc/two-column-paper.pdf", "rapiddoc/zh-*.pdf")
_PEER = """
import sys, time, pymupdf4llm
pymupdf4llm.use_layout(sys.argv[1] == "layout")
options = {"use_ocr": False} if sys.argv[1] == "layout" else {}
pymupdf4llm.to_markdown(sys.argv[2], **options)
started = time.process_time()
for path in sys.argv[2:]:
    pymupdf4llm.to_markdown(path, **options)
print(time.process_time() - started)
"""


def _rows(scale: int, chinese: bool = False) -> list[dict[str, Any]]:
    if chinese:
        with gzip.open(DATA / "wikipedia/zhwiki-passages.jsonl.gz") as lines:
            texts = [orjson.loads(line)["text"] for line in lines] * 20
    else:
        texts = list(islice(web_text.documents(0), 10_000))
    return [{"id": f"{n}", "url": f"https://a.example/{n}", "text": text} for n, text in enumerate(texts * scale)]


def _jsonl(path: Path, scale: int, opener: Callable[..., Any] = open, chinese: bool = False) -> int:
    with opener(path, "wb") as file:
        return sum(file.write(orjson.dumps(row) + b"\n") for row in _rows(scale, chinese))


def _array(path: Path, scale: int) -> int:
    return path.write_bytes(orjson.dumps(_rows(scale), option=orjson.OPT_INDENT_2))


def _csv(path: Path, scale: int) -> int:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "url", "text"), *(row.values() for row in _rows(scale))])
    return path.stat().st_size


def _columns(path: Path, scale: int) -> int:
    import pyarrow as pa
    from pyarrow import feather, parquet

    table = pa.Table.from_pylist(_rows(scale))
    if path.suffix == ".parquet":
        parquet.write_table(table, path, row_group_size=1000)
    else:
        feather.write_feather(table, path, compression="uncompressed", chunksize=1000)
    return int(table.nbytes)


def _zip(path: Path, scale: int) -> int:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for row in _rows(scale)[::5]:
            archive.writestr(f"{row['id']}.md", row["text"])
        return sum(member.file_size for member in archive.infolist())


def _wiki(path: Path, scale: int) -> int:
    head, opening, pages = bz2.decompress((DATA / "wikipedia/enwiki-sample.xml.bz2").read_bytes()).partition(b"<page>")
    return path.write_bytes(head + (opening + pages[: pages.index(b"</page>", 2_000_000) + 7]) * scale)


def _posts(path: Path, scale: int) -> int:
    rows = gzip.decompress((DATA / "stackexchange/coffee-Posts.xml.gz").read_bytes()).partition(b"<posts>")[2]
    copies = (re.sub(rb'( Id| ParentId)="', rb'\1="%d00' % copy, rows) for copy in range(1, 2 * scale + 1))
    return path.write_bytes(b"<posts>" + b"".join(copies))


def _copies(path: Path, scale: int, files: Callable[[], list[Path]]) -> int:
    path.mkdir()
    for copy in range(scale):
        for number, file in enumerate(files()):
            (path / f"{copy}-{number}-{file.name}").symlink_to(file)
    return scale * sum(map(_unpacked_size, files()))


def _unpacked_size(path: Path) -> int:
    if path.name.endswith(".tar.gz"):
        with tarfile.open(path) as archive:
            return sum(member.size for member in archive)
    return len(gzip.decompress(path.read_bytes())) if path.suffix == ".gz" else path.stat().st_size


def _epub(path: Path, scale: int) -> int:
    path.mkdir()
    paragraphs = gzip.decompress((DATA / "books/moby_dick.txt.gz").read_bytes()).decode().split("\r\n\r\n")
    chapters = ["".join(f"<p>{one}</p>" for one in paragraphs[at : at + 50]) for at in range(0, len(paragraphs), 50)]
    items = "".join(f'<item id="{number}" href="{number}.xhtml"/>' for number in range(len(chapters)))
    spine = "".join(f'<itemref idref="{number}"/>' for number in range(len(chapters)))
    for copy in range(2 * scale):
        with zipfile.ZipFile(path / f"{copy}.epub", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
            book.writestr("META-INF/container.xml", '<container><rootfile full-path="a.opf"/></container>')
            book.writestr("a.opf", f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>")
            for number, chapter in enumerate(chapters):
                book.writestr(f"{number}.xhtml", chapter)
    return 2 * scale * sum(len(chapter.encode()) for chapter in chapters)


def _jats(path: Path, scale: int) -> int:
    """Articles of web text, with a citation and an exponent in each paragraph, a table and 40 references."""
    path.mkdir()
    marks = ' (10<sup>6</sup> <italic>m</italic>) [<xref ref-type="bibr" rid="r1">1</xref>]'
    table = f"<table-wrap><table>{('<tr>' + '<td>12.5</td>' * 6 + '</tr>') * 20}</table></table-wrap>"
    references = "<ref><mixed-citation><surname>Lee</surname> <source>Tides</source></mixed-citation></ref>" * 40
    texts, size = web_text.documents(0), 0
    for number in range(200 * scale):
        sections = (
            "<sec><title>Part</title>"
            + "".join(f"<p>{escape(line)}{marks}</p>" for line in text.split("\n"))
            + "</sec>"
            for text in islice(texts, 8)
        )
        size += (path / f"{number}.nxml").write_bytes(
            f"<article><front><article-meta><title-group><article-title>{number}</article-title></title-group>"
            f"</article-meta></front><body>{''.join(sections)}{table}</body>"
            f"<back><ref-list>{references}</ref-list></back></article>".encode()
        )
    return size


def _reddit(path: Path, scale: int) -> int:
    """Threads of 19 comments, each a line of web text, among 50 short fields as in the real dumps."""
    lines = (line for text in web_text.documents(0) for line in text.split("\n"))
    usual = {"author": "someone", "score": 1, "created_utc": 1_600_000_000} | {
        f"other_field_{n}": None for n in range(50)
    }
    with path.open("wb") as file:
        for number, line in enumerate(islice(lines, 20_000 * scale)):
            thread = f"t3_{number - number % 20:x}"
            own = (
                {"body": line, "link_id": thread, "parent_id": thread}
                if number % 20
                else {"title": "A", "selftext": line}
            )
            file.write(orjson.dumps(usual | own | {"id": f"{number:x}"}) + b"\n")
        return file.tell()


def _in_data(*patterns: str) -> list[Path]:
    return [path.resolve() for pattern in patterns for path in sorted(DATA.glob(pattern))]


def _pdfs() -> list[Path]:
    return _in_data(*(f"pdf/{pattern}" for pattern in _TEXT_PDFS))


# Each writes an input of the given scale, and returns its bytes.
_INPUTS: dict[str, Callable[[Path, int], int]] = {
    "english.jsonl": _jsonl,
    "chinese.jsonl": partial(_jsonl, chinese=True),
    "english.jsonl.gz": partial(_jsonl, opener=partial(gzip.open, compresslevel=1)),
    "english.parquet": _columns,
    "english.arrow": _columns,
    "array.json": _array,
    "english.csv": _csv,
    "small-files.zip": _zip,
    "wiki.xml": _wiki,
    "posts.xml": _posts,
    "reddit.jsonl": _reddit,
    "jats": _jats,
    "code": partial(_copies, files=lambda: sorted(Path(json.__file__).parents[1].glob("*.py"))),
    "books": partial(_copies, files=partial(_in_data, "books/*")),
    "epub": _epub,
    "latex": partial(_copies, files=partial(_in_data, "arxiv/*")),
    "pdf": partial(_copies, files=_pdfs),
}


def _measure(path: Path) -> None:
    from corpusmill.core.engine import use_one_thread_per_process

    use_one_thread_per_process()
    from corpusmill.config.sources import Extract, Layout
    from corpusmill.core.shards import HashedFile
    from corpusmill.core.tables.records import RECORDS
    from corpusmill.pipeline.validation import checked
    from corpusmill.sources.fetching.listing import list_files
    from corpusmill.sources.pieces import Piece
    from corpusmill.sources.reading import gather, read_file, read_piece
    from corpusmill.sources.record import Reading

    folder, names, _ = list_files(path)
    files = [HashedFile(name, (folder / name).stat().st_size, name, folder / name) for name in names]
    reading = Reading(Layout(ocr=None, kind="reddit" if path.stem == "reddit" else None), Extract())
    next(record for record in read_file(files[0], None, reading) if record.text or len(files) > 1)
    checked(RECORDS, RECORDS.empty(), "Benchmark")
    started = sum(os.times()[:4])  # with the processes that read PDFs
    for frame in read_piece(Piece("benchmark", tuple(gather(files, reading))), reading):
        checked(RECORDS, frame, "Benchmark")
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(sum(os.times()[:4]) - started, peak / 1024)


def _in_fresh_process(*arguments: object) -> list[float]:
    """Inputs are written by another process too, since a child's peak memory starts from its parent's."""
    return [float(figure) for figure in run(sys.executable, "-m", __spec__.name, *arguments).output.split()]


def main(names: list[str]) -> None:
    print(f"{'input':18} {'MB':>7} {'MB/s':>7} {'peak MB':>8} | at ten times: {'MB/s':>7} {'peak MB':>8}")
    for name in names or _INPUTS:
        figures = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                [size] = _in_fresh_process("--write", Path(folder, name), scale)
                figures.append((size / 1e6, *_in_fresh_process("--measure", Path(folder, name))))
        (size, seconds, peak), (more, longer, higher) = figures
        print(
            f"{name:18} {size:7.1f} {size / seconds:7.1f} {peak:8.0f} | {'':13} {more / longer:7.1f} {higher:8.0f}",
            flush=True,
        )
        if name == "pdf":
            import pypdfium2

            pages = sum(len(pypdfium2.PdfDocument(path)) for path in _pdfs())
            print(f"  {pages} pages: {pages / seconds:.0f} pages/s")
            for mode in ("layout", "plain"):
                theirs = float(run(peer_python("pdf"), "-c", _PEER, mode, *_pdfs()).output.split()[-1])
                print(
                    f"  pymupdf4llm, {mode}: {pages / theirs:.1f} pages/s; we are {theirs / seconds:.0f} times as fast"
                )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", path, scale]:
            print(_INPUTS[Path(path).name](Path(path), int(scale)))
        case ["--measure", path]:
            _measure(Path(path))
        case names:
            main(names)
