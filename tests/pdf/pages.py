"""Writes small PDFs, so that the tests need no outside file."""

import textwrap


def text(x, y, words, size=10, font="Helvetica", matrix="1 0 0 1"):
    """`y` is from the top of an A4 page."""
    escaped = words.replace("(", r"\(").replace(")", r"\)")
    return f"BT /{font} {size} Tf {matrix} {x} {842 - y} Tm ({escaped}) Tj ET"


def lines(x, y, words, width):
    return [text(x, y + 12 * number, line) for number, line in enumerate(textwrap.wrap(words, width))]


def rule(x0, y0, x1, y1):
    return f"0.5 w {x0} {842 - y0} m {x1} {842 - y1} l S"


def picture(width=1, height=1, pixels=b"\x80"):
    return f"q 595 0 0 842 0 0 cm BI /W {width} /H {height} /BPC 8 /CS /G /F /AHx ID {pixels.hex()}> EI Q"


def pdf(*pages, extra=""):
    """Each page is a list of drawing commands. `extra` goes in each page's dictionary."""
    names = ("Helvetica", "Helvetica-Bold", "Courier")
    fonts = "".join(f"/{name} <</Type/Font/Subtype/Type1/BaseFont/{name}>>" for name in names)
    fonts += (
        "/Song <</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[<</Type/Font"
        "/Subtype/CIDFontType0/BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 0>>>>]>>"
    )
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for content in map("\n".join, pages):
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]{extra}"
            f"/Resources<</Font<<{fonts}>>>>/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{item}\nendobj\n" for number, item in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer <</Root 1 0 R>>\n%%EOF".encode("latin-1")
