"""A document's Markdown as HTML that has only the tags of its structure.

HTML, links, images and entities stay as they were written, so nothing loads and no trained text is hidden.
"""

import re
from collections.abc import Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from corpusmill.review.display import visible

# As in Pandoc, a formula touches both of its dollar signs and no digit follows it, so prices are not formulas.
_FORMULA = re.compile(r"\$\$[^$]{1,4000}\$\$|\$(?=\S)[^$\n]{1,1000}(?<=\S)\$(?!\d)")
# CommonMark does not close `**注意：**内容`, because a letter follows the punctuation with no space.
_STRONG_BEFORE_IDEOGRAPH = re.compile(r"\*\*([^\s*][^*\n]{0,200})\*\*(?=[\u3040-\u9fff])")
_INLINE = {"formula": ("$", _FORMULA, 0), "heavy": ("*", _STRONG_BEFORE_IDEOGRAPH, 1)}
_TAGS = {"formula": Markup('<span class="formula">{}</span>'), "heavy": Markup("<strong>{}</strong>")}
_DEEPEST = 20


def as_html(text: str) -> Markup:
    tokens = _parser().parse(text := visible(text))
    if any(token.level >= _DEEPEST - 1 for token in tokens):  # the parser skips what lies deeper
        return Markup('<div class="verbatim">{}</div>').format(text)
    return Markup(_parser().renderer.render(tokens, _parser().options, {}))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("zero", {"breaks": True, "maxNesting": _DEEPEST})
    parser.enable(["heading", "list", "blockquote", "fence", "table", "hr", "newline", "backticks", "emphasis"])
    parser.inline.ruler.before("emphasis", "ours", _formula_or_strong)
    for name in _INLINE:
        parser.add_render_rule(name, _render)
    return parser


def _formula_or_strong(state: StateInline, silent: bool) -> bool:
    for name, (opening, pattern, group) in _INLINE.items():
        if state.src[state.pos] == opening and (found := pattern.match(state.src, state.pos, state.posMax)):
            if not silent:
                state.push(name, "", 0).content = found[group]
            state.pos = found.end()
            return True
    return False


def _render(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return str(_TAGS[tokens[index].type].format(tokens[index].content))
