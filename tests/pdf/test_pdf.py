import json
import os
import shlex
import sys
from itertools import chain, zip_longest

import psutil
import pypdfium2
import pytest

from benchmarks.pdf_checks import built_in, results
from corpusmill.config.sources import Source
from corpusmill.core.child import CrashError
from corpusmill.core.errors import BuildError
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pinning import pin_source
from corpusmill.sources.profiles import is_converted
from corpusmill.sources.programs import Tesseract, find_tesseract
from corpusmill.sources.readers.pdf.sandbox import one_child, run_apart
from tests.pdf.pages import lines, pdf, picture, rule, text
from tests.sources.reader import outcomes, pinned, read, write


def prose(topic, sentences=4):
    return " ".join(f"The {topic} was measured on day {day} and then again a little later." for day in range(sentences))


def markdown(tmp_path, *pages, **options):
    [found] = outcomes(write(tmp_path / "a.pdf", pdf(*pages, **options)), ocr=None)
    return found


def test_columns_are_read_in_turn_even_when_drawn_across(tmp_path):
    left, right = lines(50, 150, prose("river"), 48), lines(310, 150, prose("ferry"), 48)
    drawn = filter(None, chain.from_iterable(zip_longest(left, right)))
    page = [text(150, 100, "A Study of the River and its Ferry", 18), *drawn]
    assert markdown(tmp_path, page) == f"# A Study of the River and its Ferry\n\n{prose('river')}\n\n{prose('ferry')}"


def test_running_headers_go_and_a_paragraph_goes_on_over_the_page(tmp_path):
    bodies = [
        [
            text(50, 100, "2.1 Method", font="Helvetica-Bold"),
            text(50, 125, "The well-known gauge on the bank gave each measure-"),
        ],
        [text(50, 100, "ment that we needed, and it did so in the well-"), text(50, 112, "known way.")],
        lines(50, 100, prose("tide"), 90),
    ]
    pages = [
        [
            text(50, 40, f"Journal of Ferries, page {number}"),
            *body,
            text(290, 800, str(number)),
            text(20, 500, "a stamp", matrix="0 1 -1 0"),
        ]
        for number, body in enumerate(bodies, 7)
    ]
    assert markdown(tmp_path, *pages).split("\n\n") == [
        "### 2.1 Method",
        "The well-known gauge on the bank gave each measurement that we needed, and it did so in the well-known way.",
        prose("tide"),
    ]


ROWS = [["Boat", "Length", "Crew"], ["Heron", "12.5", "3"], ["Old Otter", "", "11"], ["Wren", "4.0", "1"]]
TABLE = "| Boat | Length | Crew |\n| --- | --- | --- |\n| Heron | 12.5 | 3 |\n| Old Otter |  | 11 |\n| Wren | 4.0 | 1 |"


@pytest.mark.parametrize("spacing", [12, 18])
def test_the_rows_of_a_long_table_are_not_taken_for_running_headers(tmp_path, spacing):
    heights = range(60, 800, spacing)
    pages = [[text(x, y, f"{page}{y}.{x}") for y in heights for x in (60, 200, 340)] for page in (1, 2, 3)]
    found = markdown(tmp_path, *([text(60, 25, "Tide tables"), *page] for page in pages))
    assert "Tide" not in found and found.count(".340") == 3 * len(heights)


def test_a_numbered_heading_at_the_top_of_several_pages_is_no_running_header(tmp_path):
    pages = [
        [text(60, 30, f"Notes of 2024, p. {page}"), text(60, 70, f"Theorem {number}"), *lines(60, 90, prose(topic), 80)]
        for page, (number, topic) in enumerate({2: "sum", 7: "root", 9: "limit"}.items(), 1)
    ]
    found = markdown(tmp_path, *pages)
    assert found.count("Theorem") == 3 and "Notes" not in found


def test_a_table_without_lines(tmp_path):
    cells = [text(60 + 100 * x, 200 + 14 * y, cell) for y, row in enumerate(ROWS) for x, cell in enumerate(row) if cell]
    assert markdown(tmp_path, [*lines(50, 120, prose("fleet"), 90), *cells]) == f"{prose('fleet')}\n\n{TABLE}"


def test_a_boxed_table_with_cells_of_several_lines(tmp_path):
    box = [*(rule(50, y, 350, y) for y in range(185, 306, 30)), *(rule(x, 185, x, 305) for x in range(50, 351, 100))]
    cells = [
        text(60 + 100 * x, 197 + 30 * y + 12 * line, word)
        for y, row in enumerate(ROWS)
        for x, cell in enumerate(row)
        for line, word in enumerate(cell.split())
    ]
    assert markdown(tmp_path, [*box, *cells]) == TABLE


def test_a_page_on_its_side_and_a_list(tmp_path):
    items = ["Bring these:", r"\267 a rope", r"\267 an oar"]
    page = [text(200 + 12 * number, 700, item, matrix="0 1 -1 0") for number, item in enumerate(items)]
    assert markdown(tmp_path, page, extra="/Rotate 90") == "Bring these:\n\n- a rope\n\n- an oar"


def test_a_listing_keeps_its_lines_and_indentation(tmp_path):
    listing = [text(50, 200, "if tide:", font="Courier"), text(74, 212, "sail()", font="Courier")]
    found = markdown(tmp_path, [*lines(50, 120, prose("fleet"), 90), *listing])
    assert found == f"{prose('fleet')}\n\n```\nif tide:\n    sail()\n```"


def test_a_broken_or_encrypted_file_costs_only_itself(tmp_path):
    good = pdf([text(50, 200, "Sound.")])
    lock = f"/Encrypt <</Filter/Standard/V 1/R 2/P -4/O <{'1' * 64}>/U <{'2' * 64}>>>/Root".encode()
    for name, content in {"a.pdf": good[:60], "b.pdf": good.replace(b"/Root", lock), "c.pdf": good}.items():
        write(tmp_path / name, content)
    assert outcomes(tmp_path) == ["damaged_file", "encrypted", "Sound."]


def test_scanned_pages_are_counted_where_tesseract_is_missing_and_installing_it_changes_the_plan(tmp_path, monkeypatch):
    path = write(tmp_path / "a.pdf", pdf([text(50, 200, "Typed.")], [picture()], []))
    monkeypatch.setattr("corpusmill.sources.readers.pdf.reader.find_tesseract", lambda: None)
    records = read(path)
    assert records.select("position", "error").rows() == [(0, None), (2, "scanned_page")]
    assert json.loads(records["metadata"][0])["unread_pages"] == 1
    with pytest.raises(BuildError, match="apt install tesseract-ocr-chi-tra"):
        read(path, ocr="chi_tra")
    summaries = []
    for found in (None, Tesseract("5", ("eng",))):
        monkeypatch.setattr("corpusmill.sources.programs.find_tesseract", lambda found=found: found)
        summaries.append(pin_source(Workspace(tmp_path, tmp_path), "a", Source(path="a.pdf")).summary)
    assert summaries[0] != summaries[1]


@pytest.mark.heavy
@pytest.mark.skipif(not find_tesseract(), reason="Tesseract is not installed")
def test_a_scan_is_read_by_tesseract(tmp_path):
    pixels = pypdfium2.PdfDocument(pdf(lines(50, 200, prose("harbour", 1), 40)))[0].render(3, grayscale=True).to_numpy()
    path = write(tmp_path / "a.pdf", pdf([picture(pixels.shape[1], pixels.shape[0], pixels.tobytes())]))
    [found] = outcomes(path, ocr="eng")
    assert found.startswith("The harbour was measured on day") and found.endswith("and then again a little later.")


def test_real_pages(real_data):
    found = results(real_data / "pdf/olmocr", built_in)
    assert sum(passed for _, passed in found) >= 0.85 * len(found) > 40
    assert "| 非流动性资产处置损益" in read(real_data / "pdf/rapiddoc/zh-quarterly-report.pdf")["text"].item()


# Made after the converters' documented output.
TEI = """<?xml version="1.0" encoding="UTF-8"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc><titleStmt><title level="a" type="main">Tides</title>
</titleStmt><sourceDesc><biblStruct><analytic><author><email>a@b.example</email></author></analytic></biblStruct>
</sourceDesc></fileDesc><profileDesc><abstract><div><p><s>One.</s><s>Two.</s></p></div></abstract></profileDesc>
</teiHeader><text><body><div><head n="1.2">Model</head><p>As in <ref type="bibr" target="#b0">[1]</ref>:</p>
<formula xml:id="formula_0">h = a sin t<label>(1)</label></formula></div><figure type="table"><head>Table 1 :</head>
<label>1</label><figDesc>Heights.</figDesc><table><row><cell cols="2">Day</cell></row><row><cell>1</cell><cell>2</cell>
</row></table></figure></body><back><listOrg type="funding"><org><idno>16SV</idno></org></listOrg>
<div type="references"><listBibl><biblStruct>Cited</biblStruct></listBibl></div>
</back></text></TEI>"""
FROM_TEI = (
    "# Tides\n\n## Abstract\n\nOne. Two.\n\n### 1.2 Model\n\nAs in [1]:\n\n$$h = a sin t \\tag{1}$$\n\n"
    "Table 1 : Heights.\n\n| Day |  |\n| --- | --- |\n| 1 | 2 |"
)
MARKER = (
    '# <span id="page-0-0"></span>Tides\n\n![](_page_0_Figure_1.jpeg)\n\nSee [\\[1\\]](#page-9-0).\n\n$$h = a \\sin t$$'
)
MINERU = (
    "# Tides\n\n![](images/a1.jpg)\n\n<table><tr><td>Day</td><td>Height</td></tr><tr><td>1</td><td>2</td></tr></table>"
)


def test_the_output_of_grobid_marker_and_mineru(tmp_path):
    assert outcomes(write(tmp_path / "a.grobid.tei.xml", TEI)) == [FROM_TEI]
    for name, content in {
        "a/a.md": MARKER,
        "a/a_meta.json": "{}",
        "b/auto/b.md": MINERU,
        "b/auto/b_layout.pdf": "",
    }.items():
        write(tmp_path / "out" / name, content)
    assert is_converted(pinned(tmp_path / "out"))
    write(tmp_path / "new/a/markdown.md", MINERU), write(tmp_path / "new/a/middle_json.json", "{}")
    assert is_converted(pinned(tmp_path / "new"))
    assert outcomes(tmp_path / "out", kind="converted") == [
        "# Tides\n\nSee [1].\n\n$$h = a \\sin t$$",
        "converter_by_product",
        "# Tides\n\n| Day | Height |\n| --- | --- |\n| 1 | 2 |",
        "converter_by_product",
    ]


def test_a_named_converter_runs_on_each_sound_file_and_sees_no_file_name(tmp_path):
    write(tmp_path / "in/$(touch x); --help.pdf", pdf([text(50, 200, "Typed.")])), write(tmp_path / "in/b.pdf", "%PDF-")
    python, tei = shlex.quote(sys.executable), shlex.quote(str(write(tmp_path / "a.xml", TEI)))
    writes = "import sys, pathlib as p; p.Path(sys.argv[2], 'a.md').write_text(p.Path(sys.argv[1]).name)"
    assert outcomes(tmp_path / "in", pdf_converter=f'{python} -c "{writes}" {{input}} {{output}}') == [
        "document.pdf",
        "damaged_file",
    ]
    prints = "import sys; print(open(sys.argv[1]).read())"
    assert outcomes(tmp_path / "in", pdf_converter=f'{python} -c "{prints}" {tei} {{input}}')[0] == FROM_TEI
    with pytest.raises(BuildError, match=r"(?s)failed on .*no model"):
        read(tmp_path / "in", pdf_converter=f"""{python} -c "exit('no model')" {{input}}""")


_SPOILT = []


def _spoil():
    _SPOILT.append(True)
    return os.getpid()


def _crash_if_spoilt():
    return os.abort() if _SPOILT else os.getpid()


def test_one_process_reads_many_files_and_a_crash_is_blamed_on_the_right_one():
    with one_child():
        first = run_apart("a.pdf", _spoil)
        assert run_apart("b.pdf", os.getpid) == first != os.getpid()
        assert run_apart("c.pdf", _crash_if_spoilt) != first
        with pytest.raises(CrashError):
            run_apart("d.pdf", os.abort)
        last = run_apart("e.pdf", os.getpid)
    assert not psutil.pid_exists(last)


def test_an_upgrade_of_the_converter_is_noticed(tmp_path):
    """As pip leaves it: a script that stays the same, and a package of another version."""
    write(tmp_path / "env/bin/convert", "#!/bin/sh\n").chmod(0o755)
    package = tmp_path / "env/lib/python3.12/site-packages/tool.dist-info"
    write(package / "entry_points.txt", "[console_scripts]\nconvert = tool:main\n")
    write(tmp_path / "a.pdf", pdf([]))
    source, seen = Source(path="a.pdf", pdf_converter="env/bin/convert --with own.py {input}"), []
    for version, script in [(1, "a"), (1, "a"), (2, "a"), (2, "b")]:
        write(package / "METADATA", f"Name: tool\nVersion: {version}\n"), write(tmp_path / "own.py", script)
        seen.append(pin_source(Workspace(tmp_path, tmp_path), "a", source).programs)
    assert seen[0] == seen[1] and len(set(seen)) == 3
