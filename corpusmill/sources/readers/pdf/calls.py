"""The calls to PDFium that are made for each word or object of a page.

pypdfium2's bindings check each argument and release the GIL, which costs several times as much as these calls do.
"""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

import pypdfium2.raw as pdfium


def _unchecked(function: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(function.restype)(ctypes.cast(function, ctypes.c_void_p).value or 0)


_get_box, _get_matrix = _unchecked(pdfium.FPDFText_GetLooseCharBox), _unchecked(pdfium.FPDFText_GetMatrix)
_get_origin, _get_size = _unchecked(pdfium.FPDFText_GetCharOrigin), _unchecked(pdfium.FPDFText_GetFontSize)
_get_font, _get_bounds = _unchecked(pdfium.FPDFText_GetFontInfo), _unchecked(pdfium.FPDFPageObj_GetBounds)
object_at, kind_of = _unchecked(pdfium.FPDFPage_GetObject), _unchecked(pdfium.FPDFPageObj_GetType)

_RESULT, _NAME = ctypes.create_string_buffer(48), ctypes.create_string_buffer(128)
_NAME_SIZE = ctypes.c_ulong(len(_NAME))
_AT = {offset: ctypes.byref(_RESULT, offset) for offset in (0, 4, 8, 12, 24, 32)}
_START, _SIDES = _AT[0], [_AT[offset] for offset in (0, 4, 8, 12)]
_four_floats, _matrix_and_origin = struct.Struct("4f").unpack_from, struct.Struct("4f8x2d").unpack_from

Box = tuple[float, float, float, float]


def character_box(layer: Any, index: int) -> Box:
    """Left, top, right and bottom."""
    _get_box(layer, index, _START)
    return _four_floats(_RESULT)


def placement(layer: Any, index: int) -> tuple[float, ...]:
    """A character's font size, the four numbers of its matrix, and its origin."""
    _get_matrix(layer, index, _START)
    _get_origin(layer, index, _AT[24], _AT[32])
    return _get_size(layer, index), *_matrix_and_origin(_RESULT)


def font_of(layer: Any, index: int) -> bytes:
    _NAME.value = b""
    _get_font(layer, index, _NAME, _NAME_SIZE, None)
    return _NAME.value


def bounds_of(item: Any) -> Box | None:
    """Left, bottom, right and top."""
    return _four_floats(_RESULT) if _get_bounds(item, *_SIDES) else None
