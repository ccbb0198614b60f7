"""The definition of each signal, as an expression over one document's `text` and its counts from `tally`.

A new rule is an entry here and a key in config/text_rules.py.
"""

import polars as pl
from polars import col

from corpusmill.scoring.signals.repetition import DUPLICATE_SIZES, TOP_SIZES

_ENCODED = "|".join(
    (
        r"[A-Za-z0-9+/]{60,}=*",
        r"(?:(?:0x|\\x)[0-9a-fA-F]{2}[, \n]*){16,}",
        r"(?:\\u[0-9a-fA-F]{4}){8,}",
    )
)
_HTML = r"</?[a-zA-Z][a-zA-Z0-9:-]*(?: [a-zA-Z-]+=[^<>]*| ?/)?>|<!--|&(?:[a-z]{2,6}|#[0-9]+);"
_TEMPLATE = r"\{\{[^{}\n]{1,80}\}\}|\{%[^{}\n]{1,80}%\}"
# Beyond repair: UTF-8 read as Windows-1252 or GBK with bytes lost, and GBK read as Latin-1.
_LATIN_MOJIBAKE = r"â€|Ã[\xa0-\xbf]|ï¿½|[\xc0-\xff][\xa1-\xff]{7}"
_CHINESE_MOJIBAKE = "锟斤拷|烫烫烫烫|鐨|銆"
_GENERATED = (
    r"(?im)^[[:punct:] \t]*(?:(?:rem|dnl) )?(?:(?:warning|note|notice|caution)[[:punct:] ]+)?"
    r"(?:(?:this|the) [a-z ]{0,20}(?:is|was|has been) (?:an? )?|(?:this )?(?:code|file) )?"
    r"(?:(?:auto|machine|tool)[-_ .]?generated|automatically[- ](?:generated|created by)"
    r"|generated (?:automatically|by|from|code|file))|@generated|generated[^\n]*do not (?:edit|modify)"
    r"|^[[:punct:] \t]*(?:[本此该這这][^\n，。]{0,4}(?:文件|檔案|代码|程式碼)是?)?(?:由[^\n，。]{1,40})?"
    r"(?:自动生成|自動(?:生成|產生))(?:的(?:文件|代码))?(?:[[:punct:]，。！]|\s*$)"
)
# These leave no doubt, so they also count further down, below a licence.
_NOT_TO_EDIT = (
    r"(?im)^[[:punct:] \t]*@generated|^[ \t]*(?:#|//|/?\*|--|<!--|;|%)[^\n]*"
    r"(?:generated[^\n]*do not (?:edit|modify)|do not (?:edit|modify)[^\n]*generated"
    r"|生成[^\n]*(?:请勿|不要|請勿)(?:手[动動工])?(?:修改|编辑|編輯))"
)
_SIGN_OF_GENERATED = "enerated|ENERATED|lly.created|LLY.CREATED|生成|產生"
# Searching a whole text for it is quicker than counting off the characters of its opening.
_OPENING = pl.when(col("text").str.contains(_SIGN_OF_GENERATED)).then("text").str.head(2000)
_MAY_BE_GENERATED = pl.when(_OPENING.str.contains(_SIGN_OF_GENERATED)).then(_OPENING)
# A Chinese character stands for about three characters of English, and one in six of those is a space.
_LENGTH = col("characters") + col("extra_length")
_LETTERS = col("letters") + col("hangul") + 0.75 * (col("extra_length") - col("hangul"))
_UNPUNCTUATED = col("language").is_in(["th", "lo"])


def _ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return part / whole.clip(lower_bound=1)


def _share_matching(pattern: str, possible: pl.Expr) -> pl.Expr:
    """The share of the text's bytes that match. Only texts where a match is `possible` are searched."""
    found = pl.when(possible).then("text").str.extract_all(pattern).list.join("").str.len_bytes()
    return _ratio(found.fill_null(0), col("text").str.len_bytes())


def _count_matching(pattern: str, possible: pl.Expr) -> pl.Expr:
    return pl.when(possible).then("text").str.count_matches(pattern).fill_null(0)


def _density(count: str) -> pl.Expr:
    """A single match does not count, so that it cannot drop a document."""
    return _ratio((col(count) - 1).clip(lower_bound=0), col("words"))


_MAY_BE_MOJIBAKE = (col("latin_1") >= 8) | col("text").str.contains(r"â€|Ã|ï¿½|\xad")  # a soft hyphen is not counted
_MOJIBAKE_COUNT = _count_matching(_LATIN_MOJIBAKE, _MAY_BE_MOJIBAKE) + _count_matching(
    _CHINESE_MOJIBAKE, col("extra_length") > 0
)

# Measured on the whole text, as it is trained on.
OF_TEXT = {
    "characters": _LENGTH,
    "words": col("words"),
    "garbled_ratio": _ratio(
        col("garbled") + col("control_characters") + 2 * _MOJIBAKE_COUNT,
        col("characters") + col("control_characters"),
    ),
    "encoded_ratio": _share_matching(_ENCODED, (col("longest_word") >= 40) | (col("digits") * 10 > col("characters"))),
    "digit_ratio": _ratio(col("digits"), col("letters") + col("extra_length") + col("digits")),
    "alphanumeric_ratio": _ratio(col("letters") + col("digits"), col("characters")),
    "ad_density": _density("ad_phrases"),
    "bad_word_density": _density("bad_words"),
    "banned_phrases": col("banned_phrases"),
    "lorem_ipsum": col("lorem_ipsum"),
    "bad_words": col("bad_words"),
    "generated": (
        _MAY_BE_GENERATED.str.head(600).str.contains(_GENERATED) | _MAY_BE_GENERATED.str.contains(_NOT_TO_EDIT)
    ).fill_null(False),
    "long_line_ratio": _ratio(col("long_line_characters"), col("line_characters")),
    "longest_line": col("longest_line"),
    "mean_line_length": _ratio(col("line_characters"), col("lines")),
}

# Of its prose.
OF_PROSE = {
    "alpha_ratio": _ratio(_LETTERS, _LENGTH),
    "brace_ratio": _ratio(col("braces"), _LENGTH),
    "template_ratio": _share_matching(_TEMPLATE, col("braces") > 1),
    "url_ratio": _share_matching(r"https?://[!-~]+", col("text").str.contains("://", literal=True)),
    "angle_brackets": pl.min_horizontal("less_than", "greater_than"),
    "html_ratio": _share_matching(_HTML, (col("less_than") > 0) | col("text").str.contains("&", literal=True)),
    "sentences": pl.when(~_UNPUNCTUATED).then("sentences"),
    "sentence_lines": pl.when(~_UNPUNCTUATED).then(_ratio(col("sentence_lines"), col("lines"))),
    "punctuated_lines": pl.when(~_UNPUNCTUATED).then(_ratio(col("punctuated_lines"), col("lines"))),
    "short_lines": _ratio(col("short_lines"), col("lines")),
    "repeated_line_characters": _ratio(col("duplicate_line_characters"), col("line_characters")),
    "line_break_ratio": _ratio((col("lines") - 1).clip(lower_bound=0), col("tokens")),
    "fragment_ratio": _ratio(col("fragment_words"), col("words")),
}

# Gopher's signals, measured on the prose before `clean.lines`, as in FineWeb.
OF_UNEDITED_PROSE = {
    "duplicate_paragraphs": _ratio(col("duplicate_paragraphs"), col("paragraphs")),
    "duplicate_paragraph_characters": _ratio(col("duplicate_paragraph_characters"), col("characters")),
    "duplicate_lines": _ratio(col("duplicate_lines"), col("lines")),
    "duplicate_line_characters": _ratio(col("duplicate_line_characters"), col("characters")),
    **{f"top_{n}_gram": _ratio(col(f"gram_{n}_characters"), col("characters")) for n in TOP_SIZES},
    **{f"duplicate_{n}_grams": _ratio(col(f"gram_{n}_characters"), col("characters")) for n in DUPLICATE_SIZES},
    "word_length": _ratio(col("word_characters") + col("extra_length"), col("words")),
    "hash_ratio": _ratio(col("hashes"), col("tokens")),
    "ellipsis_ratio": _ratio(col("ellipses"), col("tokens")),
    "bullet_lines": _ratio(col("bullet_lines"), col("lines")),
    "ellipsis_lines": _ratio(col("ellipsis_lines"), col("lines")),
    "alpha_words": _ratio(col("alpha_words"), col("tokens")),
    "stop_words": pl.when("has_stop_words").then("stop_words"),
}
