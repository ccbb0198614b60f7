"""MediaWiki's dumps, of wikitext and of HTML."""

import bz2
import json
from xml.sax.saxutils import escape

import pytest

import corpusmill
from corpusmill.sources.readers.mediawiki.wikitext import wikitext_to_markdown
from tests.sources.reader import outcomes, read, read_in_spans, tar, write

WIKITEXT = {
    "The '''[[ferry]]''' ({{IPAc|f}}) is [[boat|ship]]s.<ref>{{cite|x}}</ref><ref name=b/>": "The ferry is ships.",
    "[[File:A.jpg|thumb|A [[b]]]]Text[[Category:Boats]][[de:Fähre]]<!-- note -->": "Text",
    "{{convert|10|to|20|km2|sqmi}}, {{convert|6|ft|2|in|m}}, {{lang|fr|bac}}": "10 to 20 km², 6 ft 2 in, bac",
    "{{birth date|1879|3|14}}; {{frac|1|1|2}}; {{formatnum:12}}; {{val|5|e=3|u=kg}}": "14 March 1879; 1 1/2; "
    "12; 5×10^3 kg",
    "So <math>\\frac{{a}}{b}''</math> and 10<sup>3</sup>&nbsp;m": "So $\\frac{{a}}{b}''$ and 10^3 m",
    "A\n== B ==\n* one\n*# two\nC\n== Empty ==\n== References ==\n* x\n=== Books ===\ny": "A\n\n## B\n\n- one\n "
    " 1. two\n\nC",
    "<syntaxhighlight lang=python>\nif a:\n    b( )\n</syntaxhighlight>": "```python\nif a:\n    b( )\n```",
    "{|\n|+ Boats\n! A !! B\n|-\n| rowspan=2 | x || 1\n|-\n| 2\n|}": "Boats\n\n| A | B |\n| --- | --- |\n| x | "
    "1 |\n| x | 2 |",
    "It rose. For a proof, see<ref>Lee</ref>. It <q>fell</q>.<ref>Wu</ref>": "It rose. It “fell”.",
    "It rose. The flags are:\n<gallery>\nA.png\n</gallery>\n\nIt fell.": "It rose.\n\nIt fell.",
    "It rose. The ports are:\n{{Ports of Fife}}\n\nIt fell.": "It rose.\n\nIt fell.",
    "The ports are:\n{{div col}}\n* Leith\n{{div col end}}": "The ports are:\n\n- Leith",
    "{{NoteTA}}-{zh-hans:渡轮;zh-hant:渡輪}-是{{link-en|船|Ship}}。[[分类:船]]\n== 参考文献 ==\n书": "渡轮是船。",
}


@pytest.mark.parametrize("source", WIKITEXT, ids=range(len(WIKITEXT)))
def test_wikitext(source):
    assert wikitext_to_markdown(source).text == WIKITEXT[source]


@pytest.mark.parametrize(
    "language, source, text",
    [
        ("en", "It {{Citation needed span|text=rose|date=May 2020}} and {{cns|fell}}.", "It rose and fell."),
        ("en", "It {{clarify|text=rose}}.{{clarify|How far?}}{{fact|June 2007}}", "It rose."),
        ("zh", "渡轮{{来源请求|每天两班}}，{{Fact|[[票价]]不变|time=2020}}{{fact}}。", "渡轮每天两班，票价不变。"),
        ("fr", "En {{refnec|date=mai 2011|1693}}, il part{{Référence nécessaire}}.", "En 1693, il part."),
    ],
)
def test_the_words_that_a_maintenance_tag_questions_stay(language, source, text):
    assert wikitext_to_markdown(source, language=language) == (text, 0)


HEAD = """<mediawiki><siteinfo><base>https://de.wikipedia.org/wiki/Start</base>
<namespace key="14">Kategorie</namespace></siteinfo>
"""


def page(number, source, namespace=0):
    revision = (
        f"<revision><id>9</id><timestamp>2024-01-02T00:00:00Z</timestamp><text>{escape(source)}</text></revision>"
    )
    return f"  <page><title>Seite {number}</title><ns>{namespace}</ns><id>{number}</id>{revision}</page>\n"


def test_a_dump_gives_articles_and_accounts_for_the_rest(tmp_path):
    pages = [
        page(1, "Eins[[Kategorie:A]]"),
        page(2, "#REDIRECT [[A]]"),
        page(3, "Talk", 1),
        page(4, "x").replace("x<", "&<", 1),
    ]
    path = write(
        tmp_path / "dewiki-pages1.xml-p1p9.bz2", bz2.compress(f"{HEAD}{''.join(pages)}{page(5, 'Fünf')}<page>".encode())
    )
    assert outcomes(path) == [
        "# Seite 1\n\nEins",
        "redirect",
        "not_an_article",
        "invalid_xml",
        "# Seite 5\n\nFünf",
        "damaged_file",
    ]
    assert read(path).select("url", "licence").row(0) == ("https://de.wikipedia.org/wiki/Seite_1", "CC-BY-SA-4.0")


@pytest.mark.parametrize("compress", [bytes, bz2.compress])
def test_plain_and_multistream_dumps_are_read_in_spans(tmp_path, monkeypatch, compress):
    monkeypatch.setattr("corpusmill.sources.readers.mediawiki.reader.SPAN_BYTES", 4000)
    parts = [HEAD, *(page(number, f"Text {number}[[Kategorie:A]]") for number in range(1, 100)), "</mediawiki>"]
    records, spans = read_in_spans(
        path := write(tmp_path / "a.xml", b"".join(compress(part.encode()) for part in parts))
    )
    assert spans > 3 and records.height == 99 and records.equals(read(path))


@pytest.mark.parametrize("opening", ["{{a|", " {|\n", "{{nowrap|"])
def test_a_page_that_nests_without_end_is_refused(tmp_path, opening):
    assert outcomes(write(tmp_path / "a.xml", HEAD + page(1, opening * 20_000))) == ["invalid_wikitext"]


@pytest.mark.parametrize("opening", ["[[a|", "<div>", "{{a|<b>}}</b>", "{{a|\n==}}=\n", '<br a=">', "<ref>", "-{a"])
def test_markup_that_is_left_open_costs_only_its_own_block(opening):
    assert wikitext_to_markdown(f"One.\n\n{opening * 20_000}\n\nTwo.").text.endswith("Two.")


def test_tags_that_never_end_are_text():
    assert wikitext_to_markdown("<br " * 5000 + "<math>a<b</math>").text == "<br " * 5000 + "$a<b$"


def test_real_articles_keep_no_markup(real_data):
    articles = read(real_data / "wikipedia/enwiki-tables.xml.bz2")["text"]
    assert len(articles) == 5 and not articles.str.contains(r"\[\[|<ref|\{\||Category:").any()


def test_wikitext_keeps_exponents_calls_and_indented_code():
    source = (
        "Call f() 10<sup>1000</sup> or 2{{sup|8}} times ({{pron|x}}):\n  ''if'' [[x]]:\n    y  = f( )\n\n One line."
    )
    assert (
        wikitext_to_markdown(source).text
        == "Call f() 10^1000 or 2^8 times:\n\n```\nif x:\n  y  = f( )\n```\n\nOne line."
    )


def test_a_section_named_like_references_stays_if_it_holds_prose():
    prose = "The scale has seven notes, of which the third is lowered."
    page = f"A\n== Notes ==\n{prose}\n=== References ===\n* x\n== Sources ==\n;Books\n* Lee, A. (1990). {prose}"
    assert wikitext_to_markdown(page).text == f"A\n\n## Notes\n\n{prose}"


@pytest.mark.parametrize(
    ("language", "source", "text"),
    [
        (
            "fr",
            "Né le {{date de naissance|1er|2|1850}} au {{s-|XIX}}, {{2e}} à {{unité|3|km|2}}.",
            "Né le 1er février 1850 au XIXe siècle, 2e à 3 km^2.",
        ),
        (
            "fr",
            "Du {{date|9|mars|1871}} à {{date||mai|1872}}{{refnec}}, {{citation|oui}}.",
            "Du 9 mars 1871 à mai 1872, « oui ».",
        ),
        (
            "de",
            "Die Mühle ({{enS|mill}}) liegt in {{AUT}}.[[Bild:Rad.PNG|links|Das [[Rad]]]]",
            "Die Mühle (mill) liegt in Österreich.",
        ),
        (
            "fr",
            "En {{date-|novembre|2004}}, le {{1er|mai}} ou le {{date|3 mars|1900}}, {{unité|1.435|m}}.",
            "En novembre 2004, le 1er mai ou le 3 mars 1900, 1,435 m.",
        ),
        ("de", "Es wiegt {{formatnum:1.234}} t, nicht {{formatnum:1234}}.", "Es wiegt 1,234 t, nicht 1234."),
        (
            "en",
            "{{as of|2010|since=y}}, {{convert|50|koilbbl/d}} at {{nts|1.5|prefix=$}}, {{val|9|0.5|0.3|u=m}}.",
            "Since 2010, 50 thousand barrels per day at $1.5, 9 (+0.5/−0.3) m.",
        ),
        (
            "en",
            "{{dts|July|4|1776}}; {{date|4 May 2006|ISO}}; {{circa|900|910}}; {{bibleverse|1|Kings|4:2|KJV}}",
            "July 4, 1776; 4 May 2006; c. 900 – c. 910; 1 Kings 4:2",
        ),
        ("en", "* a\n:* b\n::* c\n::: d\n:* e\n\n:* f\n:* g", "- a\n  - b\n    - c\n      d\n  - e\n\n- f\n- g"),
        ("ru", "[[Изображение:Мост.jpg|мини|Мост]]\nОткрыт {{дата|3|5|1990}}", "Открыт 3 мая 1990\u202fг."),
        (
            "en",
            "{{HMAS|Perth|D29}} cost {{EUR|90}} in {{w|Western Australia|the west}}.",
            "HMAS Perth (D29) cost €90 in the west.",
        ),
        (
            "en",
            "F{{music|sharp}}, 1{{frac|2}}, 1998<ref>a</ref>20, {{convert|5|e6m3}}.",
            "F♯, 1 1/2, 1998 20, 5 million m³.",
        ),
        (
            "en",
            "A unit is () in F#, as in .NET ({{cn}}); see ({{efn|a}}; below) .",
            "A unit is () in F#, as in .NET; see (below) .",
        ),
        (
            "en",
            "{{Box\n|a=1\n|b=2\n}}It rose{{odd|date=May 2020}} fast.{{tag}} It\nfell.{{tag}}\n{{Nav}}",
            "It rose fast. It fell.",
        ),
        (
            "en",
            "{|\n!Who!!Land\n|-\n|{{sortname|Cy|Doe}}||{{GER}}\n|}",
            "| Who | Land |\n| --- | --- |\n| Cy Doe | Germany |",
        ),
        (
            "en",
            "<table><tr><th>a<th>b<tr><td colspan=2>c</table>\n# x\n# y",
            "| a | b |\n| --- | --- |\n| c |  |\n\n1. x\n2. y",
        ),
        ("zh", "这个-{zh-tw:巨集;zh-cn:宏}-很长，後來由{{tsl|en|Ann|安}}改写。", "这个宏很长，后来由安改写。"),
        (
            "zh",
            "這個-{zh-cn:宏;zh-tw:-{巨}-集;}-很長，后来在{{JPN}}，皇后說{{地區用詞|cn=鼠标|tw=滑鼠}}。",
            "這個巨集很長，後來在日本，皇后說滑鼠。",
        ),
        ("zh", "这个字写作-{龍}-，日语为{{lang|ja|東京}}。-{H|zh-cn:甲;zh-tw:乙}-", "这个字写作龍，日语为東京。"),
        ("zh", "<poem>\n说-{zh-hant:乙;zh-hans:甲}-\n风</poem>{{nowrap|-{A|zh-tw:丁;zh-cn:丙}-}}", "说甲\n风\n\n丙"),
        (
            "zh",
            "{|\n!这里\n|-\n| -{A|zh-hans:宏;zh-hant:巨集}- || 語言\n|}",
            "| 这里 |  |\n| --- | --- |\n| 宏 | 语言 |",
        ),
    ],
)
def test_templates_and_variants_give_their_text(language, source, text):
    assert wikitext_to_markdown(source, language=language) == (text, 0)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("It opened. It cost {{Kosten|4}} a year. It closed.", "It opened. It closed."),
        ("It opened. {{Name}} ran it. It closed.", "It opened. It closed."),
        ("It opened. It was run by\n{{Name}}\nfor years.", "It opened."),
        ("桥建成了。{{某人}}是设计者。后来拆了。", "桥建成了。后来拆了。"),
        ("Lee ({{say|li}}; born 1900) wrote it.", "Lee (born 1900) wrote it."),
        ("The sign [[File:Ox.svg|15px]] is old. It is rare.", "It is rare."),
        ("A.\n== B ==\n* {{nowrap|{{odd}} m}}\n== C ==\nD.", "A.\n\n## C\n\nD."),
        ("{|\n!a!!b!!c\n|-\n|1||{{odd}}||2\n|}", "| a | c |\n| --- | --- |\n| 1 | 2 |"),
        (
            "{|\n!1000 bbl!!1000 m³!!Year\n|-\n|{{convert|172|oilbbl|0|disp=table}}||1974\n|}",
            "| 1000 bbl | Year |\n| --- | --- |\n| 172 | 1974 |",
        ),
        ("{|\n!a\n|-\n|1\n|-\n|{{odd}}\n|-\n|3\n|}", "| a |\n| --- |\n| 1 |\n| 3 |"),
    ],
)
def test_an_unknown_template_takes_its_sentence(source, text):
    assert wikitext_to_markdown(source) == (text, 1)


def test_a_name_may_mean_something_else_in_another_language():
    source = "Il est vieux. Il date du {{sp|VII|e|ou|VIII|e}}."
    assert wikitext_to_markdown(source, language="fr") == ("Il est vieux.", 1)


def test_what_was_left_out_can_be_filtered_on(tmp_path):
    pages = page(1, "Sie steht. Sie ist {{hoch}}. Sie ist {{alt}}.") + page(2, "Sie steht.")
    documents = corpusmill.read(write(tmp_path / "a.xml", HEAD + pages))
    assert documents["omitted"].to_list() == [2, 0]
    assert corpusmill.filter(documents, "none", max_omitted=1)["reason"].to_list() == ["max_omitted", None]


def html_page(number, body, language="en", namespace=0):
    fields = {
        "name": f"Page {number}",
        "identifier": number,
        "date_modified": "2024-03-01T10:00:00Z",
        "url": f"https://{language}.wikipedia.org/wiki/Page_{number}",
        "namespace": {"identifier": namespace},
        "in_language": {"identifier": language},
        "templates": [{"name": "Template:Convert"}] * 500,
        "article_body": {"html": f"<!DOCTYPE html><html><head><title>x</title></head><body>{body}</body></html>"},
        "license": [{"identifier": "CC-BY-SA-4.0"}],
    }
    return json.dumps(fields) + "\n"


def test_a_dump_of_html(tmp_path):
    english = """<section><div role="note" class="hatnote">For others, see there.</div>
        <table class="infobox"><tr><td><figure>Map</figure></td></tr></table>
        <p>It holds <span typeof="mw:Transclusion" data-mw='{"a":"<b>"}'>10<sup>6</sup> litres</span>.<sup
        class="mw-ref reference"><a href="#n">[1]</a></sup></p></section>
        <section><h2>Use</h2><ul><li>Water</li></ul></section><section><h2>See also</h2><p>Tank</p></section>
        <section><h2>Elsewhere</h2><ul><li><a rel="mw:ExtLink nofollow" href="//a.example">Site</a></ul></section>"""
    variants = json.dumps({"twoway": [{"l": "zh-tw", "t": "巨集"}, {"l": "zh-cn", "t": "宏"}]})
    chinese = f"<p>这个<span typeof='mw:LanguageVariant' data-mw-variant='{variants}'></span>很长，语言難学。</p>"
    lines = html_page(1, english) + html_page(2, chinese, "zh") + html_page(3, "<p>Talk</p>", namespace=1) + "{\n"
    path = write(tmp_path / "enwiki-NS0-ENTERPRISE-HTML.json.tar.gz", tar({"enwiki_0.ndjson": lines}))
    assert outcomes(path) == [
        "# Page 1\n\nIt holds 10^6 litres.\n\n## Use\n\n- Water",
        "# Page 2\n\n这个宏很长，语言难学。",
        "not_an_article",
        "invalid_json",
    ]
    assert read(path).select("url", "licence").row(0) == (
        "https://en.wikipedia.org/wiki/Page_1",
        "CC-BY-SA-4.0",
    )


def test_the_links_that_end_an_article_go_in_any_language():
    page = (
        "Ferja går.\n==Ruter==\n* [http://a.example Nord]\n==Soge==\nHo er gamal.\n==Båtar==\n* [[Ørn]] (1901)\n"
        "==Bakgrunnsstoff==\n{{commons}}\n* [http://a.example Heimeside]\n* Lie: ''Ferjer''. ISBN 82-00\n"
        "==Kjelder==\n<references/>\n{{spire}}\n[[Kategori:Ferjer]]"
    )
    assert wikitext_to_markdown(page, language="nn", hidden=["kategori"]).text == (
        "Ferja går.\n\n## Ruter\n\n- Nord\n\n## Soge\n\nHo er gamal.\n\n## Båtar\n\n- Ørn (1901)"
    )
