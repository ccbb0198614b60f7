import pytest

from tests.sources.reader import outcomes, read, write, zipped

SPACES = 'xmlns:w="w" xmlns:m="m" xmlns:mc="mc"'
# The ids are those of a Chinese Word.
STYLES = """<w:style w:styleId="2"><w:name w:val="heading 2"/></w:style>
<w:style w:styleId="own"><w:name w:val="章"/><w:basedOn w:val="2"/><w:pPr><w:outlineLvl w:val="0"/></w:pPr></w:style>
<w:style w:styleId="10"><w:name w:val="toc 1"/></w:style>
<w:style w:styleId="a"><w:basedOn w:val="a"/><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>
<w:style w:styleId="c"><w:name w:val="Source Code"/></w:style>"""
NUMBERING = """<w:abstractNum w:abstractNumId="7"><w:lvl w:ilvl="0"><w:numFmt w:val="decimal"/></w:lvl>
<w:lvl w:ilvl="1"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>
<w:abstractNum w:abstractNumId="8">
<w:lvl w:ilvl="0"><w:start w:val="10"/><w:numFmt w:val="chineseCounting"/><w:lvlText w:val="第%1条"/></w:lvl>
<w:lvl w:ilvl="1"><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="(%2)"/></w:lvl></w:abstractNum>
<w:num w:numId="2"><w:abstractNumId w:val="8"/></w:num>
<w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>"""


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*runs, style="", properties=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{"".join(runs)}</w:p>'


def cell(text, span=1):
    return f'<w:tc><w:tcPr><w:gridSpan w:val="{span}"/></w:tcPr>{paragraph(run(text))}</w:tc>'


def docx(body):
    note = f'<w:footnote w:id="1">{paragraph(run(" Or not."), CITATION)}</w:footnote>'
    parts = {"document": f"<w:body>{body}</w:body>", "styles": STYLES, "numbering": NUMBERING, "footnotes": note}
    return zipped({f"word/{name}.xml": f"<w:{name} {SPACES}>{xml}</w:{name}>" for name, xml in parts.items()})


def clause(text, depth):
    return paragraph(run(text), properties=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="2"/></w:numPr>')


def math(name, properties="", **parts):
    inside = "".join(f"<m:{part}><m:t>{text}</m:t></m:{part}>" for part, texts in parts.items() for text in texts)
    return f"<m:{name}><m:{name}Pr>{properties}</m:{name}Pr>{inside}</m:{name}>"


UP, DOWN = (f'<w:vertAlign w:val="{place}script"/>' for place in ("super", "sub"))
CHOICE = math("f", '<m:type m:val="noBar"/>', num="n", den="k")
MATRIX = f"<m:m>{math('mr', e='12')}{math('mr', e='34')}</m:m>"
CITATION = '<w:r><w:footnoteReference w:id="1"/></w:r>'
BOX = f"<w:txbxContent>{paragraph(run('Boxed'))}</w:txbxContent>"
ROOT = "<m:rad><m:deg/><m:e><m:sSup><m:e><m:t>x</m:t></m:e><m:sup><m:t>3</m:t></m:sup></m:sSup></m:e></m:rad>"
SHIFT, FIELD = '<w:position w:val="{}"/>', "<w:r><w:instrText>{}</w:instrText></w:r>"
MERGED = '<w:tc><w:tcPr><w:vMerge w:val="{}"/></w:tcPr>{}</w:tc>'
BODIES = {
    paragraph(run("潮汐"), style="own") + paragraph(run("Ti"), run("des"), style="2"): "# 潮汐\n\n## Tides",
    paragraph(run("Tides 3"), style="10") + paragraph() + paragraph(run("Text")): "Text",
    paragraph(run("One"), style="a")
    + paragraph(run("Two"), style="a", properties='<w:numPr><w:ilvl w:val="1"/></w:numPr>'): "1. One\n\n   - Two",
    paragraph(f"<w:ins>{run('New')}</w:ins><w:moveFrom>{run('Old')}</w:moveFrom>", run("Hidden", "<w:vanish/>")): "New",
    paragraph(run("10"), run("3", '<w:vertAlign w:val="superscript"/>'), CITATION): "10^3 (Or not.)",
    paragraph(run("Beside"), f"<mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback>"): "Beside\n\nBoxed",
    paragraph(
        f"<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den>{ROOT}</m:den></m:f></m:oMath>"
    ): r"$\frac{1}{\sqrt{x^{3}}}$",
    f"<w:tbl><w:tr>{cell('Day', 2)}</w:tr><w:sdt><w:tr>{cell('1')}{cell('a|b')}</w:tr></w:sdt></w:tbl>": "| Day |  |\n"
    "| --- | --- |\n| 1 | a\\|b |",
    f'<w:tbl><w:tr>{cell("A")}{cell("B")}{cell("C")}</w:tr><w:tr><w:trPr><w:gridBefore w:val="2"/></w:trPr>{cell("7")}'
    "</w:tr></w:tbl>": "| A | B | C |\n| --- | --- | --- |\n|  |  | 7 |",
    paragraph(
        run("a \uf0b3 ", '<w:rFonts w:ascii="Symbol"/>'),
        run("4"),
        '<w:r><w:sym w:font="Wingdings" w:char="F0E0"/></w:r>',
    ): "α ≥ 4→",
    paragraph(
        run("2"), run("1", UP), run("0", UP), run(" x"), run("1", DOWN), run("9", "<w:strike/>")
    ): "2^10 x_1~~9~~",
    paragraph(f"<m:oMath><m:d><m:e>{CHOICE}</m:e></m:d>{math('acc', e='x')}{math('d', e='12')}{MATRIX}</m:oMath>"): (
        r"$\binom{n}{k}\hat{x}(1|2)\begin{matrix}1 & 2 \\ 3 & 4\end{matrix}$"
    ),
    "".join(
        map(clause, "甲乙丙丁戊", [0, 1, 1, 0, 1])
    ): "第十条 甲\n\n   (a) 乙\n\n   (b) 丙\n\n第十一条 丁\n\n   (a) 戊",
    f"<w:tbl><w:tr>{MERGED.format('restart', paragraph(run('A')))}{cell('1')}</w:tr>"
    f"<w:tr>{MERGED.format('continue', '')}{cell('2')}</w:tr></w:tbl>": "| A | 1 |\n| --- | --- |\n| A | 2 |",
    paragraph(
        run("10"), run("6", SHIFT.format(8)), run(" by ", SHIFT.format(8)), run("7", SHIFT.format(1))
    ): "10^6 by 7",
    paragraph(run("5 "), FIELD.format('SYMBOL 109 \\f "Symbol" \\s 12'), run("m"), FIELD.format("EQUAL")): "5 μm",
    paragraph(run("Yes. Take "), FIELD.format(r" eq \f(1,2)"), run(" of it.")): "Yes.",
    paragraph(run("好。长为"), "<w:r><w:pict><w:shape><w:imagedata/></w:shape></w:pict></w:r>", run("米。")): "好。",
    paragraph(run("She "), run("    ", '<w:u w:val="single"/>'), run(" home.")): "She ____ home.",
    paragraph(run("if x:"), style="c") + paragraph(run("    y"), style="c"): "```\nif x:\n    y\n```",
}


@pytest.mark.parametrize("body", BODIES, ids=range(len(BODIES)))
def test_a_word_file_is_read_as_it_is_shown(tmp_path, body):
    assert outcomes(write(tmp_path / "a.DOCX", docx(body))) == [BODIES[body]]


@pytest.mark.parametrize(
    "unreadable",
    [
        '<w:sym w:font="Webdings" w:char="F021"/>',
        '<w:object><w:OLEObject ProgID="Equation.3"/></w:object>',
        "<w:inline/>",
    ],
)
def test_what_cannot_be_written_takes_its_sentence_with_it(tmp_path, unreadable):
    body = paragraph(run("It rose. We found "), f"<w:r>{unreadable}</w:r>", run(" in May. It fell."))
    assert read(write(tmp_path / "a.docx", docx(body))).select("text", "omitted").row(0) == ("It rose. It fell.", 1)


def test_word_files_that_cannot_be_read(tmp_path):
    contents = [b"\xd0\xcf\x11\xe0", docx("<w:p>"), docx(paragraph(run("Cut")))[:-40], zipped({"a.txt": "Other"})]
    for number, content in enumerate(contents):
        write(tmp_path / f"{number}.docx", content)
    assert outcomes(tmp_path) == ["encrypted", "invalid_xml", "damaged_file", "damaged_file"]
