"""Removes lines from web pages: boilerplate, and those that fail C4's rules (Raffel et al. 2020, arXiv 1910.10683)."""

import polars as pl

from corpusmill.config.clean import LineRules
from corpusmill.errors import BuildError
from corpusmill.text.columns import counts_at, replace_found, split_lines
from corpusmill.text.markdown import FENCED_CODE, squeeze_blank_lines

# Each must be a whole line, so that a sentence about cookies or JavaScript stays.
_BOILERPLATE = "|".join(
    (
        r"advertisements?|sponsored (?:content|links?)|(?:story|article) continues below(?: advertisement)?",
        r"skip to (?:main )?(?:content|navigation)|back to top|read more|continue reading|loading(?:\.\.\.|…)",
        r"share (?:this(?: post| article| page| story)?|on (?:facebook|twitter|x|linkedin|pinterest))|like this:",
        r"click to (?:share on|email|print) [^\n]*\(opens in new window\)",
        r"(?:this|our) (?:web)?site uses cookies[^.\n]*\.?(?: (?:by (?:continuing|using)|learn more|accept)[^.\n]*)?",
        r"we use cookies to (?:improve|enhance|ensure|give|personali[sz]e|provide)[^.\n]*",
        r"accept (?:all )?cookies|cookie (?:settings|preferences)",
        r"(?:please|you (?:need to|must)) enable javascript(?: (?:to|in) [^.\n]*)?",
        r"this site uses akismet to reduce spam\. learn how your comment data is processed",
        r"返回顶部|返回首页|分享到[:：]?(?:微信|微博|朋友圈)?|点击(?:查看|阅读|展开)(?:更多|全文|原文)|扫一扫(?:在手机打开当前页)?",
        r"【?(?:打印本页|关闭窗口)】?",
    )
)
_BOILERPLATE_LINE = rf"(?im:^(?:{_BOILERPLATE})[.:!。]?$\n?)"
_CITATION = r"\[\d*\]|\[edit\]|\[citation needed\]"
_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_ENDS_SENTENCE = r"""(?:[\p{Sentence_Terminal}"'\p{Thai}\p{Lao}།]|[。！？][”」』])$"""  # Thai and Lao mark no end


def remove_boilerplate(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The texts, and how many lines each lost."""
    lines = split_lines(texts).filter(pl.col("line").str.len_bytes() <= 300)
    rows = lines.filter(pl.col("line").str.contains(rf"\A{_BOILERPLATE_LINE}"))["index"].unique().sort()
    found = texts.gather(rows)
    counts = found.str.replace_all(FENCED_CODE, "").str.count_matches(_BOILERPLATE_LINE)
    kept = squeeze_blank_lines(found.str.replace_all(f"({FENCED_CODE})|{_BOILERPLATE_LINE}", "${1}"))
    return texts.clone().scatter(rows, kept.str.strip_chars("\n")), counts_at(rows, counts, len(texts))


def check_patterns(rules: LineRules) -> None:
    for pattern in rules.remove_matching or ():
        try:
            pl.Series([""]).str.contains(pattern)
        except pl.exceptions.ComputeError as error:
            fault = next((line for line in str(error).splitlines() if line.startswith("error: ")), "it is too large")
            raise BuildError(f"clean.lines.remove_matching: '{pattern}' cannot be used ({fault}).") from None


def apply_line_rules(texts: pl.Series, rules: LineRules) -> pl.DataFrame:
    """`text`, `citations` and `removed_lines`."""
    line = pl.col("line")
    lines = split_lines(texts).with_columns(line.str.strip_chars())
    edited = replace_found(lines["line"], _CITATION) if rules.remove_citations else lines["line"]
    passes = line != ""
    if rules.max_word_length:
        words = (
            pl.when(line.str.len_bytes() > rules.max_word_length)
            .then(line)
            .str.replace_all(f"{_IDEOGRAPH}|{_UNSPACED}", " ")
        )
        longest = words.str.extract_all(r"\S+").list.eval(pl.element().str.len_chars()).list.max()
        passes &= longest.fill_null(0) <= rules.max_word_length
    if rules.min_words:
        passes &= _has_words(line, rules.min_words)
    if rules.end_punctuation:
        passes &= pl.col("edited").str.contains(_ENDS_SENTENCE) & ~pl.col("edited").str.ends_with("...")
    for pattern in rules.remove_matching or ():
        passes &= ~pl.col("edited").str.contains(pattern)
    lines = lines.with_columns(edited=edited).with_columns(
        passes=passes, citations=pl.when(pl.col("edited") != line).then(line).str.count_matches(_CITATION)
    )
    return (
        lines.group_by("index", maintain_order=True)
        .agg(
            text=pl.col("edited").filter("passes").str.join("\n").str.strip_chars(),
            citations=pl.col("citations").filter("passes").sum(),
            removed_lines=((line != "") & ~pl.col("passes")).sum(),
        )
        .drop("index")
    )


def _has_words(line: pl.Expr, least: int) -> pl.Expr:
    spaced = line.str.contains(rf"^(?:\S+\s+){{{least - 1}}}\S")
    others = pl.when(~spaced).then(line)
    return spaced | (others.str.count_matches(rf"{_IDEOGRAPH}{{1,2}}|{_UNSPACED}{{1,4}}|\s+") >= least)
