"""Removes the lines that web pages share: cookie notices, share buttons and the like."""

import polars as pl

from corpusmill.core.text.columns import counts_at, split_lines
from corpusmill.core.text.markdown import FENCED_CODE, squeeze_blank_lines

_GAP = r"[ \t\u3000|←→【】\[\]]*"
_CHINESE_BUTTON = (
    "[上下]一[章页]|章节(?:目录|列表)|返回(?:顶部|首页|目录|列表)|加入书[签架]|投推荐票|推荐本书|TXT下载"
    "|(?:打印|关闭|收藏)[本此]页|关闭窗口|章节错误[/,，]?点此举报"
)
# Each must be a whole line, so that a sentence about cookies or JavaScript stays.
_BOILERPLATE = "|".join(
    (
        r"advertisements?|sponsored (?:content|links?)|(?:story|article) continues below(?: advertisement)?",
        r"skip to (?:main )?(?:content|navigation)|back to top|read more|continue reading|loading(?:\.\.\.|…)",
        r"share (?:this(?: post| article| page| story)?|on (?:facebook|twitter|x|linkedin|pinterest))|like this:",
        r"click to (?:share on|email|print) [^\n]*\(opens in new window\)",
        r"(?:this|our) (?:web)?site uses cookies[^.\n]*\.?(?: (?:by (?:continuing|using)|learn more|accept)[^.\n]*)?",
        r"we use cookies to (?:improve|enhance|ensure|give|personali[sz]e|provide)[^.\n]*",
        r"accept (?:all )?cookies|cookie (?:settings|preferences)|replydelete",
        r"(?:please|you (?:need to|must)) enable javascript(?: (?:to|in) [^.\n]*)?",
        r"this site uses akismet to reduce spam\. learn how your comment data is processed",
        r"(?:\[/?(?:vc|et_pb|fusion)_[^\]\n]*\] ?)+",  # tags of WordPress page builders
        r"分享到[:：]?(?:微信|微博|朋友圈)?|点击(?:查看|阅读|展开)(?:更多|全文|原文)|扫一扫(?:在手机打开当前页)?",
        rf"{_GAP}(?:(?:{_CHINESE_BUTTON}){_GAP})+",
        r"[ \t\u3000]*[上下]一篇[ \t]*[:：][^\n。]*",
        r"[ \t\u3000]*您?(?:当前|现在|所在)的?位置[ \t]*[:：][^\n。]*[>＞»→][^\n。]*",
        r"[ \t\u3000]*(?:推荐阅读|热门推荐|相关推荐)[:：](?:[^\n 、。]+[ 、]){3,}[^\n。]*",  # other novels' titles
    )
)
_BOILERPLATE_LINE = rf"(?im:^(?:{_BOILERPLATE})[.:!。]?$\n?)"


def remove_boilerplate(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The texts, and how many lines each lost."""
    lines = split_lines(texts).filter(pl.col("line").str.len_bytes() <= 300)
    rows = lines.filter(pl.col("line").str.contains(rf"\A{_BOILERPLATE_LINE}"))["index"].unique().sort()
    found = texts.gather(rows)
    counts = found.str.replace_all(FENCED_CODE, "").str.count_matches(_BOILERPLATE_LINE)
    kept = squeeze_blank_lines(found.str.replace_all(f"({FENCED_CODE})|{_BOILERPLATE_LINE}", "${1}"))
    return texts.clone().scatter(rows, kept.str.strip_chars("\n")), counts_at(rows, counts, len(texts))
