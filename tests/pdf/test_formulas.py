"""Displayed formulas, diagrams and wrapped URLs in PDFs."""

import pypdfium2
import pytest

from corpusmill.sources.readers.pdf.characters import plain, signs_of
from corpusmill.sources.readers.pdf.document import pdf_to_markdown
from corpusmill.sources.readers.pdf.line_ends import LineJoiner
from corpusmill.sources.readers.pdf.runs import Run
from tests.pdf.pages import pdf, rule, text

BEFORE = "The ferryman works out the speed of the river every morning with a fixed rule."
AFTER = "He then writes the result down in the log that hangs beside the northern pier."
ARROWS = [rule(150, 215, 260, 265), rule(260, 265, 340, 220)]


def between_prose(*drawn):
    found = pdf_to_markdown(pypdfium2.PdfDocument(pdf([text(50, 190, BEFORE), *drawn, text(50, 300, AFTER)])), None)
    assert found.text.startswith(BEFORE) and found.text.endswith(AFTER)
    return found.text[len(BEFORE) : -len(AFTER)].strip(), found.omitted


def cells(rows, xs, top=228):
    return [text(x, top + 12 * n, cell) for n, row in enumerate(rows) for x, cell in zip(xs, row, strict=True) if cell]


@pytest.mark.parametrize(
    "drawn",
    [
        [text(200, 240, "v ="), text(218, 233, "a + b"), text(224, 247, "2t")],
        [text(190, 240, "A ="), *cells(["123", "456", "789"], [220, 245, 270])],
        [*ARROWS, text(140, 215, "Pier"), text(255, 272, "Buoy"), text(335, 222, "Village"), text(205, 238, "2 km")],
    ],
    ids=["fraction with no bar", "matrix", "diagram"],
)
def test_what_cannot_be_written_in_a_line_is_left_out_and_counted(drawn):
    assert between_prose(*drawn) == ("", 1)


@pytest.mark.parametrize(
    ("drawn", "written"),
    [
        (
            [text(200, 240, "v ="), text(218, 233, "a + b"), rule(217, 237, 242, 237), text(225, 247, "2t")],
            "v = (a + b)/(2t)",
        ),
        (
            [
                text(50, 240, "Add 2"),
                text(78, 236, "1", 7),
                rule(77.5, 237.5, 82.5, 237.5),
                text(78, 243.5, "3", 7),
                text(86, 240, "cups of salt."),
            ],
            "Add 2 1/3 cups of salt.",
        ),
        ([text(200, 228, "Tides"), rule(200, 230, 224, 230), text(203, 240, "high")], "Tides high"),
        ([text(200, 240, "a"), text(213, 240, "+ b"), text(205.6, 236, "2", 7)], "a^2 + b"),
    ],
    ids=["fraction", "mixed number", "underline", "late exponent"],
)
def test_fractions_and_exponents_are_written_in_their_line(drawn, written):
    kept, omitted = between_prose(*drawn)
    assert (" ".join(kept.split()), omitted) == (written, 0)


def test_roots_and_the_signs_of_tex(real_data):
    paper = pdf_to_markdown(pypdfium2.PdfDocument(real_data / "pdf/rapiddoc/two-column-paper.pdf"), None).text
    assert "(QK⊤)/(√d_K), A = " in paper
    assert [plain(signs_of(b"CMSY10")(codes)) for codes in ("h", "k", "62", "00")] == ["⟨", "‖", "∉", "″"]


def test_a_lost_formula_takes_the_sentence_around_it():
    stacked = [text(200, 240, "v ="), text(218, 233, "a + b"), text(224, 247, "2t")]
    page = [text(50, 190, "It is early. The speed is"), *stacked, text(50, 290, "where t is the time. It is late.")]
    assert pdf_to_markdown(pypdfium2.PdfDocument(pdf(page)), None).text == "It is early.\n\nIt is late."


@pytest.mark.parametrize("shapes", [ARROWS, ["150 580 30 45 re f"]], ids=["lines", "bar"])
def test_all_that_stands_over_the_caption_of_a_figure_is_part_of_it(shapes):
    caption = "Figure 1: The height of the tide."
    numbers = cells([["11", "12", "13"], ["21", "22", "23"], ["31", "32", "33"]], [170, 220, 270])
    assert between_prose(*shapes, *numbers, text(200, 275, "Hour"), text(150, 289, caption)) == (caption, 1)


def test_prose_after_a_listing_stays_in_its_place():
    code = [
        text(50, 220, "> speed(river, at = 6, in_knots = TRUE)", font="Courier"),
        text(50, 232, "[1]", font="Courier"),
    ]
    kept, _ = between_prose(*code, text(86, 232, "3.5", font="Courier"), text(50, 250, "which is slow."))
    assert kept == "```\n> speed(river, at = 6, in_knots = TRUE)\n[1]   3.5\n```\n\nwhich is slow."


def test_equations_of_one_line_stay():
    kept, omitted = between_prose(text(200, 228, "v = s / t"), text(200, 240, "= 12 / 4"), text(200, 252, "= 3"))
    assert (kept.split(), omitted) == (["v", "=", "s", "/", "t", "=", "12", "/", "4", "=", "3"], 0)


@pytest.mark.parametrize("shapes", [[], ARROWS])
def test_a_table_with_an_equation_for_a_label_stays(shapes):
    rows = [["", "11", "12"], ["n = 5", "21", "22"], ["", "31", "32"]]
    kept, omitted = between_prose(*shapes, *cells(rows, [170, 220, 270]))
    assert "| n = 5 | 21 | 22 |" in kept and omitted == 0


@pytest.mark.parametrize(
    ("first", "second", "space"),
    [
        ("at https://example.", "com/ferry/log today", ""),
        ("at http://", "example.org today", ""),
        ("at www.example.org/2004/", "1084.html today", ""),
        ("at https://example.org/ferry-", "man today", ""),
        ("at https://example.org/", "and in the log", " "),
        ("at https://example.org/", "and/or the log", " "),
        ("at https://example.org.", "Ferries/boats run daily", " "),
        ("at https://example.org/", "https://example.com/a", " "),
        ("at https://example.org/", "12/03/2020.", " "),
    ],
)
def test_a_url_that_wraps(first, second, space):
    runs = [Run(line, 0, 300, 0, 10) for line in (first, second)]
    assert LineJoiner([runs]).join(runs) == first + space + second


def test_a_hanging_quotation_mark_does_not_join_two_columns():
    left, right = "the ferryman checks his ropes every day and", "passengers arrive from the distant village so"
    drawn = [text(x, 200 + 12 * n, words) for n in range(8) for x, words in ((70, left), (306, right))]
    drawn += [text(70, 296, "then he rests."), text(302, 296, '"early" is a relative term here.')]
    assert "and then he rests." in pdf_to_markdown(pypdfium2.PdfDocument(pdf(drawn)), None).text
