"""No word, unit or symbol of a LaTeX paper is lost."""

import gzip

import pytest

from corpusmill.sources.readers.latex.markdown import latex_to_markdown
from tests.sources.reader import outcomes, shards, tar, write

CASES = {
    r"{\bf 10 independent runs}, \noindent 3 experiments, {\em 5 mm}": "10 independent runs, 3 experiments, 5 mm",
    r"\parindent=0pt \looseness=-1 High \vskip 2mm plus 1fil water \bf[0, 1]": "High water [0, 1]",
    r"A \iffalse b \ifx\a\b c\else d\fi e\else f \fi g\if0 no\fi": "A f g",
    r"\newif\iflong\longtrue\newif\ifdraft\def\n{\iflong 12\else 3\fi}\n{} boats\ifdraft (check)\fi": "12 boats",
    r"\def\sun{\ifmmode M_\odot\else$M_\odot$\fi}2 \sun{} or $3\sun$": r"2 $M_\odot$ or $3 {M_\odot}$",
    r"\qty{9.8}{\metre\per\second\squared}, \SI{3e-4}{kg.m^{-3}}, \SIrange{1}{5}{\percent}": "9.8 m/s^2, "
    "3 × 10^-4 kg m^-3, 1 % to 5 %",
    r"\SI{5}{\micro\gram}, \si{\kHz}, \ang{12;30}, \ce{SO4^2- -> X}": "5 μg, kHz, 12°30′, SO4^{2-} → X",
    r"10\textsuperscript{6}, 2\nicefrac{1}{2}, 7\textpm 1, 5 \textmu m, \ding{51}": "10^6, 2 1/2, 7± 1, 5 μm, ✓",
    r"\citep[see][ch.~4]{a,b} \citet*[Lemma 2]{b}": "[see 1, 2, ch. 4] [2, Lemma 2]",
    r"\newtheorem{a}{Law}[section]\newtheorem{b}[a]{Note}\section{S}\begin{a}X\end{a}\begin{b}Y\end{b}": "## 1 S\n\n"
    "Law 1.1. X\n\nNote 1.2. Y",
    r"\newenvironment{eq}{\[}{\]}\begin{eq}\alpha\end{eq}": r"$$\alpha$$",
    r"\begin{enumerate}[(a)]\item X\item Y\label{y}\end{enumerate}See \ref{y}.": "a. X\nb. Y\n\nSee b.",
    r"\newacronym{h}{HW}{high water}\gls{h}, then \glspl{h}": "high water (HW), then HWs",
    r"\def\a{no}\verb|\a| \texttt{--all} \lstinline{x--}": r"`\a` --all `x--`",
    r"\begin{algorithmic}\While{$x$}\State go\EndWhile\end{algorithmic}": "while $x$ do\ngo\nend while",
    r"\makebox[2cm][c]{Fee}: \sout{40}25": "Fee: ~~40~~25",
    r"\begin{equation}a\end{equation}\begin{equation}b\label{b}\end{equation}By \eqref{b}.": "$$a$$\n\n"
    "$$b \\tag{2}$$\n\nBy (2).",
    r"\begin{tabular}{ll}\multirow{2}{*}{A} & 1 \\ & 2\end{tabular}": "| A | 1 |\n| --- | --- |\n| A | 2 |",
    r"\section{A\label{a}}See \ref{a}.\keywords{tides \and ports}": "## 1 A\n\nSee 1.\n\nKeywords: tides, ports",
    r"The `ferry's end', $a'$": "The ‘ferry's end’, $a'$",
    "\\begin{verbatim}\n[1, 2]\nend\n\\end{verbatim}": "```\n[1, 2]\nend\n```",
    "\\begin{lstlisting}\n[core]\n\\end{lstlisting}": "```\n[core]\n```",
    "\\begin{lstlisting}[frame=single]\n[core]\n\\end{lstlisting}": "```\n[core]\n```",
    r"\begin{quote}[T]he tide \begin{math}[0, 1]\end{math}\end{quote}": "[T]he tide $[0, 1]$",
    r"\ifx\a\b The rest stays.": "The rest stays.",
    r"\unknown{12}{34} \section{A}\appendix\section{B}": "12 34\n\n## 1 A\n\n## A B",
}


@pytest.mark.parametrize("source", CASES, ids=range(len(CASES)))
def test_what_a_reader_of_the_paper_sees(source):
    assert latex_to_markdown(source) == (CASES[source], None, 0)


def test_an_unknown_word_takes_its_sentence_with_it():
    source = "\\layout\nIt rose. We ran \\ours{} twice. It held \\SI{3}{\\firkin} then. It fell."
    assert latex_to_markdown(source) == ("It rose. It fell.", None, 2)


def test_a_missing_include_is_counted_and_leaves_no_hole(tmp_path):
    body = "It rose.\n\\input{gone}\nIt was \\input{mean} metres. It fell.\n\\lstinputlisting[language=C]{a.c}"
    source = f"\\documentclass{{x}}\\input{{macros}}\\begin{{document}}{body}\\end{{document}}"
    [shard] = shards(write(tmp_path / "main.tex", source))
    assert shard.select("text", "omitted").row(0) == ("It rose.\n\nIt fell.", 3)


def test_a_main_file_may_end_in_ltx(tmp_path):
    write(tmp_path / "main.ltx", r"\documentclass{article}\begin{document}It rose. \input{rest}\end{document}")
    write(tmp_path / "rest.tex", "It fell.")
    assert outcomes(tmp_path) == ["It rose. It fell."]


def test_an_unknown_sign_takes_its_row_with_it():
    source = r"\begin{tabular}{ll}\toprule \textbf{} & Sails \\ \midrule wren & 2 \\ otter & \yes \\ \end{tabular}"
    assert latex_to_markdown(source) == ("|  | Sails |\n| --- | --- |\n| wren | 2 |", None, 1)


def test_the_commands_of_a_package_beside_the_paper(tmp_path):
    files = {
        "main.tex": r"\documentclass{x}\usepackage{amsmath,own}\abstract{Short.}"
        r"\begin{document}We ran \ours.\end{document}",
        "own.sty": r"\renewcommand{\emph}{no}\newcommand{\ours}{Ferry}",
    }
    found = outcomes(write(tmp_path / "a.tar", tar(files)))
    assert found == ["## Abstract\n\nShort.\n\nWe ran Ferry.", "paper_by_product"]


def test_a_paper_in_one_file_with_a_long_preamble(tmp_path):
    source = "% A licence.\n" * 2000 + "\\def\\a{\n  Tides}\n\\documentclass{x}\\begin{document}\\a\\end{document}"
    assert outcomes(write(tmp_path / "2401.00002.gz", gzip.compress(source.encode()))) == ["Tides"]
