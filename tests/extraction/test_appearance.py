"""Markup whose plain text is not what a person sees."""

import json

import numpy as np
import pytest

from corpusmill import extract_html
from corpusmill.sources.readers.html.choosing import _choose
from corpusmill.sources.readers.html.parsing import convert_html, cut_page, html_to_markdown, parse_page
from corpusmill.sources.readers.html.tidying import complete_lines, complete_tables, drop_lone_labels
from tests.extraction.crawls import PARAGRAPHS, page, read
from tests.extraction.test_pages import ARTICLE, CHINESE


def numbered(template, lines=("x = 1", "  y = 2")):
    return "".join(template.format(number, line) for number, line in enumerate(lines, 9))


LISTING = "```\nx = 1\n  y = 2\n```"
SEEN = {
    "3×10<sup>−<i>k</i></sup> m<SUP>3</SUP>, CO<sub>2</sub>, 17<sub>8</sub>": "3×10^{−k} m^3, CO2, 17_8",
    "<p>5<span style='vertical-align: sub'>7</span> 2<span class=superscript>8</span>": "5_7 2^8",
    "<p>3<sup>5</sup>&#8260;<sub>8</sub> in for $4<sup>99</sup><p><sup></sup>": "3 5/8 in for $4.99",
    "in 2020<a href=#n><sup>4</sup></a>, 2021<a href=#n>5</a>, 7<sup class=fn>6</sup>": "in 2020[4], 2021[5], 7[6]",
    "1<span class=frac><i class=num>1</i>⁄<i class=den>2</i></span> cups": "1 1/2 cups",
    "<span class=frac>2<i class=sr-only>+</i><i class=num>3</i>⁄<i class=den>4</i></span>": "2 3/4",
    "(<span class=sfrac><i><i class=num>1</i><i class=sr-only>/</i><i class=den>2</i></i></span>)": "(1/2)",
    "<span class='sfrac tion'><i class=num>a + 1</i><i class=den>2b<sup>2</sup></i></span>": "(a + 1)/(2b^2)",
    "<i class=sfrac><i class=num><i class=frac><i class=num>1</i>⁄<i class=den>2</i></i></i><i class=den>3</i></i>": (
        "(1/2)/3"
    ),
    "$19<i class=cents>99</i>, 5,<i class=cents>50</i> or 7<i class=decimals>.25</i>": "$19.99, 5,50 or 7.25",
    "<i class=a-offscreen>$24.99</i><i>$24</i>.99 <i class=material-icons>arrow_forward</i>": "$24.99",
    "It sails<input type=checkbox><span class=sidenote>Not in May.</span> daily.": "It sails (Not in May.) daily.",
    "他<font style='FONT-SIZE: 0px'>x3</font>走<span style=visibility:hidden>乱</span>了": "他走了",
    "<span style=font-size:0><b style=font-size:9px>a</b> <i style='font-size:0.9em;margin:0'>b</i></span>": "a b",
    "<span style='backface-visibility:hidden;overflow:hidden'>Seen</span>": "Seen",
    "<pre><div class=CodeMirror-measure>xxxx</div><div class=CodeMirror-linenumber>1</div>x = 1</pre>": (
        "```\nx = 1\n```"
    ),
    "<a href=/a>10<sup>9</sup></a> or <a href=#n>3</a><sup hidden>2</sup>": "10^9 or 3",
    "<p><sup>2</sup>And so it was.": "[2] And so it was.",
    "<span class=price-whole>19</span><span class=price-fraction>99</span> <b>2</b><b>0</b>": "19 99 20",
    "<strike>9 <b>kg</b> </strike>8 <i style='text-decoration:line-through'>7</i>6": "~~9 kg~~ 8 ~~7~~6",
    "<del><p>a<p>b</p></del>": "~~a~~\n\n~~b~~",
    '<span data-cfemail="01604163">[email&nbsp;protected]</span>': "a@b",
    "Press <button>Save</button>. <button>Share</button>": "Press Save.",
    "<p>Well done <img alt=👍 src=a.png><img alt='“A photo”' src=b.png>": "Well done 👍",
    "So <img src='//latex.codecogs.com/gif.latex?a&space;+%5Cpi'> and <img class=tex alt='n + 1'>": (
        "So $a +\\pi$ and $n + 1$"
    ),
    "<img src=latex-bed.jpg alt='Latex bed (double)'><img alt='C:\\photos\\a'>": "",
    "<div data-latex='\\[a^2\\]'><svg></svg></div>": "$$a^2$$",
    "<ol type=I start=3><li>a<li value=9>b<li><li>c</ol>": "III. a\nIX. b\nXI. c",
    "<ol reversed style='list-style-type: lower-alpha'><li>x<li>y</ol><ol><li>z</ol>": "b. x\na. y\n\n1. z",
    f"<pre>{numbered('<i class=ln> {}</i>{}<br>')}</pre>": LISTING,
    f"<pre>{numbered('<div><i class=q>{}</i><b>{}</b></div>', ('if a', 'do b'))}</pre>": "```\nif a\ndo b\n```",
    f"<pre>{numbered('<span class=line>{1}</span>')}</pre>": LISTING,
    f"<table>{numbered('<tr><td>{}<td class=blob-code>{}')}</table>": LISTING,
    "<table><tr><td><pre>1\n2</pre><td><pre>x = 1\n  y = 2</pre></table>": LISTING,
    f"<pre>{numbered('<i class=mi>{}</i> {}<br>', 'ab')}</pre>": "```\n9 a\n10 b\n```",
    "<div><code>x</code> <code>= 1</code></div><div><code>&nbsp;&nbsp;</code><code>y = 2</code></div>": LISTING,
    "<div class='dp-highlighter bg'><ol><li><b>x</b>&nbsp;= 1&nbsp;<li>&nbsp;&nbsp;y = 2<br>\n</ol></div>": LISTING,
    "<ol><li><div class=de1>x = 1</div><li><div class=de1>&nbsp; y = 2</div></ol>": LISTING,
    "<div><div class=w3-code>\nx = 1<br>\n&nbsp; y =\n2<br></div></div>": LISTING,
    "<pre><code>x = 1</code><code>  y = 2</code><span class=copy-code-btn>复制代码</span></pre>": LISTING,
    f"<div class=code><pre>{numbered('<i class=ln> {}</i>{}<br>')}</pre></div>": LISTING,
    "<div class=code-of-conduct><ol><li>Be kind.</ol></div><div class=code>AB1<br>2CD</div>": "1. Be kind.\n\nAB1\n2CD",
    "<div>长3<span class=MathJye><table><tr><td>1<tr><td>a+b</table></span>米</div>": "长3$\\frac{1}{a+b}$米",
    "in 1999<span class=footnote><a href=#f>1</a></span>, 2000<span class=footnote><sup>2</sup></span>.": (
        "in 1999[1], 2000[2]."
    ),
    "10<i style=vertical-align:4pt>5</i> 7<i style='vertical-align: -3pt'>8</i> <i style=vertical-align:2px>9</i>": (
        "10^5 7_8 9"
    ),
    "<p>Backup:<img alt=Yes src=y.png><img src=a.png border=no><b>$30</b><b>$20</b>": "Backup: Yes $30 $20",
    "<div style='white-space: pre-wrap'>by 5\n10 <b>ran</b>\n\nEnd</div>": "by 5\n10 ran\n\nEnd",
    "<i style=display:block>at 9</i>5 days<div style=display:flex><i>12</i><i>5</i></div>": "at 9\n\n5 days\n\n12 5",
    "<div style=display:flex><i>$</i><i>12</i><i>.99</i></div>": "$12.99",
    "<style>/*.b{vertical-align:sub}*/ @media a{.a,.up{top:0;vertical-align: super}} p .b{vertical-align:sub}</style>"
    "<p>10<span class='x up'>6</span> 7<span class=b>8</span> <span class=a>New</span>": "10^6 78 New",
    "<p>17<span class=c1>8</span></p><style>span.c1{vertical-align:sub}</style>": "17_8",
    "<span role=cell>2020</span><span role=cell>15</span>": "2020 15",
    "She <u>&nbsp; &nbsp;</u> to <u>school</u><u> </u>now": "She ____ to school now",
    "5 <font face=Symbol>m</font>m, <i style='font-family:\"Symbol\"'>a</i> <font face=Symbol>plain</font>": (
        "5 μm, α plain"
    ),
    "<mml:math><mml:msup><mml:mn>10</mml:mn><mml:mn>6</mml:mn></mml:msup></mml:math>": "$10^{6}$",
    "See <a href=/>the site<svg></svg></a> and <a href=/>ours</a> <img src=out.png> too.": "See the site and ours too.",
    "He said <q>go <q>now</q></q> and “<q>stay</q>”.": "He said “go ‘now’” and “stay”.",
    "<div>\n  ## Use\n\n  See [this](/a).\n  ```\n  if a:\n    b\n  ```\n</div>": (
        "## Use\n\nSee this.\n```\nif a:\n  b\n```"
    ),
    "<img alt='x^2'><noscript><img alt='x^2'></noscript>": "$x^2$",
    "<p>他走了。<span><i>12</i></span><p>Go.<a class=comments>3</a><p>See Fig.<a>3</a>": "他走了。\n\nGo.\n\nSee Fig.3",
}


@pytest.mark.parametrize(("html", "markdown"), SEEN.items())
def test_the_text_is_what_a_person_sees(html, markdown):
    assert html_to_markdown(html) == markdown


@pytest.mark.parametrize(
    "lost",
    [
        "<img src=7.gif>",
        "f(<img src=7.gif>)",
        "<input type=text size=9>",
        "<svg><path/></svg>",
        "<span><img src=7.gif></span>",
        "<b>this</b> <img src=7.gif>",
        "y=<img src=7.gif>",
        "<!--[if gte]><x><y></y></x><![endif]--><![if !x]><span><img src=7.gif v:shapes=_x0000_i1025></span><![endif]>",
        "<span style=display:block class=katex><span class=vlist>21</span></span>",
        "<img class=math src=7.gif>",
        "<span class=katex><span class=vlist>21</span></span>",
        "<mjx-container><svg></svg></mjx-container>",
        "[email&#160;protected]",
    ],
)
def test_what_has_no_text_takes_its_sentence(tmp_path, lost):
    html = f"<p>The ferry is old. We know that {lost} is the answer. It still runs.</p>"
    assert convert_html(html) == ("The ferry is old. It still runs.", 1)
    assert [record.omitted for record in read(tmp_path / "a.html", page(html).encode())] == [1]


ANSWER = "Bicycles travel free on the ferry, but they must be left on the lower deck during the crossing."


@pytest.mark.parametrize(
    "html",
    [
        f"<button aria-expanded=false>Can I bring a bicycle?</button><div hidden><p>{ANSWER}</div>",
        f"<div class=tab-content><div class=tab-pane style=display:none><p>{ANSWER}</div></div>",
        f"<div hidden=until-found><p>{ANSWER}</div>",
    ],
)
def test_what_a_click_unfolds_is_kept(html):
    assert ANSWER in extract_html(page(html))


def test_an_article_that_the_page_holds_twice_is_written_once():
    body = "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS)
    html = f"<article><div class=wide>{body}</div><div class=narrow>{body}</div></article>"
    assert extract_html(html) == "\n\n".join(PARAGRAPHS)


def test_a_heading_goes_with_its_section():
    links = "".join(f"<li><a href=#{word}>{word}</a>" for word in ("Ferry", "Bridge", "Shops", "School"))
    assert extract_html(page(f"<div><h2>On this page</h2><nav><ul>{links}</ul></nav></div>")) == ARTICLE


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h2>Table of Contents</h2><p>{0}<p>Sources:<p>责任编辑：", ["{0}"]),
        ("<h2>On this page</h2><h2>Ferries</h2><p>{0}", ["Ferries", "{0}"]),
        ("<h2>On this page</h2><ul><li>{0}</ul>", ["On this page", "{0}"]),
        ("<h2>Contents of the bag</h2><p>She said:<p>{0}", ["Contents of the bag", "She said:", "{0}"]),
        ("<p>{0}<pre>else:</pre>", ["{0}", "else:"]),
        ("<p>{0}<table><tr><td>Fare<td>Note:</table>", ["{0}", "Fare", "Note:"]),
    ],
)
def test_a_label_stays_only_with_what_it_announces(html, expected):
    outline = cut_page(parse_page(html.format(PARAGRAPHS[0]).encode()))
    chosen = np.ones(len(outline.blocks), np.bool_)
    drop_lone_labels(outline.text, outline.blocks, outline.elements, chosen)
    kept = [outline.text[block["start"] : block["end"]].tobytes().decode() for block in outline.blocks[chosen]]
    assert kept == [text.format(PARAGRAPHS[0]) for text in expected]


@pytest.mark.parametrize(
    ("above", "is_kept"),
    [
        ("<p>Is it free?", True),
        ("<p>免费吗？", True),
        ("<p>It is free", False),
        ("<p><a href=/>Is it free?</a>", False),
    ],
)
def test_an_answer_brings_its_question(above, is_kept):
    outline = cut_page(parse_page(f"{above}<p>No.".encode()))
    chosen = np.zeros(2, np.bool_)
    _choose(np.array([0.2, 0.9], np.float32), outline.text, outline.blocks, outline.elements, chosen)
    assert chosen.tolist() == [is_kept, True]


def test_what_is_hidden_inside_a_page_that_a_script_shows_stays_hidden():
    body = "".join(f'<p>{paragraph}<span style="display:none">{{"width": 460}}</span>' for paragraph in PARAGRAPHS)
    assert extract_html(f'<div style="display:none">{body}</div>') == "\n\n".join(PARAGRAPHS)


def test_a_title_outside_the_article_opens_the_text():
    body = "".join(f"<p>{paragraph}</p>" for paragraph in CHINESE)
    menu = "<a href=/>分享</a><br>" * 9
    html = f"<title>最后的渡轮_海岛日报</title><header><h1>最后的渡轮</h1>{menu}</header><article>{body}</article>"
    assert extract_html(html).split("\n\n") == ["# 最后的渡轮", *CHINESE]


def test_a_table_of_data_inside_a_layout_table_is_whole():
    rows = "".join(f"<tr><td>{year}<td>{year % 7}" for year in range(2001, 2009))
    cell = f"<p>{PARAGRAPHS[0]}</p><table>{rows}</table><p>{PARAGRAPHS[1]}</p>"
    text = extract_html(f"<table><tr><td><a href=/>Home</a><td>{cell}</table>")
    assert all(f"| {year} | {year % 7} |" in text for year in range(2001, 2009))


def test_an_article_that_is_only_in_linked_data():
    data = json.dumps({"@graph": [{"articleBody": "\n".join(PARAGRAPHS)}]})
    assert extract_html(f'<script type="application/ld+json">{data}</script><div></div>') == "\n\n".join(PARAGRAPHS)


@pytest.mark.parametrize(
    ("html", "before", "after"),
    [
        ("<p>The ferry leaves<br>at six<br>from the pier.<br>Share this", "0100", "1110"),
        ("<p>It rained.<br>Advert<p>It cleared.", "101", "101"),
        ("<p>It rained.<br>Hard.<br>It cleared.", "101", "111"),
        ("<p>Menu<table><tr><td>Posts<td>312<tr><td>Joined<td>2009</table><p>Reply", "001000", "000000"),
    ],
)
def test_half_a_sentence_and_a_stray_cell_are_mended(html, before, after):
    outline, chosen = cut_page(parse_page(html.encode())), np.array([mark == "1" for mark in before])
    complete_lines(outline.text, outline.blocks, chosen)
    complete_tables(outline.text, outline.blocks, outline.elements, chosen)
    assert "".join(map(str, chosen.astype(int))) == after
