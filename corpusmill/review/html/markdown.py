"""A document's Markdown as HTML that has only the tags of its structure.

HTML, links, images and entities stay as they were written, so nothing loads and no trained text is hidden.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from corpusmill.review.display import visible

# As in Pandoc, a formula touches both of its dollar signs and no digit follows it, so prices are not formulas.
_FORMULA = re.compile(r"\$\$[^$]{1,4000}\$\$|\$(?=\S)[^$\n]{1,1000}(?<=\S)\$(?!\d)")
# CommonMark does not close `**注意：**内容`, because a letter follows the punctuation with no space.
_STRONG_BEFORE_IDEOGRAPH = re.compile(r"\*\*([^\s*][^*\n]{0,200})\*\*(?=[\u3040-\u9fff])")
_STAR_IN_A_WORD = re.compile(r"(?<=[^\W_])\*(?=[^\W_])")  # as emphasis, 2*3*4 would read as 234
_INLINE = {
    "formula": ("$", _FORMULA, 0),
    "heavy": ("*", _STRONG_BEFORE_IDEOGRAPH, 1),
    "star": ("*", _STAR_IN_A_WORD, 0),
}
_TAGS = {
    "formula": Markup('<span class="formula">{}</span>'),
    "heavy": Markup("<strong>{}</strong>"),
    "star": Markup("{}"),
}
_DEEPEST = 20


def as_html(text: str) -> Markup:
    tokens = _parser().parse(text := visible(text))
    if _loses_words(text, tokens):
        return Markup('<div class="verbatim">{}</div>').format(text)
    return Markup(_parser().renderer.render(tokens, _parser().options, {}))


def _loses_words(text: str, tokens: Sequence[Token]) -> bool:
    """The parser skips what nests too deeply, cells beyond a table's header, and words after a fence's language."""
    if any(token.level >= _DEEPEST - 1 or (token.type == "fence" and " " in token.info.strip()) for token in tokens):
        return True
    lines, rows = text.split("\n"), (place for place, token in enumerate(tokens) if token.type == "tr_open")
    for place in rows:
        cells = takewhile(lambda token: token.type != "tr_close", map(tokens.__getitem__, range(place, len(tokens))))
        if _letters(lines[(tokens[place].map or [0])[0]]) > _letters("".join(token.content for token in cells)):
            return True
    return False


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("zero", {"maxNesting": _DEEPEST})
    parser.enable(["heading", "list", "blockquote", "fence", "table", "hr", "newline", "backticks", "emphasis"])
    parser.inline.ruler.before("emphasis", "ours", _own_inline)
    for name in _INLINE:
        parser.add_render_rule(name, _render)
    # In most documents a line is a paragraph, so a break leaves a gap.
    parser.add_render_rule("softbreak", lambda *_: '<span class="break"></span>\n')
    return parser


def _own_inline(state: StateInline, silent: bool) -> bool:
    for name, (opening, pattern, group) in _INLINE.items():
        if state.src[state.pos] == opening and (found := pattern.match(state.src, state.pos, state.posMax)):
            if not silent:
                state.push(name, "", 0).content = found[group]
            state.pos = found.end()
            return True
    return False


def _render(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return str(_TAGS[tokens[index].type].format(tokens[index].content))
