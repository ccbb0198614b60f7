"""The ruled lines and shapes of a page."""

from operator import attrgetter
from typing import Any

import pypdfium2.raw as pdfium

from corpusmill.sources.readers.pdf.calls import bounds_of, kind_of, object_at
from corpusmill.sources.readers.pdf.runs import Frame, Rule, Shape

_MAX_OBJECTS, _MAX_RULES = 20_000, 3000
_RECTANGLE = 5  # segments of its path
_DRAWN = (pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_FORM)


def read_graphics(page: Any, frame: Frame) -> tuple[list[Rule], list[Rule], list[Shape]]:
    """The lines across the page, those down it, and its shapes. A page with very many lines gives none of them."""
    across, down, shapes = [], [], []
    for index in range(min(pdfium.FPDFPage_CountObjects(page.raw), _MAX_OBJECTS)):
        item = object_at(page.raw, index)
        if (kind := kind_of(item)) in _DRAWN and (bounds := bounds_of(item)):
            left, bottom, right, top = bounds
            x0, x1, y0, y1 = left - frame.box[0], right - frame.box[0], frame.box[3] - top, frame.box[3] - bottom
            if frame.turns:
                (x0, x1), (y0, y1) = map(sorted, zip(frame.place(left, bottom), frame.place(right, top), strict=True))
            is_figure = x1 - x0 >= 3 and 3 <= y1 - y0 < 0.6 * frame.height  # and no background
            if kind == pdfium.FPDF_PAGEOBJ_FORM:
                shapes += [Shape(y0, y1, x0, x1, pdfium.FPDFFormObj_CountObjects(item))] if is_figure else []
            elif y1 - y0 < 3 < x1 - x0:
                across.append(Rule(x0 - 1, x1 + 1, (y0 + y1) / 2))
            elif x1 - x0 < 3 < y1 - y0:
                down.append(Rule(y0 - 1, y1 + 1, (x0 + x1) / 2))
            elif is_figure:
                shapes.append(Shape(y0, y1, x0, x1, int(pdfium.FPDFPath_CountSegments(item) != _RECTANGLE)))
    down.sort(key=attrgetter("place"))
    return (across, down, shapes) if len(across) + len(down) < _MAX_RULES else ([], [], shapes)
