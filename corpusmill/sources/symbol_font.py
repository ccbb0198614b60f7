"""The characters of the fonts Symbol and Wingdings, which documents store by position, often from U+F020 on."""

_SYMBOL = dict(
    enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x20)
) | dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑", 0xA0))
_SYMBOL |= {0xF1: "⟩", 0xF2: "∫"}
_WINGDINGS = dict(
    zip(b"(*JKLlnoqu\x9f\xa7\xa8\xd8\xdf\xe0\xe1\xe2\xe8\xfb\xfc\xfd\xfe", "☎✉☺😐☹●■□❑◆•▪☐➢←→↑↓➔✗✓☒☑", strict=True)
)
_FONTS = {"symbol": _SYMBOL, "symbolmt": _SYMBOL, "wingdings": _WINGDINGS}


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def decode_symbols(text: str, font: str, unknown: str) -> str:
    """Characters outside the font's range are assumed to be Unicode already."""
    table = _FONTS.get(font.lower(), {})
    return "".join(
        table.get(ord(one) & 0xFF, unknown) if ord(one) >> 8 in (0, 0xF0) and not one.isspace() else one for one in text
    )
