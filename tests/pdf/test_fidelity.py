"""A PDF's text says what its pages show."""

import gzip
import json
import textwrap

import pypdfium2
import pytest

from corpusmill.sources.readers.pdf.characters import plain
from corpusmill.sources.readers.pdf.document import pdf_to_markdown
from corpusmill.sources.readers.pdf.fonts import legible
from corpusmill.sources.readers.pdf.line_ends import LineJoiner
from corpusmill.sources.readers.pdf.runs import Run
from tests.pdf.pages import lines, pdf, picture, rule, text
from tests.pdf.test_pdf import markdown, prose
from tests.sources.reader import outcomes, read, write

STORY = (
    "Every morning the ferryman checks his ropes, counts the tickets which remain, and writes down how high the water "
    "stands against the northern pier before any passenger arrives from the distant village beyond those marshes."
)


def scripted(*parts):
    """A part that starts with ^ or _ is raised or lowered."""
    rises = {"^": 4, "_": -2}
    shown = (
        f"/Helvetica 6.5 Tf {rises[part[0]]} Ts ({part[1:]}) Tj"
        if part[0] in rises
        else f"/Helvetica 10 Tf 0 Ts ({part}) Tj"
        for part in parts
    )
    return f"BT 50 600 Td {' '.join(shown)} ET"


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["It fell to 10", "^-12", " in 3 m", "^2", ", we found.", "^7"], "It fell to 10^-12 in 3 m^2, we found.[7]"),
        (["On the 2", "^nd", " day H", "_2", "O gave x", "_i", "."], "On the 2nd day H2O gave x_i."),
        (["^4", "See the log of 1901."], "[4] See the log of 1901."),
    ],
)
def test_superscripts_and_subscripts(tmp_path, parts, expected):
    assert markdown(tmp_path, [scripted(*parts)]) == expected


def joined(*texts, rights=None):
    runs = [
        Run(line.strip(), 0, right, 0, 10, has_space_after=line.endswith(" "))
        for line, right in zip(texts, rights or range(300, 0, -9), strict=False)
    ]
    return LineJoiner([runs]).join(runs)


def test_a_hyphen_at_the_end_of_a_line():
    ragged = joined("an x-", "ray of salt-", "marsh equip-", "ment, pre-", "and post-war, pages 12–", "15")
    assert ragged == "an x-ray of salt-marsh equipment, pre- and post-war, pages 12–15"
    assert joined("a ferry-", "man on a wind-", "driven boat", rights=[300] * 3) == "a ferryman on a wind-driven boat"


def test_chinese_is_read_on_a_machine_without_its_font(tmp_path, monkeypatch):
    monkeypatch.setattr(pypdfium2.PdfSysfontBase, "MapFont", lambda *_: None)
    words = "渡船每天早晨七点开航，傍晚六点收班。"
    alone = [f"BT /Song 12 Tf {50 + 13 * at} 700 Td <{ord(one):04X}> Tj ET" for at, one in enumerate(words)]
    assert markdown(tmp_path, alone) == words


def test_korean_breaks_inside_words_and_chinese_is_spaced_out():
    assert (
        joined("나룻배는 아침마다 강을 건", "너서 마을로 ", "갑니다.") == "나룻배는 아침마다 강을 건너서 마을로 갑니다."
    )
    assert (
        joined("나룻배는 아침마다", "강을 건너서 마을", "에서 쉽니다.")
        == "나룻배는 아침마다 강을 건너서 마을에서 쉽니다."
    )
    assert [plain("渡 船 每 天 开 2 次 。"), plain("第一章 渡船")] == ["渡船每天开 2 次。", "第一章 渡船"]


@pytest.mark.parametrize(("x", "step"), [(25, 1), (42, 1), (520, 5)])
def test_line_numbers_go(tmp_path, x, step):
    body = lines(60, 150, prose("ferry", 22), 90)
    numbers = [text(x, 150 + 12 * line, str(96 + line), 7) for line in range(step - 1, len(body), step)]
    assert markdown(tmp_path, [*body, *numbers]) == prose("ferry", 22)


def test_the_ranks_in_a_table_stay(tmp_path):
    names = [
        f"The ferry from the {side} bank of the river to the town" for side in ("north", "south", "east", "west", "far")
    ]
    page = [text(x, 200 + 14 * y, cell) for y, name in enumerate(names) for x, cell in [(50, str(y + 1)), (90, name)]]
    assert f"| 3 | {names[2]} |" in markdown(tmp_path, page)


def test_the_numbers_of_paragraphs_stay(tmp_path):
    page = [one for n in range(5) for one in [text(30, 200 + 36 * n, str(n + 11)), *lines(60, 200 + 36 * n, STORY, 90)]]
    assert "13 Every morning" in markdown(tmp_path, page).replace(" | ", " ")


def test_a_sideways_block_follows_the_page(tmp_path):
    block = [text(400 - 12 * row, 300, line, matrix="0 -1 1 0") for row, line in enumerate(textwrap.wrap(STORY, 70))]
    assert markdown(tmp_path, [*lines(50, 120, prose("fleet"), 90), *block]) == f"{prose('fleet')}\n\n{STORY}"


def test_rows_between_two_ruled_lines_stay_apart(tmp_path):
    rows = [
        ["Boat", "Day", "Left"],
        ["Wren", "Mon", "6:10"],
        ["", "Tue", "6:45"],
        ["Otter", "Mon", "7:00"],
        ["", "Tue", "7:30"],
    ]
    cells = [text(60 + 100 * x, 200 + 16 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell]
    found = markdown(tmp_path, [*cells, *(rule(50, y, 350, y) for y in (188, 204, 236, 268))])
    assert "| Wren | Mon | 6:10 |\n|  | Tue | 6:45 |" in found


@pytest.mark.parametrize(
    "nonsense",
    [
        "".join(chr(ord(one) + 1) if one.isalpha() else one for one in STORY),
        "".join(chr(33 + ord(one) % 15) if one.isalpha() else one for one in STORY) + ";<=>?@",
        "".join(chr(0x4E00 + 131 * place) for place in range(150)),
        ("Каждое утро паромщик проверяет канаты и считает билеты. " * 3).encode("cp1251").decode("latin-1"),
    ],
)
def test_a_font_that_decodes_to_nonsense_is_not_read(nonsense):
    assert legible([Run(nonsense, 0, 1, 0, 10)]) is None


def test_one_such_font_costs_only_its_own_text(tmp_path):
    shifted = "".join(chr(ord(one) + 1) if one.isalpha() else one for one in STORY)
    bad = [text(50, 400 + 12 * row, line, font="Helvetica-Bold") for row, line in enumerate(textwrap.wrap(shifted, 60))]
    records = read(write(tmp_path / "a.pdf", pdf([*lines(50, 120, prose("fleet", 12), 90), *bad])), ocr=None)
    assert records["text"].item() == prose("fleet", 12) and records["omitted"].item() > 0


def test_no_real_language_is_taken_for_nonsense(real_data):
    with gzip.open(real_data / "labelled/langid-udhr.jsonl.gz") as stream:
        texts = [" ".join(json.loads(line)["text"].split())[1000:1600] for line in stream]
    assert [text for text in texts if legible([Run(text, 0, 1, 0, 10)]) is None] == []


def test_pdfs_in_a_crawl(tmp_path):
    def fetch(number, body, media_type):
        block = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n\r\n".encode() + body
        head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://a.example/{number}\r\n"
        return f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"

    good = pdf(lines(50, 120, STORY, 90))
    bodies = [(good, "application/pdf"), (good, "text/html"), (good[:60], "application/pdf"), (pdf([picture()]), "")]
    path = write(tmp_path / "a.warc", b"".join(fetch(number, *body) for number, body in enumerate(bodies)))
    assert outcomes(path) == [STORY, STORY, "damaged_file", "no_text"]


def table(rows, xs):
    return [
        text(x, 100 + 14 * number, cell) for number, row in enumerate(rows) for x, cell in zip(xs, row, strict=False)
    ]


def cells(written):
    return [line[2:-2].split(" | ") for line in written.splitlines() if line.startswith("|") and "---" not in line]


@pytest.mark.parametrize("gap", [0.6, 4])
def test_ruled_lines_part_figures_that_nearly_touch(tmp_path, gap):
    rows = [["Year", "In", "Out"], ["2023", "1234", "5678"], ["2024", "4321", "8765"]]
    xs = [50 + (22.24 + gap) * column for column in range(4)]  # four digits are 22.24 points wide
    down = [rule(x - gap / 2, 89, x - gap / 2, 131) for x in xs]
    across = [rule(xs[0] - gap / 2, y, xs[-1] - gap / 2, y) for y in (89, 103, 117, 131)]
    assert cells(markdown(tmp_path, [*table(rows, xs), *down, *across])) == rows


def test_a_table_with_one_line_down_keeps_all_its_columns(tmp_path):
    rows = [["Model", "Dev", "Test", "All"], *([f"Net{n}", f"6{n}.1", f"7{n}.2", f"8{n}.3"] for n in range(4))]
    ruled = [rule(190, 89, 190, 159), *(rule(45, y, 240, y) for y in (89, 103, 131, 159))]
    assert cells(markdown(tmp_path, [*table(rows, [50, 100, 150, 200]), *ruled])) == rows


def test_wide_figures_go_to_their_columns_or_take_their_row_with_them():
    rows = [["Port", "In", "Out"], ["Hull", "12", "34"], ["Leith", "56", "78"], ["Cork", "90", "11"]]
    wide, unclear, last = ["Dover", "123,456", "654,321"], ["Bergen", "123 456", "654 321"], ["Oslo", "13", "14"]
    page = table([*rows, wide, unclear, last], [50, 120, 160])
    page += [
        text(50, 198, "Riga"),
        text(128, 198, "100 000"),
        *(text(x, 212, cell) for x, cell in zip([50, 120, 160], last, strict=True)),
    ]
    document = pdf_to_markdown(pypdfium2.PdfDocument(pdf(page)), None)
    assert (cells(document.text), document.omitted) == ([*rows, wide, last, last], 2)


def test_digits_set_apart_by_letter_spacing_are_not_one_number(tmp_path):
    shown = "BT /Helvetica 10 Tf 50 600 Td (Doors ) Tj 5 Tc (23) Tj 0 Tc ( close in ) Tj 1 Tc (2031) Tj ET"
    assert markdown(tmp_path, [shown]) == "Doors 2 3 close in 2031"


def test_slanted_headings_stay_over_their_columns(tmp_path):
    names, xs = ["Procedure", "Completion", "Knowledge"], [120, 150, 180]
    slanted = [text(x, 86, name, matrix="0.707 0.707 -0.707 0.707") for x, name in zip(xs, names, strict=True)]
    rows = [[f"Task {n}", f"0.{n}1", f"0.{n}2", f"0.{n}3"] for n in range(3)]
    assert cells(markdown(tmp_path, [text(50, 86, "Name"), *slanted, *table(rows, [50, *xs])])) == [
        ["Name", *names],
        *rows,
    ]


def test_an_italic_f_keeps_the_space_after_it(real_data):
    paper = pdf_to_markdown(pypdfium2.PdfDocument(real_data / "pdf/olmocr/math_2503_04086.pdf"), None)
    assert "Characterization of finite" in paper.text
