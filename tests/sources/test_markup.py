"""Stack Exchange, LaTeX and EPUB."""

import gzip
import json
import re
from xml.sax.saxutils import quoteattr

import pytest

from corpusmill.sources.readers.latex.markdown import latex_to_markdown
from tests.sources.reader import outcomes, read, tar, write, zipped


def test_threads_have_their_answers_by_score(tmp_path):
    posts = [
        {
            "Id": 1,
            "PostTypeId": 1,
            "Title": "How?",
            "Body": "<p>Ask</p>",
            "Tags": "<a><b>",
            "AcceptedAnswerId": 5,
            "CreationDate": "2019-01-01T00:00:00",
        },
        {"Id": 2, "PostTypeId": 2, "ParentId": 1, "Score": -1, "Body": "<p>Poor</p>", "ContentLicense": "CC BY-SA 3.0"},
        {"Id": 3, "PostTypeId": 2, "ParentId": 9, "Body": "<p>Lost</p>"},
        {"Id": 4, "PostTypeId": 2, "ParentId": 1, "Score": 10, "Body": "<pre><code>if a:\n    b</code></pre>"},
        {"Id": 5, "PostTypeId": 2, "ParentId": 1, "Score": 9, "Body": "<p>Accepted</p>"},
        {"Id": 6, "PostTypeId": 5, "Body": "A tag's page"},
        {"Id": 1_000_000_001, "PostTypeId": 1, "Title": "Untrue?", "Body": "<p>Planted</p>"},
    ]
    rows = "".join(
        f"<row {' '.join(f'{key}={quoteattr(str(value))}' for key, value in post.items())} />\n" for post in posts
    )
    write(tmp_path / "3dprinting.stackexchange.com/Posts.xml", f'\ufeff<?xml version="1.0"?>\n<posts>\n{rows}</posts>')
    thread = "# How?\n\nAsk\n\n## Answer\n\n```\nif a:\n    b\n```\n\n## Answer\n\nAccepted\n\n## Answer\n\nPoor"
    assert outcomes(tmp_path) == ["not_a_thread", thread, "no_question", "fabricated"]
    url, licence, metadata = read(tmp_path).select("url", "licence", "metadata").row(1)
    assert (url, licence, json.loads(metadata)["tags"]) == (
        "https://3dprinting.stackexchange.com/questions/1",
        "CC-BY-SA-3.0 AND CC-BY-SA-4.0",
        ["a", "b"],
    )


LATEX = {
    r"G\"odel's \emph{``50\%''}~proof---see \cite[p.~2]{a,b}\footnote{Or not.}.": "Gödel's “50%” proof—see [1, "
    "2, p. 2] (Or not.).",
    r"\newcommand{\by}[2][x]{#1\times#2}\def\R{\mathbb{R}}$\by{y}\in\R$": r"$x\times y\in\mathbb{R}$",
    r"See \autoref{b}.\section{A}\subsection[s]{B}\label{b}\vspace{2mm}Text": "See Section 1.1.\n\n## 1 A\n\n"
    "### 1.1 B\n\nText",
    r"\begin{align}a&=b\label{e}\\c&=d\nonumber\end{align}By \eqref{e}": "$$\\begin{aligned} a&=b \\\\c&=d "
    "\\end{aligned} \\tag{1}$$\n\nBy (1)",
    r"\begin{itemize}\item a \begin{enumerate}\item b\end{enumerate}\item[c] d\end{itemize}": "- a\n   1. b\n- c d",
    r"\begin{table}[h]\caption{Boats}\begin{tabular}{l|cc}"
    r"\hline A & \multicolumn{2}{c}{B} \\ \cline{1-2} R\&D "
    r"& $|x|$ & 2\\"
    r"\end{tabular}\end{table}": "Table 1: Boats\n\n| A | B |  |\n| --- | --- | --- |\n| R&D | $\\|x\\|$ | 2 |",
    r"\begin{thebibliography}{9}\bibitem{a}X\end{thebibliography}"
    r"\begin{lemma}[Tide]It rises.\end{lemma}": "Lemma 1 (Tide). It rises.",
}


@pytest.mark.parametrize("source", LATEX, ids=range(len(LATEX)))
def test_latex(source):
    assert latex_to_markdown(source)[0] == LATEX[source]


def paper(body):
    return f"\\documentclass{{x}}\\title{{Tides}}\\author{{A}}\n\\begin{{document}}\n{body}\n\\end{{document}}"


def test_a_paper_is_one_document_with_its_includes(tmp_path):
    secret = write(tmp_path / "secret.tex", "Secret")
    body = "One % hidden\n\\input{parts/two}\n%\\input{draft}\n\\includegraphics{plot}"
    body += f"\\input{{{secret}}}\\input{{../../secret}}"
    two = "two \\input{parts/two}\\begin{verbatim}\n5 % 2\n\\end{verbatim}"
    files = {"main.tex": paper(body), "parts/two.tex": two, "draft.tex": "Draft", "main.bbl": "", "plot.pdf": "%PDF-"}
    bulk = tar({"2401.00001.gz": tar(files, "gz"), "2401.00002.gz": gzip.compress(paper("Alone").encode())})
    expected = ["# Tides\n\nOne two\n\n```\n5 % 2\n```", "not_included", *["paper_by_product"] * 2]
    assert outcomes(write(tmp_path / "in/arXiv_src.tar", bulk)) == [*expected, "# Tides\n\nAlone"]
    for name, content in files.items():
        write(tmp_path / "folder" / name, content)
    assert sorted(outcomes(tmp_path / "folder")) == expected


def test_macros_cannot_multiply_without_end(tmp_path):
    macros = "".join(f"\\def\\{'a' * (n + 1)}{{{(chr(92) + 'a' * n + ' ') * 10}}}" for n in range(1, 11))
    assert outcomes(write(tmp_path / "a.tex", paper(f"\\def\\a{{x}}{macros}\\{'a' * 11}"))) == ["expands_too_far"]


def test_real_papers_keep_commands_only_in_formulas(real_data):
    papers = read(real_data / "arxiv").drop_nulls("title")
    assert papers.height == 5
    text = papers.filter(title="Attention Is All You Need")["text"].item()
    assert r"\mathrm{softmax}(\frac{QK^T}{\sqrt{d_k}})V" in text and "| Transformer (big) | 28.4 |" in text
    assert "\\" not in re.sub(r"\$\$.*?\$\$|\$.*?\$", "", text)


EPUB = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container xmlns="c"><rootfiles><rootfile full-path="book/a.opf"/></rootfiles>'
    "</container>",
    "book/a.opf": '<package xmlns="p" xmlns:dc="d"><metadata><dc:title>Tides</dc:title></metadata><manifest>'
    '<item id="b" href="b%202.xhtml"/><item id="n" href="nav.xhtml" properties="nav"/><item id="z" href="../z.xhtml"/>'
    '</manifest><spine><itemref idref="n"/><itemref idref="z"/><itemref idref="b"/></spine></package>',
    "book/b 2.xhtml": "<html><body><p>第二章。</p><p>*** END OF THE PROJECT GUTENBERG EBOOK TIDES ***</p><p>"
    "Terms</p></body></html>",
    "z.xhtml": "<html><head><title/></head><body><p>*** START OF THE PROJECT GUTENBERG EBOOK TIDES ***</p><h1>"
    "One</h1><p>First.</p></body></html>",
}


def test_an_epub_is_read_in_the_order_of_its_spine(tmp_path):
    assert read(write(tmp_path / "a.epub", zipped(EPUB))).select("title", "text").rows() == [
        ("Tides", "# One\n\nFirst.\n\n第二章。")
    ]
    locked = {"META-INF/encryption.xml": '<encryption><CipherReference URI="z.xhtml"/></encryption>'}
    assert outcomes(write(tmp_path / "a.epub", zipped(EPUB | locked))) == ["encrypted"]
    assert outcomes(write(tmp_path / "a.epub", zipped(EPUB)[:-40])) == ["damaged_file"]


def test_an_epubs_style_sheet_raises_an_exponent(tmp_path):
    chapter = '<html><head><link href="css/my%20book.css"/></head><p>10<span class="c7">6</span> tides</p></html>'
    sheets = {"css/my book.css": ".c7 {\n  vertical-align: super\n}", "css/other.css": ".c7{vertical-align:sub}"}
    book = zipped(EPUB | sheets | {"z.xhtml": chapter, "book/b 2.xhtml": chapter.replace("my%20book", "other")})
    assert outcomes(write(tmp_path / "a.epub", book)) == ["10^6 tides\n\n10_6 tides"]


def test_an_epub_with_unflagged_chinese_names_and_an_element_closed_in_place(tmp_path):
    book = {name.replace("z.x", "zzz.x"): text.replace("z.x", "zzz.x") for name, text in EPUB.items()}
    book["zzz.xhtml"] = book["zzz.xhtml"].replace("<h1>", "<iframe/><h1>")
    book["book/a.opf"] = book["book/a.opf"].replace("zzz", "一")
    content = zipped(book).replace(b"zzz.xhtml", "一.xhtml".encode())
    assert outcomes(write(tmp_path / "a.epub", content)) == ["# One\n\nFirst.\n\n第二章。"]


def test_commands_that_a_paper_only_shows_are_not_obeyed(tmp_path):
    body = "Use \\verb|\\endinput|.\\begin{verbatim}\\input{b}\\end{verbatim}Done.\n\\endinput Not this."
    assert outcomes(write(tmp_path / "a.tex", body)) == ["Use `\\endinput`.\n\n```\n\\input{b}\n```\n\nDone."]
