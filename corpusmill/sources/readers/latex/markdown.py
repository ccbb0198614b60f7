"""A LaTeX paper to Markdown. Formulas stay LaTeX; pictures, authors and the bibliography are left out.

Sections, figures, tables and labelled equations are renumbered, and references follow those numbers. A sentence
with an unknown command in place of a word is left out.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from corpusmill.core.text.holes import HOLE, drop_holes
from corpusmill.core.text.markdown_writer import (
    Stash,
    fenced,
    format_table,
    list_marker,
    lowered,
    note_mark,
    raised,
    without_controls,
    write_scripts,
)
from corpusmill.sources.readers.latex.symbols import (
    ACCENTS,
    DINGBATS,
    LETTERS,
    SILENT,
    SKIPPED,
    SKIPPED_AT_BEGIN,
    SYMBOLS,
    TEMPLATES,
)
from corpusmill.sources.readers.latex.tex import RunawayError, Scanner, expand_macros, filled
from corpusmill.sources.readers.latex.units import write_chemistry, write_number, write_unit

_TOKEN = re.compile(r"\\(?:[a-zA-Z@]+|.)|\$\$?|[{}~]|---?|``?|''", re.DOTALL)
_PLAIN = {"{": "", "}": "", "~": " ", "--": "–", "---": "—", "``": "“", "''": "”", "`": "‘", "": ""}
_INLINE = re.compile(r"((?:[^$\\{\n]|\\.|\n(?!\s*\n)|\{(?:[^{}\\]|\\.)*+\}|\{)*+)\$", re.DOTALL)
_MATH_ENDS = re.compile(r"\\.|\$\$", re.DOTALL)
_CELLS = re.compile(r"\\begin\b|\\end\b|\\tabularnewline\b|\\.|[{}&]", re.DOTALL)
_AMOUNT = r"\s*+(?:-?[\d.]++\s*+(?:(?:true)?(?:pt|em|ex|cm|mm|in|bp|pc|fill?)\b|\\[a-z]+)|-?\\[a-z]+(?:skip|sep|width))"
_LENGTH = re.compile(rf"\s*+=?{_AMOUNT}(?:\s*plus{_AMOUNT})?(?:\s*minus{_AMOUNT})?")
_ASSIGNMENT = re.compile(rf"\s*+=(?:{_AMOUNT}|\s*+-?[\d.]++)|(?<=penalty)\s*+-?\d+")  # as in `\looseness=-1`
# Commands that take a length with no braces. After any other, as in `{\bf 10 mm}`, a number is part of the text.
_TAKES_LENGTH = re.compile(
    r"\w*(?:skip|sep|width|height|margin|length|space)|[hv]size|kern|raise|lower|(?:par|hang)indent"
)
_OPENS_LINE = re.compile(r"(?:^|[\n{}&\]]|\\\\|\\[a-zA-Z]+)[ \t]*\Z")
_SENTENCE_GOES_ON = re.compile(r"\{\}|\\ |[ \t]*[a-z~,.;:)'’(\u2e80-\uffef-]")
_ONE_ARGUMENT: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("textsuperscript", "up"), raised),
    **dict.fromkeys(("si", "unit"), write_unit),
    **dict.fromkeys(("num", "numprint", "tablenum"), write_number),
    **dict.fromkeys(("ce", "ch"), write_chemistry),
    "textsubscript": lowered,
    "tnote": note_mark,
    "numlist": lambda numbers: ", ".join(map(write_number, numbers.split(";"))),
    "ang": lambda angle: "".join(part + sign for part, sign in zip(angle.split(";"), "°′″", strict=False) if part),
    "ding": lambda number: DINGBATS.get(number.strip(), HOLE),
    "texttt": lambda code: re.sub("(?<=[-'])(?=[-'])", "{}", code).replace("`", r"\textasciigrave{}"),  # no ligatures
    "hspace": lambda length: "" if length.startswith(("-", "0pt")) else " ",
}
_ACRONYM = re.compile(r"(?i)(?:gls|ac|acr|glsxtr|glsentry)(?:(s|short)|(l|long)|(f|full))?(p|pl)?")
_SECTIONS = {"chapter": 0, "section": 1, "subsection": 2, "subsubsection": 3, "paragraph": 4, "subparagraph": 5}
_DISPLAYS = {"equation": "", "displaymath": "", "gather": "gathered", "multline": "gathered", "dmath": ""}
_DISPLAYS |= dict.fromkeys(("align", "eqnarray", "flalign", "alignat", "IEEEeqnarray"), "aligned")
# In these environments, an opening bracket is text.
_WITHOUT_OPTION = {*_DISPLAYS, "math", "verbatim", "quote", "quotation", "center", "flushleft", "flushright", "small"}
_HIDDEN = ("thebibliography", "tikzpicture", "picture", "pspicture", "filecontents", "CCSXML", "icmlauthorlist")
_THEOREMS = ("theorem", "lemma", "proposition", "corollary", "definition", "remark", "example", "conjecture")
_NAMED_REFERENCES = ("autoref", "cref", "Cref")
_UNNUMBERED = re.compile(r"\\no(?:number|tag)\b")
_SINGLE_QUOTED = re.compile(r"(‘[^‘’]{,200}?)'(?!\w)")
_MAX_DEPTH = 30  # of environments and arguments; each level reads its text once more
_LINE, _REFERENCE = "\x01", "\x02"


class Paper(NamedTuple):
    text: str
    title: str | None
    omitted: int  # sentences and blocks


def latex_to_markdown(source: str) -> Paper:
    """`source` must have its includes inlined and its comments removed."""
    source = expand_macros(without_controls(source), _is_ours)
    preamble, found, body = source.partition("\\begin{document}")
    writer = _Writer(source)
    if found and (match := re.search(r"\\abstract(?=\s*\{)|\\begin\{abstract\}", preamble)):
        scanner = Scanner(preamble[match.end() :])
        abstract = scanner.environment("abstract") if "begin" in match[0] else scanner.argument()
        body = f"\\abstract {abstract}\n\n{body}"
    text = writer.write(body.partition("\\end{document}")[0] if found else preamble)
    title = None
    if match := re.search(r"\\(?:icml)?title(?![a-zA-Z])", source):
        (scanner := Scanner(source[match.end() :])).option()
        title = " ".join(writer.finish(writer.write(scanner.argument())).split()) or None
    text, omitted = drop_holes(writer.finish(_SINGLE_QUOTED.sub(r"\1’", text)))
    if title and HOLE in title:
        title, omitted = None, omitted + 1
    return Paper(f"# {title}\n\n{text}" if title and text else text, title, omitted)


def _is_ours(name: str) -> bool:
    return (
        name in _SECTIONS
        or name in SKIPPED
        or name.startswith("cite")
        or name in ("title", "caption", "item", "ref", "proof", "abstract", "keywords")
        or name in _THEOREMS
    )


class _Writer:
    def __init__(self, source: str) -> None:
        self._stash = Stash()
        self._theorems = {name: name.title() for name in _THEOREMS}
        self._counters: dict[str, str] = {}  # of theorems that are numbered with another kind
        # Counters that start again in each section.
        self._within = set(re.findall(r"\\newcounter\{(\w+)\}\[section\]", source))
        for name, shared, title, within in re.findall(
            r"\\newtheorem\*?\s*\{(\w+)\}\s*(?:\[(\w+)\])?\s*\{((?:[^{}]|\{[^{}]*\})+)\}(\[section\])?", source
        ):
            self._theorems[name], self._counters[name] = title, shared or name
            self._within |= {name} if within else set()
        self._acronyms = {
            key: (short or optional or key, long)
            for key, short, optional, long in re.findall(
                r"\\(?:newacronym|acrodef|acro|newacro)\{([^{}]+)\}(?:\{([^{}]+)\}|\[([^\[\]]+)\])?\s*\{([^{}]+)\}",
                source,
            )
        }
        self._is_appendix = False
        self._top = 0 if "\\chapter" in source else 1
        self._sections: list[int] = []
        self._counts: Counter[str] = Counter()
        self._numbered = ("Section", "")  # what a label here would refer to
        self._labels: dict[str, tuple[str, str]] = {}
        self._citations: dict[str, int] = {}
        self._floats: list[str] = []
        self._lists: list[tuple[str, int]] = []  # the style of its markers, and its items so far
        self._depth = 0

    def finish(self, text: str) -> str:
        def number(match: re.Match[str]) -> str:
            kind, value = self._labels.get(match[2], ("", "?"))
            return f"{kind} {value}".strip() if match[1] else value

        paragraphs = (" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text))
        lines = (re.sub(f" ?(?:{_LINE} ?)+", "\n", paragraph).strip("\n") for paragraph in paragraphs)
        text = self._stash.restore(write_scripts("\n\n".join(filter(None, lines))))
        return re.sub(f"{_REFERENCE}(\\+?)(.*?){_REFERENCE}", number, text, flags=re.DOTALL).replace(_LINE, " ")

    def write(self, text: str) -> str:
        if (depth := self._depth) == _MAX_DEPTH:
            raise RunawayError
        scanner, self._depth = Scanner(text), depth + 1
        written = "".join(before + self._token(token, scanner) for before, token in scanner.pieces(_TOKEN))
        self._depth = depth
        return written

    def _line(self, text: str) -> str:
        return write_scripts(" ".join(self.write(text).replace(_LINE, " ").split()))

    def _token(self, token: str, scanner: Scanner) -> str:
        if token in _PLAIN:
            return _PLAIN[token]
        if token == "$":
            return self._formula(match[1]) if (match := scanner.take(_INLINE)) else "$"
        if token == "\\(":
            return self._formula(scanner.until(_MATH_ENDS, None, "\\)"))
        if token in ("$$", "\\["):
            return self._display(scanner.until(_MATH_ENDS, None, "$$" if token == "$$" else "\\]"), "")
        name = token[1:]
        if name in ACCENTS:
            letter = self._line(scanner.argument())
            return unicodedata.normalize("NFC", letter[:1] + ACCENTS[name] + letter[1:]) if letter else name
        if name in LETTERS:
            scanner.take(" ?")
            return LETTERS[name]
        if name in SYMBOLS:
            is_prefix = name in ("textmu", "micro", "textdegree", "pounds", "textless", "textgreater", "textbackslash")
            scanner.take(r" (?=\w)" if is_prefix else "")
            return SYMBOLS[name]
        if name in SILENT or name in ("-", "/", "@", "!"):
            return ""
        return self._command(name, bool(scanner.take(r"\*")), scanner)

    def _command(self, name: str, is_starred: bool, scanner: Scanner) -> str:
        if name == "begin":
            return self._environment(scanner.argument(), scanner)
        if name in ("verb", "lstinline", "mintinline"):
            scanner.take(r"(?:\[[^\]]*\])?\{\w+\}" if name == "mintinline" else r"\[[^\]]*\]" if name != "verb" else "")
            match = scanner.take(r"(?=[^{])(\W)(.*?)\1")
            return self._stash.keep(f"`{match[2] if match else scanner.argument()}`")
        if name in ("char", "symbol") and (match := scanner.take(r"\{?(?:(\d{2,3})\b|`\\?(.))\}? ?")):
            return self._stash.keep(match[2] or chr(max(32, int(match[1]))))
        if name in ("url", "ensuremath"):
            return (
                self._stash.keep(re.sub(r"\\(?=[_%#&])", "", scanner.argument()))
                if name == "url"
                else self._formula(scanner.argument())
            )
        if name == "cmidrule":
            scanner.take(r"(?:\[[^\]]{,20}\])?\(\w*\)")
        start = scanner.place - len(name) - 1
        takes_option = (
            name in _SECTIONS or name in SKIPPED or name.startswith("cite") or name in ("item", "\\", "caption")
        )
        option = scanner.option() if takes_option or scanner.text.startswith("[", scanner.place) else None
        if name in SKIPPED or name in ("title", "icmltitle", "end"):
            for _ in range(SKIPPED.get(name, 1)):
                scanner.argument()
                if name in ("multirow", "raisebox", "newcolumntype"):
                    scanner.option()
            return ""
        if name in TEMPLATES:
            count = max(map(int, re.findall(r"#(\d)", TEMPLATES[name])), default=0)
            return self.write(filled(TEMPLATES[name], [scanner.argument().strip() for _ in range(count)]))
        if name in _ONE_ARGUMENT:
            return self.write(_ONE_ARGUMENT[name](scanner.argument()))
        if (form := _ACRONYM.fullmatch(name)) and scanner.text.startswith("{", scanner.place):
            return self._acronym(scanner.argument(), form)
        if name in _SECTIONS:
            return self._heading(_SECTIONS[name] - self._top, scanner.argument(), is_starred)
        if name in ("citeauthor", "citeyear", "citeyearpar", "citetitle"):  # the bibliography is not read
            scanner.argument()
            return HOLE
        if name.startswith("cite") or name in (
            "parencite",
            "textcite",
            "autocite",
            "footcite",
            "supercite",
            "onlinecite",
            "newcite",
            "shortcite",
            "Citet",
        ):
            return self._citation(option, scanner)
        match name:
            case "label":
                self._labels[scanner.argument()] = self._numbered
            case "ref" | "eqref" | "pageref" | "subref" | "vref" | "autoref" | "cref" | "Cref":
                marks = (
                    f"{_REFERENCE}{'+' if name in _NAMED_REFERENCES else ''}{key.strip()}{_REFERENCE}"
                    for key in scanner.argument().split(",")
                )
                return self._stash.keep(("({})" if name == "eqref" else "{}").format(", ".join(marks)))
            case "item":
                return self._item(option, scanner)
            case "caption" | "captionof":
                kind = self._line(scanner.argument()).title() if name == "captionof" else "".join(self._floats[-1:])
                number = f"{kind} {self._count(kind)}: " if kind else ""
                return f"\n\n{number}{self._line(scanner.argument())}\n\n"
            case "subfigure" | "subfloat" | "subtable" | "twocolumn":
                return f"\n\n{self.write(option or '')}\n\n"
            case "newtheorem" | "newcounter" | "newacronym" | "acrodef" | "newacro" | "declaretheorem":
                while scanner.option() is not None or (scanner.take(r"[ \t]*(?=\{)") and scanner.argument()):
                    pass
            case "stepcounter" | "refstepcounter":
                self._count("", scanner.argument())
            case "arabic" | "roman" | "Roman" | "alph" | "Alph":
                style = {"arabic": "1", "roman": "i", "Roman": "I"}.get(name, name[0])
                return list_marker(self._counts[self._counter(scanner.argument())], style).rstrip(". ")
            case "thesection" | "thesubsection":
                return self._section(1 + ("sub" in name)) if self._sections else "0"
            case _ if name.startswith("the") and self._counter(name[3:]) in self._counts:
                return str(self._counts[self._counter(name[3:])])
            case "appendix":
                self._sections, self._is_appendix = [], True
            case "texorpdfstring":
                typeset = scanner.argument()
                scanner.argument()  # the plain version, for PDF bookmarks
                return self.write(typeset)
            case "keywords":
                return (
                    "\n\nKeywords: "
                    + ", ".join(map(self._line, re.split(r"\\(?:and|sep)\b", scanner.argument())))
                    + "\n\n"
                )
            case "input" | "include" | "lstinputlisting" | "verbatiminput":  # of a file that was not inlined
                scanner.argument()
                return f"\n\n{HOLE}\n\n" if _OPENS_LINE.search(scanner.text[max(0, start - 40) : start]) else HOLE
            case "abstract":
                return "\n\n## Abstract\n\n"
            case "\\":
                return _LINE
            case _ if _TAKES_LENGTH.fullmatch(name):
                return " " if scanner.take(_LENGTH) and name.endswith("skip") else ""
            case _ if not scanner.take(_ASSIGNMENT):
                return self._unknown(scanner, start)
        return ""

    def _unknown(self, scanner: Scanner, start: int) -> str:
        """With arguments, it is taken to print them. Without, it is layout where it opens a line, and else a word."""
        arguments: list[str] = []
        while scanner.text.startswith("[", scanner.place) and scanner.option() is not None:
            pass
        while scanner.take(r"(?=\{[^}])" if arguments else r"\s*(?=\{[^}])"):
            arguments.append(scanner.argument())
        if arguments:
            return " ".join(map(self.write, arguments))
        opens_line = _OPENS_LINE.search(scanner.text[max(0, start - 40) : start])
        follows_sentence = scanner.text[max(0, start - 3) : start].rstrip().endswith((".", "。"))
        is_word = _SENTENCE_GOES_ON.match(scanner.text, scanner.place) or not (opens_line or follows_sentence)
        return HOLE if is_word else ""

    def _citation(self, note: str | None, scanner: Scanner) -> str:
        """One note follows the numbers. Of two, the first precedes them."""
        before, after = ("", note) if (second := scanner.option()) is None else (note, second)
        keys = "".join(scanner.argument().split()).split(",")
        parts = [str(self._citations.setdefault(key, len(self._citations) + 1)) for key in keys]
        cited = ", ".join(filter(None, [*parts, self._line(after or "")]))
        return f"[{f'{self._line(before)} ' if before else ''}{cited}]"

    def _acronym(self, key: str, form: re.Match[str]) -> str:
        """It is spelt out where it is first used."""
        if key not in self._acronyms:
            return HOLE
        short, long = (self._line(words) + ("s" if form[4] else "") for words in self._acronyms[key])
        if form[1] or form[2]:
            return short if form[1] else long
        self._counts[f"acronym {key}"] += 1
        return f"{long} ({short})" if form[3] or self._counts[f"acronym {key}"] == 1 else short

    def _item(self, label: str | None, scanner: Scanner) -> str:
        style, count = self._lists[-1] if self._lists else ("", 0)
        marker = "-"
        if style and label is None:
            self._lists[-1] = style, count + 1
            marker = list_marker(count + 1, style).strip()
            self._numbered = "Item", marker.rstrip(".")
        scanner.take(r"\s*")
        return f"{_LINE}{self._stash.keep('   ' * (len(self._lists) - 1) + marker)} {self._line(label or '')} "

    def _counter(self, name: str) -> str:
        """Its key in this section."""
        return f"{self._section(1)}.{name}" if name in self._within and self._sections else name

    def _count(self, kind: str, counter: str = "") -> str:
        self._counts[key := self._counter(counter or kind)] += 1
        self._numbered = kind, f"{key.removesuffix(counter or kind)}{self._counts[key]}"
        return self._numbered[1]

    def _section(self, levels: int) -> str:
        first = list_marker(self._sections[0], "A" if self._is_appendix else "1").rstrip(". ")
        return ".".join([first, *map(str, self._sections[1:levels])])

    def _heading(self, depth: int, title: str, is_starred: bool) -> str:
        """The title is written after it is numbered, since it may hold the section's label."""
        number = ""
        if 0 <= depth <= 2 and not is_starred:
            self._sections = [*self._sections, 0, 0, 0][: depth + 1]
            self._sections[-1] += 1
            self._numbered = "Appendix" if self._is_appendix else "Section", self._section(3)
            number = f"{self._numbered[1]} "
        return f"\n\n{'#' * min(6, depth + 2)} {number}{self._line(title)}\n\n"

    def _environment(self, name: str, scanner: Scanner) -> str:
        inside, base = Scanner(scanner.environment(name)), name.rstrip("*")
        opens_with_code = base in ("lstlisting", "Verbatim") and re.match(r"[ \t]*\n", inside.text)
        option = None if opens_with_code or base in _WITHOUT_OPTION else inside.option()
        skipped = [inside.argument() for _ in range(SKIPPED_AT_BEGIN.get(name, SKIPPED_AT_BEGIN.get(base, 0)))]
        body, outer = inside.text[inside.place :], self._numbered
        if base in _HIDDEN:
            return ""
        if base == "math":
            return self._formula(body)
        if base == "multline":  # one equation, with one number
            return self._display(f"\\begin{{gathered}} {body} \\end{{gathered}}", "", is_numbered=name == base)
        if base in _DISPLAYS:
            return self._display(body, _DISPLAYS[base], is_numbered=name == base != "displaymath")
        if base.lower() in ("verbatim", "lstlisting", "minted"):
            return self._stash.block(fenced(body, "".join(skipped)))
        if re.fullmatch(r"tabular[xy]?|longtable|tabu|tblr|NiceTabular", base):
            if "cell" in self._floats:
                return " ".join(cell for row in self._rows(body) for cell in row)
            return self._stash.block(self._stash.restore(format_table(list(self._rows(body)))))
        if base in ("itemize", "enumerate", "description", "compactitem", "compactenum"):
            style = re.search(r"\\([aA])lph|\\([rR])oman|^\W*([aAiI])\W*$", option or "")
            first = re.search(r"start=(\d{1,4})", option or "")
            letter = (style[1] or style[3] or "iI"[style[2] == "R"]) if style else "1"
            self._lists.append((letter if "enum" in base else "", int(first[1]) - 1 if first else 0))
            text = _LINE.join(map(str.rstrip, self.write(body).split(_LINE)))
            self._lists.pop()
            self._numbered = outer
            return text if self._lists else f"\n\n{text}\n\n"
        opening = {"abstract": "## Abstract\n\n", "proof": "Proof. "}.get(base, "")
        if base == "proof" and option:
            opening = f"{self._line(option)}. "
        if kind := self._line(self._theorems.get(base, "")):
            number = self._count(kind, self._counters.get(base, base))
            opening = f"{kind} {number}{f' ({self._line(option)})' if option else ''}. "
        is_float = re.fullmatch(r"(?:wrap|sideways|SC)?(figure|table|algorithm)|sub(?:figure|table)()", base)
        if is_float:
            self._floats.append((is_float[1] or "").title())
        text = self.write(body).strip()
        if is_float:
            self._floats.pop()
        if is_float or kind:
            self._numbered = outer
        return text if base in ("CJK", "small", "tiny") else f"\n\n{opening}{text}\n\n"

    def _rows(self, body: str) -> Iterator[list[str]]:
        row: list[str] = []
        scanner, cell, depth = Scanner(body), "", 0
        self._floats.append("cell")
        carried: dict[int, list[str]] = {}  # by column, the text of a cell that spans rows, once for each that is left
        for before, token in scanner.pieces(_CELLS):
            depth += (token in ("{", "\\begin")) - (token in ("}", "\\end"))
            if token and (depth > 0 or token not in ("&", "\\\\", "\\tabularnewline")):
                cell += before + token
                continue
            span = re.search(r"\\multicolumn\s*\{(\d\d?)\}", cell := cell + before)
            if row and (alone := re.fullmatch(r"\s*\\([a-zA-Z]+)\s*", cell)) and alone[1] not in SKIPPED:
                cell = f"{alone[0].strip()}{{}}"  # it stands for a value, and is no layout
            text, above = self._stash.restore(self._line(cell)), carried.get(len(row))
            if height := re.search(r"\\multirow\s*(?:\[\w\])?\{(\d\d?)\}", cell):
                carried[len(row)] = ["" if len(text) > 100 else text] * (int(height[1]) - 1)
            elif above and (token == "&" or row):
                repeated = above.pop()
                text = text or repeated
            row += [text, *[""] * (int(span[1]) - 1 if span else 0)]
            cell = ""
            if token != "&":
                scanner.take(r"\[[^\]]{,20}(?:pt|ex|em|mm|cm)\]")
                yield row
                row = []
        self._floats.pop()

    def _formula(self, latex: str) -> str:
        return self._stash.keep(f"${latex}$") if (latex := _plain_math(latex)) else ""

    def _display(self, latex: str, layout: str, is_numbered: bool = False) -> str:
        """Every numbered line is counted, as in print. The numbers are shown where the text can refer to one."""
        outer, numbers = self._numbered, []
        latex = re.sub(r"\\the(?:sub)?section\b|\\(?:arabic|roman)\{\w+\}", lambda found: self.write(found[0]), latex)
        for line in _lines_of(latex) if layout else [latex]:
            labels = re.findall(r"\\label\s*\{([^{}]*)\}", line)
            if own := re.search(r"\\tag\*?\s*\{([^{}]*)\}", line):
                self._numbered = "Equation", own[1]
            elif "\\eqno" not in line and (labels or (is_numbered and line.strip() and not _UNNUMBERED.search(line))):
                numbers.append(self._count("Equation"))
            self._labels |= dict.fromkeys(labels, self._numbered)
        is_tagged = numbers and "\\label" in latex and "\\tag" not in latex
        tag = f" \\tag{{{'–'.join(dict.fromkeys([numbers[0], numbers[-1]]))}}}" if is_tagged else ""
        self._numbered, latex = outer, _plain_math(latex)
        latex = f"\\begin{{{layout}}} {latex} \\end{{{layout}}}" if layout else latex
        return self._stash.block(f"$${latex}{tag}$$")


def _lines_of(latex: str) -> Iterator[str]:
    """Of a display, but not of the matrices and cases in it."""
    start = depth = 0
    for token in _CELLS.finditer(latex):
        depth += (token[0] in ("{", "\\begin")) - (token[0] in ("}", "\\end"))
        if token[0] == "\\\\" and not depth:
            yield latex[start : token.start()]
            start = token.end()
    yield latex[start:]


def _plain_math(latex: str) -> str:
    latex = re.sub(r"\\label\s*\{[^{}]*\}|\\(?:nonumber|notag|xspace|ensuremath|protect)\b", " ", latex)
    return " ".join(latex.split())
