"""Reads from style sheets only which classes are superscripts or subscripts. Converters of books write them so."""

import re

from selectolax.lexbor import LexborHTMLParser

from corpusmill.sources.readers.html.looks import LOWERED, RAISED

_SCRIPT = re.compile(r"vertical-align:\s*(super|sub)\b")
_CLASS_ALONE = re.compile(r"\s*(?:<!--\s*)?(?:span|a)?\.([\w-]+)\s*")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_SHORT_NUMBER = re.compile(r"\s*[-−+]?\d[\d,–+-]{0,7}\s*")  # pages use the same rules to nudge labels


def script_rules(sheet: str) -> str:
    """The sheet without its other rules."""
    rules = (rule.split("{")[-2:] for rule in _COMMENT.sub("", sheet).split("}") if "-align" in rule and "{" in rule)
    return "".join(f"{selectors}{{{found[0]}}}" for selectors, body in rules if (found := _SCRIPT.search(body)))


def give_looks_from_sheets(tree: LexborHTMLParser) -> None:
    looks = {}
    for sheet in tree.css("style"):
        for selectors, body in re.findall(r"([^{}]*+)\{([^{}]*)\}", script_rules(sheet.text())):
            for named in filter(None, map(_CLASS_ALONE.fullmatch, selectors.split(","))):
                looks[named[1]] = chr(RAISED if body.endswith("super") else LOWERED)
    for node in tree.css("span[class]:not([look]), a[class]:not([look])") if looks else ():
        look = next(filter(None, map(looks.get, (node.attrs.get("class") or "").split())), None)
        if look and _SHORT_NUMBER.fullmatch(node.text()) and not node.css_first("[look]"):
            node.attrs["look"] = look
