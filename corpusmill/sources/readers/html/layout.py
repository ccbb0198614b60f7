"""Writes the line breaks and gaps that only an inline style makes, so that "at 9" and "5 days" do not become 95."""

import re
from itertools import pairwise

from selectolax.lexbor import LexborHTMLParser, LexborNode

from corpusmill.sources.readers.html.looks import KEEPS_LINES, OWN_LINE

_RUNS_ON = re.compile(r"[A-Za-z\d][\d$£€¥]")  # other neighbours may be parts of a price, or the letters of a heading
_INLINE = ("a", "mark", "span")


def write_layout(tree: LexborHTMLParser, node: LexborNode, look: int, in_listing: bool) -> None:
    if look == OWN_LINE:
        if node.parent and node.text().strip():
            node.insert_before(tree.create_node("div"))
            node.insert_after(tree.create_node("div"))
    elif in_listing:
        return
    elif look == KEEPS_LINES:
        for text in own_texts(node):
            _break_lines(tree, text)
    else:
        for left, right in pairwise(list(node.iter(include_text=True))):
            if left.tag in _INLINE and right.tag in _INLINE and _RUNS_ON.match(left.text()[-1:] + right.text()[:1]):
                right.insert_before(" ")


def own_texts(node: LexborNode) -> list[LexborNode]:
    """Without those of the elements inside, which may have a style of their own."""
    return [child for child in node.iter(include_text=True) if (child.text_content or "").strip()]


def _break_lines(tree: LexborHTMLParser, text: LexborNode) -> None:
    first, *others = text.text().split("\n")
    if others:
        text.insert_before(first)
        for line in others:
            text.insert_before(tree.create_node("br"))
            text.insert_before(line)
        text.decompose(recursive=False)
