"""Takes the line numbers out of code listings, and the listings out of the tables that lay them out."""

import itertools
import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from corpusmill.sources.readers.html.looks import UNSELECTABLE

_NUMBER = re.compile(r"\s*(\d{1,6})[.:|]?\s*")
_WHITE_SPACE = re.compile(r"[ \t\r\n]+")
_GUTTER_NAME = re.compile(r"line|gutter|\bln|select-none", re.I)


def remove_line_numbers(tree: LexborHTMLParser, listing: LexborNode) -> None:
    text = listing.text()
    if "\n" not in text.strip() and not listing.css_first("br"):  # only a style sheet breaks its lines
        for line in listing.css("span.line, span.code-line, span.token-line, pre > samp + samp"):
            line.insert_before(tree.create_node("div"))
    if not text.lstrip()[:1].isdigit():
        return
    if _counts_up(text.split()) and _is_beside_code(listing):
        listing.decompose(recursive=False)
        return
    leaves = [node for node in listing.traverse(include_text=True) if (node.text_content or "").strip()]
    kind = _kind(leaves[0].parent)
    places = [
        place
        for place, leaf in enumerate(leaves)
        if _NUMBER.fullmatch(leaf.text_content or "") and _kind(leaf.parent) == kind and not (leaf.prev or leaf.next)
    ]
    # A highlighter also wraps the numbers of real data, but those do not run into a word.
    runs_on = any(
        (leaves[place].text_content or "")[-1].isdigit() and (after.text_content or "")[:2].isalpha()
        for place in places
        for after in leaves[place + 1 : place + 2]
    )
    is_gutter = _GUTTER_NAME.search(kind[0]) or kind[1] == chr(UNSELECTABLE) or (runs_on and len(places) > 1)
    if (
        is_gutter
        and 0 < len(places) < len(leaves)
        and _counts_up([leaves[place].text_content or "" for place in places])
    ):
        for place in places:
            leaves[place].insert_before(tree.create_node("div"))  # starts a line, unless one has just started
            leaves[place].decompose(recursive=False)


def write_code_table(tree: LexborHTMLParser, cell: LexborNode) -> list[int]:
    """Replace a table of line numbers and code with a listing. Returns the ids of the cells that it has looked at."""
    body = cell.parent and cell.parent.parent
    table = body and body.parent
    if body is None or table is None or table.tag != "table":
        return []
    rows = [list(row.iter()) for row in body.iter()]
    cells = [cell.mem_id for row in rows for cell in row]
    if table.css_first("th, pre, td table") or not all(0 < len(row) <= 2 for row in rows):
        return cells
    numbers = [number for row in rows for gutter in row[:-1] for number in gutter.text(separator=" ").split()]
    has_lines = len(rows) == 1 and rows[0][-1].css_first("div.line")
    if not _counts_up(numbers) or not (has_lines or all(len(row) == 2 for row in rows)):
        return cells
    lines = []
    for *_, code in rows:
        for break_ in code.css("br"):
            break_.insert_before("\n")
        parts = code.css("div:not(:has(div))") if len(rows) == 1 else []
        lines += [part.text().strip("\n") for part in parts or [code]]
    _replace(tree, [table], lines)
    return cells


def write_code_lines(tree: LexborHTMLParser, indent: LexborNode, done: set[int]) -> None:
    """Replace a run of paragraphs that hold nothing but code, one of which is indented, with a listing."""
    line = indent.parent
    for _ in range(6):
        line = line.parent if line and line.tag not in ("div", "p") else line
    if line is None or line.parent is None or indent.mem_id in done or line.parent.mem_id in done:
        return
    done.add(line.parent.mem_id)
    for is_code, group in itertools.groupby(list(line.parent.iter()), _is_line_of_code):
        if is_code and len(run := list(group)) > 1:
            for number in (cell for part in run for cell in part.css("td.number")):
                number.decompose(recursive=False)
            _replace(tree, run, [part.text().strip("\n\t ") for part in run])


def write_code_box(tree: LexborHTMLParser, box: LexborNode, done: set[int]) -> None:
    """Replace code whose lines are the items of a numbered list, or are parted by `br`, with a listing."""
    if box.mem_id in done:
        return
    item = box.parent
    if item and item.tag == "li" and box.attrs.get("class") == "de1":  # GeSHi names each line, and not the whole
        box = item.parent or box
    done.update(inner.mem_id for inner in box.traverse())
    if box.css_first("pre, table, p, li li, sup, sub") or _lies_in_listing(box):
        return
    if len(lists := box.css("ol")) == 1:
        _replace(tree, lists, [line.text().rstrip().strip("\r\n") for line in lists[0].iter()])
    elif box.css_first("br") and len(box.css("div, li")) == 1 and "\xa0" in box.text():
        for break_ in box.css("br"):
            break_.insert_before("\u2028")
        _replace(tree, [box], [_WHITE_SPACE.sub(" ", line).strip(" ") for line in box.text().split("\u2028")])


def _lies_in_listing(node: LexborNode | None) -> bool:
    while node and node.tag != "pre":
        node = node.parent
    return node is not None


def _is_line_of_code(node: LexborNode) -> bool:
    if node.tag not in ("div", "p") or node.css_first("br, pre"):
        return False
    return "".join(node.text().split()) == "".join("".join(code.text() for code in node.css("samp")).split())


def _replace(tree: LexborHTMLParser, nodes: list[LexborNode], lines: list[str]) -> None:
    listing = tree.create_node("pre")
    listing.insert_child("\n".join(lines))
    nodes[0].insert_before(listing)
    for node in nodes:
        node.decompose(recursive=False)


def _counts_up(texts: list[str]) -> bool:
    numbers = [int(found[1]) for text in texts if (found := _NUMBER.fullmatch(text))]
    return len(numbers) == len(texts) and all(number == numbers[0] + step for step, number in enumerate(numbers))


def _kind(element: LexborNode | None) -> tuple[str, str | None]:
    attributes = element.attributes if element and element.tag not in ("pre", "samp") else {}
    return (attributes.get("class") or "").partition(" ")[0], attributes.get("look")


def _is_beside_code(listing: LexborNode) -> bool:
    cell = listing.parent
    for _ in range(2):
        cell = cell.parent if cell and cell.tag != "td" else cell
    return bool(cell and cell.tag == "td" and cell.parent and len(cell.parent.css("pre")) == 2)
