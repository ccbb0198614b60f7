"""The sections of an article, whether it comes from wikitext or from HTML."""

import re
from collections.abc import Iterable, Iterator

_APPARATUS = re.compile(
    "notes|references|footnotes|citations|sources|bibliography|further reading|external links|see also|works cited"
    "|notes and references|references and notes|einzelnachweise|weblinks|literatur|siehe auch|notes et références"
    "|références|liens externes|voir aussi|referencias|enlaces externos|véase también|примечания|ссылки"
    r"|см\. также|voci correlate|zobacz też|zie ook|ver também|se även|같이 보기"
    "|[参參]考(?:文[献獻]|[资資]料|[来來]源|[书書]目)?|[参參][见見看阅閱]|[注註][释釋解脚腳]|[脚腳][注註]"
    "|外部[链鏈连連][接结結]|延伸[阅閱][读讀]|相[关關][条條]目|出典|関連項目|外部リンク",
    re.IGNORECASE,
)
# These may also name a subject: the notes of a scale, or the sources of a river.
_EITHER = re.compile("notes|sources|literatur|[注註][释釋解]|出典", re.IGNORECASE)
_PROSE = re.compile(r"^(?![-*#:; ]|\d+\. )(?:.{40}|.{10}.*。|\x03\d+\x03$)", re.M)  # a paragraph, a table or a listing
_TOP_HEADING = re.compile(r"\n(?===[^=\n][^\n]*==[ \t]*\n)")
# An item that points outside the wiki, or is only a template, such as a citation.
_OUTWARD = re.compile(r"[*#]++ *+(?:.*(?:\[(?:https?:)?//|\bISBN\b)|\{\{[^{}]*\}\}\W*$)")
_NO_TEXT = re.compile(r"\W*$|[=|}]|\{\{[^}]*+(?:\}\}\W*)?$|\[\[[^\]:]*+:[^\]]*+\]\]\W*$")

Section = tuple[int, str, str]  # the level, the heading and the body; the opening has level 0


def without_apparatus(sections: Iterable[Section]) -> Iterator[Section]:
    """Leave out the sections that hold only references or links."""
    skipping = 0
    for level, title, body in sections:
        if not skipping or level <= skipping:
            is_subject = _EITHER.fullmatch(title) and _PROSE.search(body)
            skipping = level if _APPARATUS.fullmatch(title) and not is_subject else 0
        if not skipping:
            yield level, title, body


def without_closing_links(wikitext: str) -> str:
    """Leave out the lists of links and books that end an article, whatever its language calls them."""
    parts = _TOP_HEADING.split(wikitext)
    for place in reversed(range(1, len(parts))):
        lines = [line for line in parts[place].split("\n") if not _NO_TEXT.match(line)]
        if any(line[0] not in "*#" for line in lines):
            break
        if 4 * sum(bool(_OUTWARD.match(line)) for line in lines) >= 3 * len(lines) > 0:
            del parts[place]
    return "\n".join(parts)


def join_sections(sections: Iterable[Section]) -> str:
    """A heading with nothing under it is left out."""
    parts: list[str] = []
    waiting: dict[int, str] = {}
    for level, title, body in sections:
        waiting = {above: heading for above, heading in waiting.items() if above < level}
        if title:
            waiting[level] = f"{'#' * max(2, level)} {title}"
        if body:
            parts += *waiting.values(), body
            waiting = {}
    return "\n\n".join(parts)
