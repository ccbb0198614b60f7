"""A font of boxes, for Chinese, Japanese and Korean text whose font is neither in the PDF nor on this machine.

PDFium skips a piece of text that has no width, and a character that is set alone has none without a glyph.
"""

import ctypes
import struct
from functools import cache
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

_CHARSETS = (
    pdfium.FXFONT_GB2312_CHARSET,
    pdfium.FXFONT_CHINESEBIG5_CHARSET,
    pdfium.FXFONT_SHIFTJIS_CHARSET,
    pdfium.FXFONT_HANGEUL_CHARSET,
)
_HANDLE = 1  # the system's fonts have addresses


def _box_font() -> bytes:
    """TrueType that draws one narrow box for every character."""
    width, height = 200, 700
    outline = struct.pack(">5h2H4B8h", 1, 0, 0, width, height, 3, 0, *[1] * 4, 0, 0, width, 0, 0, height, 0, -height)
    tables = {
        b"cmap": struct.pack(">4HI2H6I", 0, 1, 3, 10, 12, 13, 0, 28, 0, 1, 0x21, 0x10FFFF, 1),
        b"glyf": outline,
        b"head": struct.pack(">4I2H16x4h10x", 1 << 16, 0, 0, 0x5F0F3CF5, 0, 1000, 0, 0, width, height),
        b"hhea": struct.pack(">I2h26xH", 1 << 16, 880, -120, 1),
        b"hmtx": struct.pack(">3h", 1000, 0, 0),
        b"loca": struct.pack(">3H", 0, 0, len(outline) // 2),
        b"maxp": struct.pack(">I3H22x", 1 << 16, 2, 4, 1),
    }
    directory, content = struct.pack(">IH6x", 1 << 16, len(tables)), b""
    for tag, table in tables.items():
        directory += struct.pack(">4s4x2I", tag, 12 + 16 * len(tables) + len(content), len(table))
        content += table + bytes(-len(table) % 4)
    return directory + content


class _Fonts(pypdfium2.PdfSysfontBase):  # type: ignore[misc]
    def MapFont(self, own: Any, weight: int, italic: int, charset: int, *rest: Any) -> Any:
        return super().MapFont(own, weight, italic, charset, *rest) or (_HANDLE if charset in _CHARSETS else None)

    def GetFontData(self, own: Any, font: int, table: int, buffer: Any, size: int) -> Any:
        if font != _HANDLE:
            return super().GetFontData(own, font, table, buffer, size)
        content = b"" if table else _box_font()
        if buffer and size >= len(content):
            ctypes.memmove(buffer, content, len(content))
        return len(content)

    def GetFaceName(self, own: Any, font: int, *rest: Any) -> Any:
        return 0 if font == _HANDLE else super().GetFaceName(own, font, *rest)

    def GetFontCharset(self, own: Any, font: int) -> Any:
        return 0 if font == _HANDLE else super().GetFontCharset(own, font)

    def DeleteFont(self, own: Any, font: int) -> None:
        if font != _HANDLE:
            super().DeleteFont(own, font)


@cache
def install_stand_in() -> None:
    _Fonts().setup()
