"""What the names of tags, attributes and classes mean, in tables that kernels can read.

The numbers of tags and roles are features, so a change to them needs a new model.
"""

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.jit import lean_inline

_SLOTS = 2048
_MASK = (1 << 48) - 1

# Traits of a tag.
BLOCK = 1
VOID = 2
UNSEEN = 4  # nothing inside it is text of the page
SELF_ENDING = 8  # the next of its kind ends it
TABLE_PART = 16
FRAME = 32  # Markdown marks each line inside it

_BLOCKS = (
    "address article aside blockquote body caption center dd details dialog div dl fieldset figcaption figure "
    "footer h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre section summary table "
    "tbody td tex-block tfoot th thead tr ul"
)
_TRAITS = {
    BLOCK: _BLOCKS,
    VOID: "area base basefont bgsound br col colgroup embed frame frameset hr image img input keygen link meta param "
    "source track wbr",
    UNSEEN: "audio canvas datalist iframe noembed noframes script select style svg template textarea title video",
    SELF_ENDING: "a dd li p td th tr",
    TABLE_PART: "caption table tbody td tfoot th thead tr",
    FRAME: "blockquote li td th",
    0: "button head html label mark math-ml no-script rp rt samp span sub sup tex time",
}
# A parser reopens formatting tags that were left open, and has special rules for some others. Either can take
# quadratic time, so plain tags stand in for them.
_STAND_INS = {
    "mark": "b strong",
    "samp": "code kbd tt",
    "span": "applet big em font i marquee nobr object optgroup option s small strike u",
    "pre": "listing plaintext xmp",
    "fieldset": "form",
    "div": "legend",
    "dd": "dt",
    "math-ml": "math",
    "no-script": "noscript",
}

TAGS = ("", *sorted({name for names in _TRAITS.values() for name in names.split()}))  # 0 is any other
TAG = {name: number for number, name in enumerate(TAGS)}
TRAITS = np.array([sum(trait for trait, names in _TRAITS.items() if tag in names.split()) for tag in TAGS])
SPELLINGS = np.array([list(tag.encode().ljust(12, b"\0")) for tag in TAGS], np.uint8)

LATEX_ATTRIBUTES = ("data-formula", "data-latex", "data-math", "data-tex", "data-equation", "data-expr")
ATTRIBUTES = (
    *("", "class", "id", "role", "itemprop", "hidden", "style", "href", "rel", "colspan", "rowspan", "start"),
    *("aria-controls", "aria-expanded", "data-cfemail", *LATEX_ATTRIBUTES),
)
ATTRIBUTE = {name: number for number, name in enumerate(ATTRIBUTES)}

# What an element may be for: the tags that say so, and the beginnings of words that say so in a class, id or role.
# With `$`, it is a whole word.
_ROLES = {
    "hidden": ("dialog", "hidden hide invisible"),
    "article": ("article", "article artikel story entry hentry blogpost"),
    "main": ("main", "main primary"),
    "content": ("", "content body text prose markdown rich wysiwyg detail inhalt"),
    "post": ("", "post message thread topic answer question reply forum"),
    "comment": ("", "comment coment komment cmt pinglun disqus respond discussion review"),
    "navigation": ("nav menu", "nav menu breadcrumb crumb pagination pager toc$ toolbar"),
    "header": ("header", "header masthead banner hero"),
    "footer": ("footer", "foot banquan copyright contentinfo colophon legal disclaimer"),
    "aside": ("aside", "side aside widget rail complementary secondary"),
    "related": ("", "related recommend popular trending teaser more similar latest recent hot$ next prev outbrain"),
    "sharing": ("", "share sharing fenxiang social follow like vote rating reaction"),
    "advert": ("", "ad$ ads$ adsby advert promo sponsor cta newsletter subscri signup donat paywall"),
    "overlay": ("", "cookie consent gdpr modal popup overlay dialog tooltip dropdown"),
    "byline": ("time address", "author byline meta date time bio$ tag$ tags categor info source edit"),
    "signature": ("", "signature user profile avatar member"),
    "figure": ("figure", "figure gallery image photo slide carousel video media"),
    "caption": ("figcaption", "caption credit"),
    "lead": ("", "lead intro summary excerpt standfirst subtitle description abstract"),
    "card": ("", "card item product grid tile"),
    "form": ("fieldset label button", "form search login filter btn button"),
    "quotation": ("blockquote", "quote"),
    "list": ("li dl", ""),
    "table": ("table", ""),
    "fallback": ("no-script", ""),
    "details": ("details", "faq accordion"),
}
ROLE = {name: bit for bit, name in enumerate(_ROLES)}
ROLE_COUNT = len(ROLE)
HIDDEN = 1 << ROLE["hidden"]
PANEL = 1 << ROLE_COUNT  # not a feature
TAG_ROLES = np.array([sum(1 << i for i, (tags, _) in enumerate(_ROLES.values()) if t in tags.split()) for t in TAGS])

# Whole class names of what is not meant to be read. Page layouts use some of the names of a listing's margin too.
AID, MARGIN = 1, 2
_FURNITURE = {
    AID: "headerlink hash-link anchorjs-link header-anchor mw-editsection sr-only visually-hidden visuallyhidden "
    "screen-reader-text screen-reader-only element-invisible a-offscreen tooltiptext sortkey jammer material-icons "
    "material-icons-outlined material-symbols-outlined material-symbols-rounded CodeMirror-linenumber "
    "CodeMirror-measure cm-gutters copy-code-btn hljs-button footnote_tooltip",
    MARGIN: "lineno linenos line-numbers-rows gutter hljs-ln-numbers pre-numbering",
}

# Beginnings of words in the names of what a click unfolds.
_PANELS = "tab$ tabs$ tabpane tabcontent tabbed accordion faq answer collaps spoiler region$"


@lean_inline
def extend(state: int, byte: int) -> int:
    """The hash of a name with one more byte, whatever the letter case. The empty name has 0."""
    return (state * 1031 + (byte | 32)) & _MASK


@lean_inline
def look_up(table: NDArray[np.int64], name: int) -> int:
    """0 for a name that is not in the table."""
    slot = name & (_SLOTS - 1)
    while table[slot, 0] != name and table[slot, 0]:
        slot = (slot + 1) & (_SLOTS - 1)
    return int(table[slot, 1])


def hash_of(name: str) -> int:
    state = 0
    for byte in name.encode():
        state = extend.py_func(state, byte)  # type: ignore[attr-defined]
    return state


def table_of(values: dict[str, int]) -> NDArray[np.int64]:
    table = np.zeros((_SLOTS, 2), np.int64)
    for name, value in values.items():
        state = hash_of(name)
        slot = state % _SLOTS
        while table[slot, 0]:
            slot = (slot + 1) % _SLOTS
        table[slot] = state, value
    return table


TAG_TABLE = table_of(TAG | {name: TAG[plain] for plain, names in _STAND_INS.items() for name in names.split()})
ATTRIBUTE_TABLE = table_of(ATTRIBUTE)
_ROLE_WORDS = {word: 1 << bit for bit, (_, words) in enumerate(_ROLES.values()) for word in words.split()}
ROLE_TABLE = table_of(_ROLE_WORDS | {word: _ROLE_WORDS.get(word, 0) | PANEL for word in _PANELS.split()})
FURNITURE_TABLE = table_of({name: kind for kind, names in _FURNITURE.items() for name in names.split()})
