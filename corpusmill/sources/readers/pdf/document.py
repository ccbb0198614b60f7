"""A whole PDF to Markdown."""

from collections import Counter
from contextlib import closing
from typing import Any, NamedTuple

import pypdfium2

from corpusmill.core.text.holes import drop_holes
from corpusmill.sources.readers.pdf.columns import columns_of
from corpusmill.sources.readers.pdf.diagrams import has_prose, strip_labels
from corpusmill.sources.readers.pdf.fonts import legible
from corpusmill.sources.readers.pdf.formulas import mark_formulas
from corpusmill.sources.readers.pdf.graphics import read_graphics
from corpusmill.sources.readers.pdf.lattice import box_tables
from corpusmill.sources.readers.pdf.layer import read_runs
from corpusmill.sources.readers.pdf.line_numbers import strip_line_numbers
from corpusmill.sources.readers.pdf.margins import strip_margins
from corpusmill.sources.readers.pdf.paragraphs import write_markdown
from corpusmill.sources.readers.pdf.runs import Frame, Rule, Run, Shape, is_ruled
from corpusmill.sources.readers.pdf.scans import is_scan, recognise
from corpusmill.sources.readers.pdf.tables import find_tables


class Extracted(NamedTuple):
    text: str
    unread: dict[int, str]  # why, by page number from 1
    recognised: int  # pages
    pages: int
    omitted: int = 0  # sentences and blocks


def _spans_cells(run: Run, down: list[Rule]) -> bool:
    """In a tightly set table, only a ruled line shows where a cell ends."""
    return is_ruled(down, run.left + run.size / 2, run.right - run.size / 2, run.baseline, run.size)


def pdf_to_markdown(document: Any, ocr_languages: str | None) -> Extracted:
    """Without `ocr_languages`, scanned pages are unread."""
    pages: dict[int, tuple[list[Run], float]] = {}
    rules: dict[int, list[Rule]] = {}
    shapes: dict[int, list[Shape]] = {}
    sideways: dict[int, list[list[Run]]] = {}
    unread, recognised, omitted = {}, 0, 0
    for index in range(len(document)):
        try:
            with closing(document[index]) as page:
                upright = read_graphics(page, Frame(page.get_bbox(), 0))
                found, frame, blocks = read_runs(page, upright[0])
                decoded = legible(found)
                runs = strip_line_numbers(decoded or [])
                if decoded is not None and not is_scan(page, runs):
                    rules[index], down, shapes[index] = read_graphics(page, frame) if frame.turns else upright
                    if down and any(_spans_cells(run, down) for run in runs):
                        runs = strip_line_numbers(legible(read_runs(page, upright[0], down)[0]) or runs)
                    runs = box_tables(runs, rules[index], down)
                    sideways[index] = list(filter(None, map(legible, blocks)))
                    omitted += len(blocks) - len(sideways[index])
                elif ocr_languages and (seen := legible(recognise(page, ocr_languages))):
                    pages[index], recognised = (seen, page.get_height()), recognised + 1
                else:
                    unread[index + 1] = "illegible_page" if ocr_languages else "scanned_page"
                pages.setdefault(index, (runs, max(frame.height, 1)))
        except pypdfium2.PdfiumError:
            unread[index + 1] = "damaged_page"

    every = [run for runs, _ in pages.values() for run in runs]
    is_typescript = sum(run.is_code for run in every) > 0.8 * len(every)
    sizes: Counter[float] = Counter()
    for run in every:
        sizes[round(run.size * 2) / 2] += len(run.text)
        run.is_code &= not is_typescript
    body_size = max(sizes, key=sizes.__getitem__, default=10.0)

    columns = []
    for index, runs in zip(pages, strip_margins(list(pages.values()), body_size), strict=True):
        across, earlier = rules.get(index, []), omitted
        for column in columns_of(runs):
            rows, diagrams = strip_labels(column, shapes.get(index, []))
            omitted += diagrams
            columns.append(list(find_tables(mark_formulas(rows, across), across)))
        # Beside a chart, sideways text is the label of an axis.
        blocks = [block for block in sideways.get(index, []) if omitted == earlier or has_prose(block)]
        columns += [list(find_tables(rows, [])) for block in blocks for rows in columns_of(block)]
    text, holes = drop_holes(write_markdown(columns, body_size))
    return Extracted(text, unread, recognised, len(document), omitted + holes)
