"""What LaTeX's commands for text stand for."""

import unicodedata


def pairs(words: str) -> dict[str, str]:
    return dict(zip(words.split()[::2], words.split()[1::2], strict=True))


def _table(**groups: str) -> dict[str, int]:
    return {name: int(count[-1]) for count, names in groups.items() for name in names.split()}


ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvdckb",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328\u0331",
        strict=True,
    )
)
LETTERS = dict(
    zip(
        ["i", "j", "o", "O", "l", "L", "ss", "ae", "AE", "oe", "OE", "aa", "AA", "dh", "DH", "th", "TH", "dj", "DJ"],
        "ijøØłŁßæÆœŒåÅðÐþÞđĐ",
        strict=True,
    )
)
_GREEK = {
    f"{prefix}{name.title() if letter.isupper() else name}": letter
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
    for prefix in ("", "text", "up")
}
_SIGNS = pairs(
    "times × pm ± mp ∓ div ÷ cdot · approx ≈ sim ∼ leq ≤ le ≤ geq ≥ ge ≥ neq ≠ infty ∞ to → rightarrow → leftarrow ← "
    "uparrow ↑ downarrow ↓ Rightarrow ⇒ minus − degree ° celsius °C ohm Ω micro μ perthousand ‰ permil ‰ onehalf ½ "
    "onequarter ¼ threequarters ¾ twosuperior ² threesuperior ³ registered ® trademark ™ copyright © "
    "dagger † daggerdbl ‡ sterling £ euro € EUR € yen ¥ cent ¢ dollar $ numero № periodcentered · "
    "bullet • asciicircum ^ asciigrave ` quotesingle ' quotedbl \" quoteleft ‘ quoteright ’ quotedblleft “ "
    "quotedblright ” lq ‘ rq ’ glqq „ grqq “ guillemotleft « guillemotright » guillemetleft « guillemetright » og « "
    "fg » braceleft { braceright } lbrack [ rbrack ] exclamdown ¡ questiondown ¿ asteriskcentered * visiblespace ␣ "
    "tildelow ~ ordmasculine º ordfeminine ª xmark ✗ XSolidBrush ✗ XSolid ✗ CheckmarkBold ✓ faCheck ✓ faTimes ✗ "
    "onedot . hyp - LaTeXe LaTeX2e BibTeX BibTeX figurename Figure tablename Table"
)
DINGBATS = pairs("51 ✓ 52 ✔ 53 ✕ 54 ✖ 55 ✗ 56 ✘ 72 ★ 73 ☆ 108 ● 109 ❍ 110 ■ 115 ▲ 116 ▼ 117 ◆") | {
    str(first + place): chr(ord(one) + place)
    for first, one in {172: "①", 182: "❶", 192: "➀", 202: "➊"}.items()
    for place in range(10)
}
SYMBOLS = {
    **_GREEK,
    **{prefix + name: sign for name, sign in _SIGNS.items() for prefix in ("", "text")},
    **{"textsection": "§", "textparagraph": "¶"},
    **{mark: mark for mark in "%&#_${}"},
    **dict.fromkeys(
        [
            " ",
            "\n",
            ",",
            ";",
            ":",
            "quad",
            "qquad",
            "enspace",
            "hfill",
            "and",
            "thinspace",
            "space",
            "nobreakspace",
            "enskip",
            "hfil",
            "dotfill",
            "linebreak",
            ">",
        ],
        " ",
    ),
    **dict.fromkeys(["par", "bigskip", "medskip", "smallskip", "newpage", "clearpage"], "\n\n"),
    **dict.fromkeys(["ldots", "dots", "textellipsis"], "…"),
    **dict.fromkeys(["checkmark", "cmark", "Checkmark"], "✓"),
    **{"S": "§", "P": "¶", "dag": "†", "ddag": "‡", "pounds": "£", "euro": "€", "copyright": "©", "textdegree": "°"},
    **{"textbackslash": "\\", "textasciitilde": "~", "textless": "<", "textgreater": ">", "textbar": "|", "slash": "/"},
    **{"textendash": "–", "textemdash": "—", "textbullet": "•", "texttimes": "×", "textpm": "±", "textunderscore": "_"},
    **{"TeX": "TeX", "LaTeX": "LaTeX", "eg": "e.g.", "ie": "i.e.", "etal": "et al.", "etc": "etc.", "percent": "%"},
}
# Commands that print words of their own around their arguments.
TEMPLATES = {
    **dict.fromkeys(["nicefrac", "sfrac"], r"\textsuperscript{#1}/\textsubscript{#2}"),
    **dict.fromkeys(["footnote", "footnotetext", "endnote", "tablefootnote", "Comment", "COMMENT", "tcp"], " (#1)"),
    **dict.fromkeys(["sout", "st", "xout"], r"\textasciitilde\textasciitilde{}#1\textasciitilde\textasciitilde{}"),
    **dict.fromkeys(["enquote", "say", "textquote"], "“#1”"),
    **dict.fromkeys(["SI", "qty"], r"\num{#1} \unit{#2}"),
    **dict.fromkeys(["SIrange", "qtyrange"], r"\qty{#1}{#3} to \qty{#2}{#3}"),
    **dict.fromkeys(["SIlist", "qtylist"], r"\numlist{#1} \unit{#2}"),
    **dict.fromkeys(["crefrange", "Crefrange"], r"\cref{#1} to \ref{#2}"),
    **{"numrange": r"\num{#1} to \num{#2}", "textcircled": "(#1)"},
    **{"unitfrac": "#1/#2", "frac": r"$\frac{#1}{#2}$", "isotope": "#1", "ion": "#1 #2", "Call": "#1(#2)"},
    **{  # the steps of algorithms
        spelling: rf"\\{{}}{words} "
        for name, words in {
            **{"If": "if #1 then", "ElsIf": "else if #1 then", "Else": "else", "EndIf": "end if", "Repeat": "repeat"},
            **{"For": "for #1 do", "ForAll": "for all #1 do", "ForEach": "for each #1 do", "EndFor": "end for"},
            **{"While": "while #1 do", "EndWhile": "end while", "Until": "until #1", "Return": "return"},
            **{"Require": "Require:", "Ensure": "Ensure:", "KwIn": "Input:", "KwOut": "Output:", "KwData": "Data:"},
            **{"KwResult": "Result:", "Function": "function #1(#2)", "EndFunction": "end function", "State": ""},
            **{"Procedure": "procedure #1(#2)", "EndProcedure": "end procedure", "Statex": "", "newline": ""},
        }.items()
        for spelling in (name, name.upper())
    },
    "KwTo": " to ",
}
# Commands that print nothing of their own and take no option.
SILENT = _table(
    skip0="textbf textit textrm textsf textsc textsl textup textmd textnormal text emph underline mbox hbox fbox "
    "bf it em rm sf tt sc sl bfseries mdseries itshape slshape scshape upshape rmfamily sffamily ttfamily "
    "normalfont tiny scriptsize footnotesize small normalsize large Large LARGE huge Huge boldmath unboldmath "
    "selectfont xspace noindent indent centering raggedright raggedleft arraybackslash relax protect unskip "
    "ignorespaces leavevmode null nobreak allowbreak break strut sloppy fussy frenchspacing bgroup egroup "
    "begingroup endgroup expandafter global long hline endhead endfirsthead endfoot endlastfoot qed "
    "qedhere vfill maketitle makeatletter makeatother newblock displaystyle phantomsection FloatBarrier "
    "negthinspace hss onecolumn smaller larger"
)
# Commands whose first arguments hold no text of the paper, with their number. Any later argument is read as text.
SKIPPED = _table(
    skip0="toprule midrule bottomrule addlinespace pagebreak nopagebreak footnotemark tableofcontents hdashline",
    skip1="vspace includegraphics bibliography bibliographystyle author affiliation affil address institute "
    "email thanks date index pagestyle thispagestyle color textcolor colorbox cellcolor rowcolor scalebox "
    "rotatebox raisebox parbox href hypersetup usepackage documentclass cline cmidrule phantom "
    "hphantom vphantom nocite authorrunning titlerunning orcidID inst captionsetup linespread graphicspath "
    "epsfig epsfbox pagenumbering lstset tikzset hyphenation noalign arrayrulecolor "
    "addbibresource icmlauthor icmlkeywords pacs preprint todo marginpar theoremstyle sisetup setlist "
    "foreignlanguage selectlanguage fontfamily fontseries fontshape hyperlink hypertarget adjustbox "
    "newlength enlargethispage usetikzlibrary pgfplotsset Description ccsdesc subjclass",
    skip2="setlength addtolength setcounter addtocounter resizebox rule fontsize multirow multicolumn markboth "
    "fcolorbox numberwithin icmlaffiliation icmlcorrespondingauthor pdfbookmark newcolumntype settowidth "
    "colorlet lstdefinestyle SetKwInOut SetKw",
    skip3="definecolor addcontentsline specialrule rowcolors crefname Crefname",
)
# The same for the arguments that follow `\begin{NAME}`.
SKIPPED_AT_BEGIN = _table(
    skip1="minipage subfigure subtable multicols adjustbox spacing tabular longtable tabu tblr NiceTabular minted "
    "alignat IEEEeqnarray",
    skip2="wrapfigure wraptable tabularx tabulary tabular* CJK CJK* list adjustwidth",
)
