"""Chooses the blocks to write, from the model's probabilities."""

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Bytes
from corpusmill.core.text.jit import kernel
from corpusmill.sources.readers.html.blocks import FORMULA, INVISIBLE, LINK, NAVIGATION, PREFORMATTED, Outline, Rows
from corpusmill.sources.readers.html.features import describe
from corpusmill.sources.readers.html.measures import Matrix
from corpusmill.sources.readers.html.metadata import Metadata
from corpusmill.sources.readers.html.model import CONTEXT_COUNT, Model, predict
from corpusmill.sources.readers.html.names import TAG
from corpusmill.sources.readers.html.tidying import (
    add_title,
    asks,
    complete_lines,
    complete_tables,
    drop_empty_headings,
    drop_lone_labels,
    drop_second_copy,
)

_LIKELY = 0.48
_POSSIBLE = 0.1
_LONGEST_LABEL = 40  # bytes
_LI, _QUOTE = TAG["li"], TAG["blockquote"]


def choose_blocks(model: Model, outline: Outline, metadata: Metadata) -> NDArray[np.bool_]:
    chosen = np.zeros(len(outline.blocks), np.bool_)
    if len(chosen):
        features, layout = describe(outline, metadata, model.lexicon, CONTEXT_COUNT)
        _choose(predict(model.rounds, features, layout), outline.text, outline.blocks, outline.elements, chosen)
    kept = outline.blocks.compress(chosen)  # several times faster than indexing, for records
    sizes = kept["end"] - kept["start"]
    is_menu = kept["link_bytes"].sum() > 0.85 * sizes.sum() and sizes.max() < _LONGEST_LABEL
    if is_menu or not len(kept):
        return np.zeros_like(chosen)
    complete_lines(outline.text, outline.blocks, chosen)
    complete_tables(outline.text, outline.blocks, outline.elements, chosen)
    drop_second_copy(outline, chosen)
    if sizes.max() > _LONGEST_LABEL:  # a page of headings alone keeps them
        drop_empty_headings(outline.blocks, outline.elements, chosen)
        drop_lone_labels(outline.text, outline.blocks, outline.elements, chosen)
    add_title(outline, metadata.title or "", chosen)
    return chosen


@kernel
def _choose(probabilities: Matrix, text: Bytes, blocks: Rows, elements: Rows, chosen: NDArray[np.bool_]) -> None:
    """The likely blocks, and what a reader would miss: a heading or question over one; code or a list after."""
    surest = shown = hidden = 0.0
    for probability in probabilities:
        surest = max(surest, probability)
    threshold = max(min(_LIKELY, 0.7 * surest), 2 * _POSSIBLE)
    for index in range(len(blocks)):
        block, element = blocks[index], elements[blocks[index]["element"]]
        style, size = element["style"], block["end"] - block["start"]
        is_item = elements[element["frame"]]["tag"] == _LI and 2 * block["link_bytes"] < size
        follows = (is_item or style & (PREFORMATTED | FORMULA) > 0) and index > 0 and chosen[index - 1]
        chosen[index] = probabilities[index] > (_POSSIBLE if follows else threshold)
        if style & NAVIGATION and style & LINK:
            chosen[index] = False
        hidden += size if chosen[index] and style & INVISIBLE else 0
        shown += size if chosen[index] and not style & INVISIBLE else 0

    for index in range(len(blocks) - 1, -1, -1):
        element = elements[blocks[index]["element"]]
        if index + 1 < len(blocks) and chosen[index + 1] and probabilities[index] > _POSSIBLE:
            is_question = asks(text, blocks[index]["end"]) and not blocks[index]["link_bytes"]
            is_answered = is_question and not elements[blocks[index + 1]["element"]]["heading"]
            chosen[index] |= element["heading"] > 0 or (is_answered and elements[element["frame"]]["tag"] != _QUOTE)
        # Where most of the text is hidden, a script was meant to show it.
        if element["style"] & INVISIBLE and hidden < shown:
            chosen[index] = False
