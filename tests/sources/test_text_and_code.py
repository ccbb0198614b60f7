import gzip
import json
import textwrap

import pytest

from corpusmill.config.sources import Source
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pinning import list_source
from corpusmill.sources.profiles import is_source_tree
from tests.sources.reader import outcomes, pinned, read, tar, write

SENTENCE = "The ferryman counted the well-worn planks of the landing while his sister waited by the rail, number {}."
PARAGRAPHS = [" ".join(SENTENCE.format(number**power) for power in range(6)) for number in range(5)]
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 70) for paragraph in PARAGRAPHS)
VERSE = "    The river runs,\n    the ferry waits,\n    and no one comes."
MIT = "Copyright\n\nPermission is hereby granted, free of charge, to any person obtaining a copy\nof this software"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_text_in_any_unicode_encoding_and_line_ending(tmp_path, encoding):
    assert outcomes(write(tmp_path / "a.txt", "One é\r\n\r\n二".encode(encoding))) == ["One é\n\n二"]


def test_text_that_is_not_text(tmp_path):
    for name, content in {"a.txt": "é".encode("latin-1"), "b.txt": b"\x7fELF\x02\0", "c.txt": " \n"}.items():
        write(tmp_path / name, content)
    assert outcomes(tmp_path) == ["invalid_encoding", "binary", "no_text"]


def test_a_separator_cuts_a_file_into_documents(tmp_path):
    path = write(tmp_path / "a.txt", b"one\r\nmore\r\n\r\n\r\nt\xffo\r\n\r\nthree")
    records = read(path, separator="\n\n")
    assert records.select("position", "text").rows() == [(1, "one\nmore"), (5, ""), (7, "three")]


def test_a_gutenberg_book_loses_its_frame_and_wrapping_but_not_its_verse(tmp_path):
    book = (
        "Title: The Ferry\n\n*** START OF THE PROJECT GUTENBERG EBOOK THE FERRY ***\n\nProduced by volunteers\n\n"
        f"[Illustration]\n\n{WRAPPED}\n\n{VERSE}\n\n*** END OF THE PROJECT GUTENBERG EBOOK THE FERRY ***\nThe licence."
    )
    records = read(write(tmp_path / "a.txt", book.replace("\n", "\r\n")))
    assert records.select("title", "text").row(0) == ("The Ferry", "\n\n".join([*PARAGRAPHS, VERSE]))


def test_chinese_is_unwrapped_without_spaces_even_when_double_spaced(tmp_path):
    paragraph = "渡船的老人每天清早都到河边去看水势，然后才把船慢慢地撑到对岸去，" * 6 + "就是这样。"
    lines = textwrap.wrap(paragraph, 36)
    text = "\n\n\n".join(["\n\n".join(lines)] * 4)
    assert outcomes(write(tmp_path / "a.txt", text)) == ["\n\n".join([paragraph] * 4)]


def test_lines_that_were_not_wrapped_stay(tmp_path):
    sentences = "\n".join(
        f"Sentence number {number} of this list is about as long as all the others." for number in range(30)
    )
    assert outcomes(write(tmp_path / "a.txt", sentences)) == [sentences]
    assert outcomes(write(tmp_path / "a.md", WRAPPED)) == [WRAPPED]
    assert outcomes(write(tmp_path / "b.txt", WRAPPED), unwrap=False) == [WRAPPED]


def test_real_books(real_data):
    alice, luxun, moby = read(real_data / "books")["text"]
    assert "Gutenberg" not in alice + moby
    assert "sitting by her sister on the bank, and of having nothing to do" in alice
    assert "還牽著己逝的寂寞的時光" in luxun
    assert len(moby) > 0.95 * len(gzip.decompress((real_data / "books/moby_dick.txt.gz").read_bytes()).decode())


TREE = {
    "LICENSE": MIT,
    "main.py": "print(1)\n",
    "package.json": '{"name": "x"}\n',
    "lib/COPYING": "GNU GENERAL PUBLIC LICENSE\n Version 2, June 1991 ... GNU Lesser General Public License version 3",
    "lib/deep/a.c": "int a;\n",
    "lib/b.rs": "// SPDX-License-Identifier: Apache-2.0\nfn b() {}\n",
    "node_modules/left/index.js": "x",
    "app.min.js": "x",
    "blob.c": b"\x7fELF\x02\0",
}


@pytest.mark.parametrize("packed", [False, True])
def test_a_source_tree_has_languages_and_licences_and_no_vendored_or_binary_files(tmp_path, packed):
    for name, content in ({"x.tar.gz": tar(TREE, "gz")} if packed else TREE).items():
        write(tmp_path / name, content)
    assert is_source_tree(pinned(tmp_path))
    found = {
        file.removeprefix("x.tar.gz/"): error or (json.loads(metadata)["programming_language"], licence)
        for file, error, metadata, licence in read(tmp_path, kind="code")["file", "error", "metadata", "licence"].rows()
    }
    assert found == {
        "main.py": ("Python", "MIT"),
        "package.json": ("JSON", "MIT"),
        "lib/deep/a.c": ("C", "GPL-2.0-only"),
        "lib/b.rs": ("Rust", "Apache-2.0"),
        "node_modules/left/index.js": "vendored",
        "app.min.js": "vendored",
        "blob.c": "binary",
        "LICENSE": "unknown_format",
        "lib/COPYING": "unknown_format",
    }


def test_a_program_that_is_named_for_licences_is_no_licence_file(tmp_path):
    write(tmp_path / "LICENSE", TREE["LICENSE"])
    for name in ("license_check.py", "src/License.java", "src/Main.java"):
        write(tmp_path / name, "pass")
    assert read(tmp_path, kind="code")["licence"].to_list() == ["MIT"] * 4


def test_a_data_set_with_a_script_is_no_source_tree(tmp_path):
    write(tmp_path / "load.py", "print(1)"), write(tmp_path / "train.jsonl", '{"text": "One"}')
    assert not is_source_tree(pinned(tmp_path))


def test_a_repository_gives_neither_ignored_files_nor_what_its_links_point_to(tmp_path):
    files = {".gitignore": "build/\n*.yml\n", "a/.gitignore": "!ci.yml\n", "a/ci.yml": "", "secrets.yml": ""}
    for name, content in (
        files | {"a/build/x.py": "", "main.py": "", "tests/t.py": "", "../private/key.py": ""}
    ).items():
        write(tmp_path / "repo" / name, content)
    (tmp_path / "repo/link.py").symlink_to(tmp_path / "private/key.py")
    (tmp_path / "repo/linked").symlink_to(tmp_path / "private")
    source = Source(path="repo", kind="code", exclude=["tests"])
    found = list_source(Workspace(tmp_path, tmp_path), source)
    assert (found.names, found.unread) == (["a/ci.yml", "main.py"], {"link.py": "link", "linked": "link"})


def test_every_book_of_a_joined_file_stays(tmp_path):
    frame = "*** START OF THE PROJECT GUTENBERG EBOOK ***\n\n{}\n\n*** END OF THE PROJECT GUTENBERG EBOOK ***\nTerms\n"
    assert outcomes(write(tmp_path / "a.txt", frame.format("One.") + frame.format("Two."))) == ["One.\n\nTwo."]
