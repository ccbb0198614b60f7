"""Computes each block's features: its own text, its neighbours, the elements around it and the page as a whole.

Training and extraction both call `describe`, so a change here needs a new model: scripts/train_extractor.py.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.jit import kernel
from corpusmill.core.trees import put
from corpusmill.sources.readers.html.blocks import Outline, Rows
from corpusmill.sources.readers.html.measures import (
    ENDING,
    IN_TITLE,
    INPUTS,
    LEXICON_SIZE,
    LINKED,
    MEASURES,
    ONE,
    PICTURES,
    PROSE,
    SIZE,
    STOPS,
    TONE,
    WORDS,
    WORST,
    Indexes,
    Lexicon,
    Matrix,
    first_places,
    measure_blocks,
)
from corpusmill.sources.readers.html.metadata import Metadata
from corpusmill.sources.readers.html.names import BLOCK, ROLE, ROLE_COUNT, TAG, TRAITS

_KINDS = (
    "newsarticle",
    "article blogposting",
    "discussionforum qapage discourse discuz bulletin",
    "product",
    "wordpress",
)
LEVELS = 4  # of elements around a block
FEATURE_COUNT = 106 + ROLE_COUNT + len(_KINDS)
_P = TAG["p"]
_PAGE_ROLES = tuple(ROLE[name] for name in ("article", "post", "comment", "signature", "card"))


class Layout(NamedTuple):
    """What the later rounds of the model need to know of a page's blocks."""

    sizes: Matrix
    ranges: Indexes  # [block, level]: the first and end block of the element around it
    families: Indexes  # blocks with the same path share a number
    remarks: Matrix  # above 0 in what is named as a comment


def describe(outline: Outline, metadata: Metadata, lexicon: Lexicon, spare_columns: int = 0) -> tuple[Matrix, Layout]:
    *_, blocks, elements, names = outline
    count = len(blocks)
    measures = measure_blocks(outline, metadata, lexicon).measures
    features = np.zeros((count, FEATURE_COUNT + spare_columns), np.float32)
    sums = _running_sums(measures)

    ranges, families = np.empty((count, LEVELS, 2), np.int32), first_places(elements["path"][blocks["element"]])
    column = _describe_text(blocks, elements, measures, sums, features)
    column = _describe_surroundings(blocks, elements, measures, sums, ranges, families, features, column)
    roles = _describe_names(blocks, elements, names, lexicon, sums, features, column)
    features[:, roles + ROLE_COUNT : FEATURE_COUNT] = [
        any(word in metadata.kinds for word in kind.split()) for kind in _KINDS
    ]
    layout = Layout(measures[:, SIZE].copy(), ranges, families, features[:, roles + ROLE["comment"]].copy())
    return features, layout


@kernel
def _running_sums(measures: Matrix) -> NDArray[np.float64]:
    sums = np.zeros((len(measures) + 1, PROSE + 1))
    for index in range(len(measures)):
        for measure in range(PROSE + 1):
            sums[index + 1, measure] = sums[index, measure] + measures[index, measure]
    return sums


@kernel
def _describe_text(blocks: Rows, elements: Rows, measures: Matrix, sums: NDArray[np.float64], features: Matrix) -> int:
    """The block itself, its neighbours, and its place after the page's title and the last heading."""
    count, title, best, column = len(blocks), 0, 0.0, 0
    for index in range(count):
        level = elements[blocks[index]["element"]]["heading"]
        likeness = measures[index, IN_TITLE] * min(measures[index, WORDS], 8) / 8 + (0.6 / level if level else 0)
        if likeness > best:
            title, best = index, likeness
    all_size, all_prose, heading = sums[count, SIZE], sums[count, PROSE] + 1, 0
    for index in range(count):
        block, own, row = blocks[index], measures[index], features[index]
        element, length = elements[block["element"]], block["end"] - block["start"]
        heading = index if element["heading"] else heading
        holder = element
        while not TRAITS[holder["tag"]] & BLOCK and holder["parent"]:
            holder = elements[holder["parent"]]
        column = put(
            row, 0, (own[SIZE], own[LINKED] / own[SIZE], own[TONE] / own[SIZE], own[STOPS], own[PICTURES], own[INPUTS])
        )
        for measure in range(WORDS, MEASURES):
            row[column], column = own[measure], column + 1
        column = put(row, column, (block["bold_bytes"] / length, block["code_bytes"] / length, block["links"] / 1))
        column = put(row, column, (block["breaks"] / 1, element["heading"] / 1, (holder["tag"] == _P) / 1))
        column = put(
            row,
            column,
            (holder["tag"] / 1, elements[holder["parent"]]["tag"] / 1, (element["depth"] - holder["depth"]) / 1),
        )
        column = put(row, column, (all_size, all_prose, all_prose / all_size, best, index / count))
        column = put(row, column, (sums[index, PROSE] / all_prose, 1 - sums[index + 1, PROSE] / all_prose))
        column = put(
            row,
            column,
            ((index - title) / 1, sums[index, PROSE] - sums[title, PROSE], sums[index, LINKED] - sums[title, LINKED]),
        )
        above = measures[heading]
        column = put(
            row,
            column,
            ((index - heading) / 1, above[TONE] / above[SIZE] / 1, above[WORST] / 1, above[LINKED] / above[SIZE] / 1),
        )
        for step in (-1, 1):
            other = min(max(index + step, 0), count - 1)
            near, depth = measures[other], elements[blocks[other]["element"]]["depth"]
            column = put(row, column, (near[SIZE], near[LINKED] / near[SIZE], near[TONE] / near[SIZE], near[ENDING]))
            first, end = (max(index - 5, 0), index) if step < 0 else (index + 1, min(index + 6, count))
            size = sums[end, SIZE] - sums[first, SIZE] + 1
            column = put(
                row, column, ((depth - element["depth"]) / 1, size, (sums[end, LINKED] - sums[first, LINKED]) / size)
            )
    return column


@kernel
def _describe_surroundings(
    blocks: Rows,
    elements: Rows,
    measures: Matrix,
    sums: NDArray[np.float64],
    ranges: Indexes,
    families: Indexes,
    features: Matrix,
    first_column: int,
) -> int:
    """Totals over the nearest elements that hold more than the block, and over the blocks that share its path."""
    count, column = len(blocks), first_column
    wider = np.zeros(len(elements), np.int32)
    for index in range(1, len(elements)):
        element, parent = elements[index], elements[elements[index]["parent"]]
        same = parent["end_block"] - parent["first_block"] == element["end_block"] - element["first_block"]
        wider[index] = wider[element["parent"]] if same else element["parent"]
    nearest, own_prose = np.zeros(count, np.int32), np.zeros(len(elements))
    family_sums = np.zeros((count, PROSE + 1))
    most_prose, densest, largest_family = 1.0, 0, 1.0
    for index in range(count):
        around = blocks[index]["element"]
        around = nearest[index] = (
            around if elements[around]["end_block"] - elements[around]["first_block"] > 1 else wider[around]
        )
        own_prose[around] += measures[index, PROSE]
        own_prose[wider[around]] += measures[index, PROSE] / 2
        for measure in range(PROSE + 1):
            family_sums[families[index], measure] += measures[index, measure]
        largest_family = max(largest_family, family_sums[families[index], PROSE])
    for index in range(len(elements)):
        if own_prose[index] > most_prose:
            most_prose, densest = own_prose[index], index

    all_prose = sums[count, PROSE] + 1
    for index in range(count):
        row, around, column = features[index], nearest[index], first_column
        for level in range(LEVELS):
            first, end = elements[around]["first_block"], elements[around]["end_block"]
            ranges[index, level, 0], ranges[index, level, 1] = first, end
            low, high = sums[first], sums[end]
            size, parts = high[SIZE] - low[SIZE] + 1, high[ONE] - low[ONE]
            column = put(
                row, column, (parts, size / parts, (high[LINKED] - low[LINKED]) / size, (high[TONE] - low[TONE]) / size)
            )
            column = put(row, column, ((high[PROSE] - low[PROSE]) / all_prose, own_prose[around] / most_prose))
            if level < 2:
                pictures, inputs = high[PICTURES] - low[PICTURES], high[INPUTS] - low[INPUTS]
                column = put(row, column, (pictures / parts, inputs / parts, (index - first) / 1, (end - index) / 1))
            around = wider[around]
        first, end = elements[densest]["first_block"], elements[densest]["end_block"]
        beyond = index - first if index < first else max(index + 1 - end, 0)
        column = put(row, column, (beyond / 1, (sums[end, PROSE] - sums[first, PROSE]) / all_prose))
        family = family_sums[families[index]]
        column = put(
            row,
            column,
            (family[ONE], family[SIZE] / family[ONE], family[LINKED] / family[SIZE], family[TONE] / family[SIZE]),
        )
        column = put(
            row, column, (family[PROSE] / all_prose, family[PROSE] / largest_family, family[STOPS] / family[SIZE])
        )
    return column


@kernel
def _describe_names(
    blocks: Rows,
    elements: Rows,
    names: NDArray[np.int64],
    lexicon: Lexicon,
    sums: NDArray[np.float64],
    features: Matrix,
    first_column: int,
) -> int:
    """What the tags and class names above a block say; one that wraps most of the page says little about it.

    Returns the column of the first role.
    """
    count, all_prose, all_size = len(blocks), sums[len(blocks), PROSE] + 1, sums[len(blocks), SIZE] + 1
    # For each element: the worst, best, summed and nearest weight of the names down to it, then the roles' shares.
    passed = np.zeros((len(elements), 6 + ROLE_COUNT), np.float32)
    page_roles = np.zeros(ROLE_COUNT)
    for index in range(1, len(elements)):
        element, own = elements[index], passed[index]
        first, end = element["first_block"], element["end_block"]
        if first == end:
            continue
        for place in range(len(own)):
            own[place] = passed[element["parent"], place]
        share = (sums[end, PROSE] - sums[first, PROSE]) / all_prose * 0.8 + (
            sums[end, SIZE] - sums[first, SIZE]
        ) / all_size * 0.2
        total = worst = best = 0
        for place in range(element["first_name"], element["end_name"]):
            weight = lexicon[names[place] & (LEXICON_SIZE - 1)]
            total, worst, best = total + weight, min(worst, weight), max(best, weight)
        if total:
            mean = total / np.sqrt(element["end_name"] - element["first_name"])
            own[0], own[1] = min(own[0], worst * (1 - share)), max(own[1], best)
            own[2], own[3], own[4], own[5] = own[2] + mean * (1 - share), own[3] / 2 + mean, mean, worst
        for role in range(ROLE_COUNT if element["roles"] else 0):
            if element["roles"] >> role & 1:
                own[6 + role] = 1.01 - share
    for index in range(count):
        own = passed[blocks[index]["element"]]
        for role in range(ROLE_COUNT):
            page_roles[role] += (sums[index + 1, PROSE] - sums[index, PROSE]) / all_prose * (own[6 + role] > 0.3)
    for index in range(count):
        own, row = passed[blocks[index]["element"]], features[index]
        for place in range(len(_PAGE_ROLES)):
            row[first_column + place] = page_roles[_PAGE_ROLES[place]]
        for place in range(len(own)):
            row[first_column + len(_PAGE_ROLES) + place] = own[place]
    return first_column + len(_PAGE_ROLES) + 6
