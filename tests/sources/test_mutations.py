"""However a file is garbled, its reader gives records or a message."""

import os
import random
from contextlib import suppress

import pytest

from corpusmill.core.errors import BuildError
from tests.pdf.pages import lines, pdf, rule
from tests.pdf.test_pdf import MINERU, TEI, prose
from tests.sources.reader import as_bytes, read, tar, write, zipped
from tests.sources.test_docx import BODIES, docx
from tests.sources.test_markup import EPUB, LATEX, paper
from tests.sources.test_records import SAVED
from tests.sources.test_text_and_code import WRAPPED
from tests.sources.test_unpacking import MEMBERS
from tests.sources.test_wikis import HEAD, WIKITEXT, page

ROUNDS = int(os.environ.get("CORPUSMILL_MUTATIONS", "25"))
SAMPLES = {
    name: SAVED[name]
    for name in ("clean.jsonl", "indented.json", "a.jsonl.zst", "title.csv", "a.parquet", "file.arrow", "stream.arrow")
} | {
    "a.txt": WRAPPED,
    "a.tar": tar(MEMBERS)[:4096],
    "a.zip": zipped(MEMBERS),
    "a.epub": zipped(EPUB),
    "a.docx": docx("".join(BODIES)),
    "wiki.xml": HEAD + "".join(page(number, source) for number, source in enumerate(WIKITEXT)),
    "Posts.xml": '<posts><row Id="1" PostTypeId="1" Score="2" Body="&lt;p&gt;a" /><row Id="2" PostTypeId="2" '
    'ParentId="1" Body="b" />',
    "a.tex": paper("\n\n".join(LATEX)),
    "a.tei.xml": TEI,
    "a.md": MINERU,
    "a.pdf": pdf(
        [*lines(50, 99, prose("a"), 40), *lines(300, 99, prose("b"), 40), rule(9, 80, 500, 80), rule(290, 80, 290, 400)]
    ),
}


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at, source, length = (
            rng.randrange(len(content) + 1),
            rng.randrange(len(content) + 1),
            rng.randint(1, 24),
        )
        copied = content[source : source + length]
        start, end, new = rng.choice(
            [
                (at, at + 1, rng.randbytes(1)),
                (at, at + length, b""),
                (at, at, copied),
                (at, at + len(copied), copied),
            ]
        )
        content[start:end] = new
    return bytes(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_garbled_file_is_accounted_for(tmp_path, name):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        path = write(tmp_path / name, mutated(as_bytes(SAMPLES[name]), rng))
        with suppress(BuildError):
            records = read(path, ocr=None, kind="converted" if name == "a.md" else None)
            assert ((records["text"] == "") == records["error"].is_not_null()).all() and records["position"].min() >= 0
