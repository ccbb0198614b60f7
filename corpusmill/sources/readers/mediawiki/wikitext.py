"""Wikitext to Markdown: headings, lists, tables, code and formulas, without references, pictures or categories.

Like MediaWiki, it makes one pass over the text for each kind of markup, and builds no tree. No pattern can run past the
opening of its next match and then fail, so time is linear whatever is left open.
"""

import html
import re
from collections.abc import Callable, Collection, Iterator
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

from corpusmill.core.text.holes import HOLE, drop_holes
from corpusmill.core.text.markdown_writer import (
    END_SCRIPT,
    LOWER,
    RAISE,
    Stash,
    fenced,
    format_table,
    formula,
    list_marker,
    without_controls,
    write_scripts,
)
from corpusmill.sources.readers.mediawiki.chinese import Script, choose_variant, favoured_script, in_script
from corpusmill.sources.readers.mediawiki.expansion import MAX_DEPTH, UNKNOWN, TooDeepError, close_gaps, expand
from corpusmill.sources.readers.mediawiki.sections import (
    Section,
    join_sections,
    without_apparatus,
    without_closing_links,
)
from corpusmill.sources.readers.mediawiki.tables import parse_table, without_holes
from corpusmill.sources.readers.mediawiki.templates import NOTHING


def _element(names: str) -> str:
    """Its groups are the name, the attributes and the content."""
    return rf"((?i:{names}))\b([^<>]*+)(?:(?<=/)>|>((?:[^<]++|<(?!/?(?i:\1)\b))*+)</(?i:\1)\s*>)"


_UNSEEN = "ref|references|templatestyles|includeonly|inputbox|indicator|section"
_PICTURES = "gallery|imagemap|timeline|score|graph|mapframe|maplink|hiero|categorytree|pages"
_LITERAL = "nowiki|math|chem|ce|pre|source|syntaxhighlight"
_NOT_WIKITEXT = re.compile(rf"<(?:!--(?s:.*?)(?:-->|\Z)|{_element(f'{_UNSEEN}|{_PICTURES}|{_LITERAL}')})")
_COMMENT, _TABLE_END, _BREAK = "\x04", "\x05", "\u2028"
_COMMENT_LINE = re.compile(f"\n{_COMMENT}[ {_COMMENT}]*+(?=\n)")
_ENCLOSING = re.compile("<" + _element("code|tt|poem|blockquote|s|del|strike|rt|rp"))
_HIDDEN = re.compile(r"<(span|div)\b(?>[^<>]*?display: ?none)[^<>]*+>(?:[^<]++|<(?!/?\1\b))*+</\1>")
_TAG = re.compile(r"<(/?)([a-zA-Z]+\d?)(?=[\s/>])([^<>]*+)>")
_INLINE_TAGS = (
    "span font small big b i u em strong var kbd samp abbr cite dfn ins mark bdi bdo time data ruby rb wbr noinclude "
    "onlyinclude nowiki ref references code tt s del strike tbody thead tfoot"
)
# What an opening and a closing tag become. Those of blocks become wikitext.
_TAGS = {
    **dict.fromkeys(_INLINE_TAGS.split(), ("", "")),
    **dict.fromkeys(("p", "div", "center", "hr", "blockquote", "poem", "ul", "ol", "dl"), ("\n\n", "\n\n")),
    **{f"h{level}": ("\n" + "=" * level, "=" * level + "\n") for level in range(1, 7)},
    **{"br": (_BREAK, _BREAK), "q": ("“", "”"), "sup": (RAISE, END_SCRIPT), "sub": (LOWER, END_SCRIPT)},
    **{"li": ("\n*", ""), "dt": ("\n;", ""), "dd": ("\n:", ""), "caption": ("\n|+", "")},
    **{"table": ("\n{|\n", "\n|}\n"), "tr": ("\n|-\n", ""), "td": ("\n| @|", ""), "th": ("\n! @|", "")},
}
_VARIANT_MARKUP = re.compile(r"-\{(?:([A-Za-z; -]{,20})\|)?((?:[^-}]++|-(?!\{)|\}(?!-))*+)\}-")
_VARIANT = re.compile(r"(?:\A|;)\s*+(?:[^;:=]*+=>\s*)?((?:zh|sr|kk|uz|ku|gan)(?:-[a-zA-Z]+)?)\s*:")
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]|:\n]*+\|(?=[^\[\]]++\]\])|(?=[^\[\]|:\n]++\]\]))([^\[\]]++)\]\]")
_LINK = re.compile(r"\[\[(?!\[)((?:[^\[\]]++|\[[^\[\]]*+\]|\[(?!\[)|\](?!\]))*+)\]\]")
_WEB_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^\s\[\]]++ *+([^\[\]\n]*+)\]")
_MEDIA = {"file", "image", "category", "文件", "档案", "檔案", "图像", "圖像", "图片", "圖片", "分类", "分類"}
_MEDIA_NAME = re.compile(r"\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|wav|mp3|mid|pdf|djvu)\Z", re.I)
_OTHER_LANGUAGE = re.compile(r"(?!doi|hdl|rfc|mw|voy)[a-z]{2,3}(?:-[a-z-]+)?|simple")
_FLOATS = re.compile(r"(?:\A|\|)\s*(?:thumb|frame|left|right|mini|vignette|мини|[缩縮]略[图圖])")
_GLYPH_SIZE = re.compile(r"(?:\A|\|)x?[1-3]?\dpx")
# An apostrophe beside italics, as in ''Titanic'''s and l'''Iliade''.
_APOSTROPHE = re.compile(r"''(?:(?<!''')([^'\n]++')''(?=s\b)|(?<=\b[lLdD]'')('[^'\n]++)''(?!'))")
_EMPHASIS = re.compile("''(?:'''|'(?!'))?")
_SWITCH = re.compile(
    "__[A-Z_]{,20}(?:TOC|SECTION|INDEX|GALLERY|CONVERT|NOTC|NOCC|DISAMBIG|INHALTSVERZEICHNIS)[A-Z_]{,20}__"
)
_RULE = re.compile("\n----+")
_TABLE_EDGE = re.compile(r"\n[ \t:]*+(\{\||\|\})")
_HEADING = re.compile(r"\n(={1,6})([^\n]+)\1[ \t]*(?=\n)")
_ENTITY = re.compile(r"&#?\w{1,30};")
_SPACES = re.compile("  +")
_ASIDE = re.compile(r" \(([^()\n]*+)\)|（([^（）\n]*+)）")
_KINDS_OF_LINE = {**dict.fromkeys("*#:;", "list"), " ": "listing", "|": "row", "!": "row", "": "blank"}


class Article(NamedTuple):
    text: str
    omitted: int


def wikitext_to_markdown(source: str, title: str = "", language: str = "en", hidden: Collection[str] = ()) -> Article:
    """`hidden` holds the wiki's own names for its namespaces of files and categories, in lower case."""
    script = favoured_script(source) if language == "zh" or "-{zh" in source else "simplified"
    page = _Page(language, script, {*_MEDIA, *hidden})
    text = page.write(f"\n{without_controls(source)}\n")
    if text and title:
        text = f"# {without_controls(title)}\n\n{text}"
    return Article(page.stash.restore(page.converted(text)), page.omitted)


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _tag(tag: re.Match[str]) -> str:
    written = _TAGS.get(tag[2].lower())
    return written[bool(tag[1])].replace("@", " ".join(tag[3].split())) if written else tag[0]


class _Page:
    def __init__(self, language: str, script: Script, hidden: set[str]) -> None:
        self._language, self._script, self._hidden = language, script, hidden
        self.stash, self.omitted = Stash(), 0

    def write(self, text: str) -> str:
        text = _COMMENT_LINE.sub("", _NOT_WIKITEXT.sub(self._not_wikitext, text)).replace(_COMMENT, "")
        text = text if self._language == "en" else without_closing_links(text)
        text = expand(text, self._language, self._script, self.stash)
        text = _innermost_first(_VARIANT_MARKUP, self._variant, text, "-{")
        text = _WEB_LINK.sub(lambda link: link[1] or NOTHING, "".join(_PLAIN_LINK.split(text)))
        text = _innermost_first(_LINK, self._link, text, "[[")
        text = _EMPHASIS.sub("", _APOSTROPHE.sub(lambda words: words[1] or words[2], _SWITCH.sub(NOTHING, text)))
        text = close_gaps(_HIDDEN.sub(NOTHING, text))
        for unclosed in ("{{", "[["):
            text = text.replace(unclosed, HOLE)
        text = self._tables(_TAG.sub(_tag, _ENCLOSING.sub(self._enclosing, _RULE.sub("\n\n", text))))
        sections = without_apparatus(self._sections(text))
        return join_sections((level, self._whole(title), self._body(body)) for level, title, body in sections)

    def converted(self, text: str) -> str:
        return in_script(text, self._script) if self._language == "zh" else text

    def _not_wikitext(self, element: re.Match[str]) -> str:
        if not element[1]:
            return _COMMENT
        name, attributes, content = element[1].lower(), element[2], element[3] or ""
        match name:
            case "math":
                return self.stash.keep(formula(content, "block" in attributes))
            case "chem" | "ce":
                return self.stash.keep(formula(f"\\ce{{{content}}}"))
            case "nowiki":
                return self.stash.keep(_unescape(content))
            case "pre":
                content = _innermost_first(_VARIANT_MARKUP, self._variant, re.sub("</?nowiki>", "", content), "-{")
                return self.stash.block(fenced(_unescape(content)))
            case "source" | "syntaxhighlight" if "inline" in attributes:
                return self.stash.keep(f"`{content}`")
            case "source" | "syntaxhighlight":
                language = re.search(r"lang\s*=\s*[\"']?(\w+)", attributes)
                return self.stash.block(fenced(content, language[1] if language else ""))
        return UNKNOWN if name in _PICTURES.split("|") else NOTHING

    def _variant(self, markup: re.Match[str]) -> str:
        flags, text = markup[1] or "", markup[2]
        if re.search("[HTD]|^-$", flags):  # a rule for the rest of the page, or for its title
            return ""
        opening, *parts = _VARIANT.split(text)
        if parts and not opening and "R" not in flags:
            texts = {name: own.strip().rstrip(";") for name, own in zip(parts[::2], parts[1::2], strict=True)}
            return choose_variant(texts, self._script)
        # It is shown as written, in either script.
        return re.sub(r"[\u3400-\u9fff]+", lambda run: self.stash.keep(run[0]), text)

    def _link(self, link: re.Match[str]) -> str:
        target, _, label = link[1].partition("|")
        prefix, colon, name = (part.strip() for part in target.partition(":"))
        if (
            prefix
            and colon
            and (prefix.lower() in self._hidden or _MEDIA_NAME.search(name))
            and prefix.lower() != "media"
        ):
            around = (
                link.string[max(0, link.start() - 2) : link.start()] + "|" + link.string[link.end() : link.end() + 2]
            )
            is_in_sentence = re.search(r"\w ?\| ?[\w.,。，]", around)
            is_in_flow = _MEDIA_NAME.search(name) and not _FLOATS.search(label) and re.search(r"\n:?\|\s", around)
            return UNKNOWN if is_in_flow or (is_in_sentence and _GLYPH_SIZE.search(label)) else NOTHING
        if colon and not label and _OTHER_LANGUAGE.fullmatch(prefix):
            return NOTHING
        return label or target.strip().lstrip(":")

    def _enclosing(self, element: re.Match[str]) -> str:
        name, text = element[1].lower(), element[3] or ""
        if name in ("rt", "rp") or not text.strip():
            return ""
        if name in ("s", "del", "strike"):
            return f"~~{text}~~"
        if name == "blockquote":
            text = _TAG.sub(_tag, _ENCLOSING.sub(self._enclosing, text))
            quoted = self.stash.restore(self.converted(self._body(text.strip())))
            return self.stash.block(re.sub("(?m)^", "> ", quoted).replace("> \n", ">\n")) if quoted else "\n\n"
        if HOLE in text:
            return f"\n\n{HOLE}\n\n" if name == "poem" else HOLE
        if name == "poem":
            lines = _TAG.sub(_tag, re.sub(r"<br ?/?>\n?", "\n", text)).strip().split("\n")
            return self.stash.block(self.converted("\n".join(self._inline(line.lstrip(":")) for line in lines)))
        return self.stash.keep(f"`{self._inline(_TAG.sub(_tag, text))}`")

    def _tables(self, text: str) -> str:
        opening, *parts = _TABLE_EDGE.split(text)
        open_tables = [[opening]]

        def close() -> None:
            table = self._table("".join(open_tables.pop()))
            open_tables[-1].append(table)

        for edge, following in zip(parts[::2], parts[1::2], strict=True):
            if edge == "{|":
                open_tables.append([])
            elif len(open_tables) > 1:
                close()
            if len(open_tables) > MAX_DEPTH:
                raise TooDeepError
            open_tables[-1].append(following)
        while len(open_tables) > 1:
            close()
        return "".join(open_tables[0])

    def _table(self, body: str) -> str:
        caption, rows = parse_table(body)
        holds_blocks = len(rows) == 1 and any("\n" in cell.text or "\x03" in cell.text for cell in rows[0])
        if holds_blocks or _TABLE_END in body or "\n==" in body:  # it only sets other blocks side by side
            return (
                f"\n\n{caption}" + "".join(f"\n\n{cell.text}" for row in rows for cell in row) + f"\n\n{_TABLE_END}\n"
            )
        rows = [[cell._replace(text=self._cell(cell.text)) for cell in row] for row in rows]
        grid, omitted = without_holes(rows)
        if omitted and not grid:
            return f"\n\n{HOLE}\n\n{_TABLE_END}\n"
        self.omitted += omitted
        table = format_table([[self.stash.restore(self.converted(text)) for text in row] for row in grid])
        return f"\n\n{caption}{self.stash.block(table)}\n\n{_TABLE_END}\n"

    def _cell(self, text: str) -> str:
        return self._inline(re.sub(r"(?:\A|\n)[*#:;]+|\n", " ", text) if "\n" in text else text)

    def _sections(self, text: str) -> Iterator[Section]:
        opening, *parts = _HEADING.split(text.replace(_TABLE_END, "") + "\n")
        yield 0, "", opening
        for marks, title, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            yield len(marks), self._inline(title), body

    def _inline(self, text: str, line_break: str = " ") -> str:
        text = _unescape(text) if "&" in text else text
        if RAISE in text or LOWER in text or END_SCRIPT in text:
            text = write_scripts(text)
        text = text.replace("\xa0", " ").replace("\t", " ").replace(_BREAK, line_break)
        return (_SPACES.sub(" ", text) if "  " in text else text).strip()

    def _whole(self, text: str) -> str:
        """Where a hole lies in brackets, only that aside is lost, and not the sentence."""
        if HOLE not in text:
            return text
        text, omitted = drop_holes(_ASIDE.sub(self._aside, text))
        self.omitted += omitted
        return text

    def _aside(self, aside: re.Match[str]) -> str:
        if HOLE not in aside[0]:
            return aside[0]
        self.omitted += 1
        parts = [part.strip() for part in re.split("[;；]", aside[1] or aside[2]) if HOLE not in part and part.strip()]
        return "" if not parts else f" ({'; '.join(parts)})" if aside[1] else f"（{'；'.join(parts)}）"

    def _body(self, text: str) -> str:
        blocks: list[str] = []
        for kind, group in groupby(text.split("\n"), lambda line: _KINDS_OF_LINE.get(line[:1], "prose")):
            lines = list(group) if kind != "blank" else []
            if kind == "list":
                blocks += self._list(lines)
            elif kind == "row":  # of a table that a template opened
                blocks.append(HOLE)
            elif kind == "listing" and sum(not line.isspace() for line in lines) > 1:
                code = dedent(write_scripts(_unescape("\n".join(lines)))).replace(_BREAK, "\n")
                blocks.append(HOLE if HOLE in code else self.stash.keep(fenced(code)))
            elif lines:
                blocks.append(self._inline(" ".join(lines), _BREAK))
        text = self._whole("\n\n".join(filter(None, blocks)))
        return re.sub(f" ?{_BREAK}[ {_BREAK}]*", "\n", text) if _BREAK in text else text

    def _list(self, lines: list[str]) -> Iterator[str]:
        """Terms and indented lines become paragraphs."""
        items: list[str] = []
        counts: list[int] = []
        marks = ""
        for line in lines:
            depth = len(line) - len(line.lstrip("*#:;"))
            marks = _under_bullets(line[:depth], marks)
            kinds, text = marks.replace(":", "").replace(";", "")[:MAX_DEPTH], self._inline(line[depth:])
            continues = marks[-1] in ":;"
            counts = [*counts, *[0] * len(kinds)][: len(kinds)]
            if not continues and kinds:
                counts[-1] += 1
            if not re.search(f"[\\w{HOLE}]", text):
                continue
            if kinds:
                indent = "".join("   " if kind == "#" else "  " for kind in kinds[: None if continues else -1])
                items.append(
                    indent + ("" if continues else list_marker(counts[-1]) if kinds[-1] == "#" else "- ") + text
                )
            else:
                yield from ("\n".join(items), text)
                items = []
        yield "\n".join(items)


def _under_bullets(marks: str, above: str) -> str:
    """After `*`, a line that begins `:*` looks like one that begins `**`."""
    if marks[0] != ":" or marks == ":":
        return marks
    levels = min(len(marks) - len(marks.lstrip(":")), len(above) - len(above.lstrip("*")))
    return "*" * levels + (marks[levels:] or ":")


def _innermost_first(pattern: re.Pattern[str], write: Callable[[re.Match[str]], str], text: str, opening: str) -> str:
    for _ in range(8):
        if opening in text:
            text = pattern.sub(write, text)
    return text
