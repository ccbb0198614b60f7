"""Leaves out the sentence or block around something that a reader cannot write, such as an unknown wiki template.

The reader writes `HOLE` in its place, calls `drop_holes` on the finished Markdown, and puts the count in
`Record.omitted`. A paragraph must be on one line.
"""

import re
from collections.abc import Iterator

HOLE = "\x07"  # `without_controls` removes it from the input

_BLOCK = re.compile(r"^[ \t]*(`{3,})[^`\n]*\n(?s:.*?)(?:^[ \t]*\1$|\Z)\n?|(?:^\|.*\n?)+|.+\n?", re.M)
_LINE_MARKS = re.compile(r"[ \t>]*(?:(?:[-*]|\d+\.|\(?\w[.)]) (?=\S))?")
_FULL_STOPS = "。！？｡।॥؟۔።፧։။។།"  # these need no space after them
_CLOSERS = "\"'”’»)）」』*_"
_STOP = re.compile(rf"(?:[{_FULL_STOPS}][{_CLOSERS}]*\s*|[.!?…](?: ?»)?[{_CLOSERS}]*(?:\[[\d, –-]+\])*\s+)")
# No sentence ends inside these, so that a bracket or a quotation never loses its other half.
_ENCLOSED = re.compile(
    r"`[^`]*`|\$[^$\s][^$]*(?<=\S)\$(?!\d)|\([^()]*\)|（[^（）]*）|“[^“”]*”|「[^「」]*」|《[^《》]*》|«[^«»]*»"
    r'|(?<!\w)"[^"]*"'
)
# An initial, a title, an ordinal as in `3. Mai`, or the like. A wrong guess only loses one more sentence.
_ABBREVIATION = re.compile(
    r"(?<![\w’'°-])(?:[^\W\d]|\d\d?|[IVX]+|[A-Z][bcdfghj-np-tv-xz]{1,3}|No|Co|Inc|Prof|Gen|Col|Capt|Rev|Gov|Sen|Rep|Hon"
    r"|Fig|Eqs?|Sec|Ref|[Vv]ol|Op|Mme|Sra|al|ca|cf|vs|pp|no|approx|bzw|vgl|ул|им|св)\Z"
)
_BARE_HOLE = re.compile(rf"[ >]*{HOLE}[{HOLE}\s.,;。，]*(?:\([\w.]{{1,8}}\)\s*)?")  # it may have an equation's number
_INTRODUCES = re.compile(r"(?:[:：]|(?:as follows|如下(?:所示)?)[.。])\Z")
_UNFINISHED = re.compile(r"(?:(?:\S |\A)[a-zß-ÿа-я]+,?|[\u3400-\u9fff]{5}，?)\Z")
_GOES_ON = re.compile(r"(?![a-z]\. )[a-zß-ÿа-я]+[ ,.]|Where\b|其中|式中")


def drop_holes(markdown: str) -> tuple[str, int]:
    """The text without each sentence, heading, table row or listing that has a `HOLE`, and their number.

    A paragraph that is lost whole takes the sentence that leads into it. If it was only a hole, such as a displayed
    formula, it also takes the rest of that sentence below it.
    """
    if HOLE not in markdown:
        return markdown, 0
    kept: list[str] = []  # the blank lines before each block, and the block
    count, end, gap, is_emptied, is_open, may_lead = 0, 0, "", False, False, False
    for block in _BLOCK.finditer(markdown):
        blank_lines, end = markdown[end : block.start()], block.end()
        text, lost = _without_holes(block[0]) if HOLE in block[0] else (block[0], 0)
        if is_open and _GOES_ON.match(block[0]):
            text = _without_holes(HOLE + block[0])[0]
        count, gap = count + lost, gap or blank_lines
        is_bare = bool(lost and _BARE_HOLE.fullmatch(block[0]))
        is_emptied = not text and (is_emptied or bool(blank_lines)) and not block[0].startswith("#")
        if text:
            kept += gap, text
            gap, may_lead = "", True
        elif is_emptied and may_lead and markdown[end : end + 1] in ("", "\n") and _leads_on(kept[-1], is_bare):
            kept[-1], may_lead = _without_holes(kept[-1].rstrip() + HOLE)[0], False
            if not kept[-1]:
                del kept[-2:]
        is_open = is_bare
    return "".join(kept).strip("\n"), count


def _leads_on(block: str, into_bare_hole: bool) -> bool:
    if block.lstrip().startswith(("#", "|", "```", "$$")):
        return False
    ending = block.rstrip()[-80:]
    is_prose = not block.lstrip().startswith("- ")
    return bool(_INTRODUCES.search(ending) or (into_bare_hole and is_prose and _UNFINISHED.search(ending)))


def _without_holes(block: str) -> tuple[str, int]:
    if block.startswith("|"):
        rows = block.splitlines(keepends=True)
        whole = [row for row in rows if HOLE not in row]
        return ("", 1) if HOLE in rows[0] or len(whole) <= 2 else ("".join(whole), len(rows) - len(whole))
    if re.match(r"[ \t]*(?:```|#+ |\$\$)", block):
        return "", 1
    marks = match[0] if (match := _LINE_MARKS.match(block)) else ""
    sentences = list(_sentences(block[len(marks) :]))
    whole = [sentence for sentence in sentences if HOLE not in sentence]
    text = "".join(whole).strip()
    return text and f"{marks}{text}\n", len(sentences) - len(whole)


def _sentences(line: str) -> Iterator[str]:
    masked = _ENCLOSED.sub(lambda span: span[0][0] + "x" * (len(span[0]) - 3) + span[0][1:][-2:], line)
    start = 0
    for stop in _STOP.finditer(masked):
        following = line[stop.end() : stop.end() + 1]
        is_abbreviated = stop[0].rstrip() == "." and _ABBREVIATION.search(line, max(0, stop.start() - 6), stop.start())
        if stop[0][0] in _FULL_STOPS or not (is_abbreviated or following.islower() or following in (",", ".")):
            yield line[start : stop.end()]
            start = stop.end()
    yield line[start:]
