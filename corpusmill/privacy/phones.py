"""Phone numbers. A few forms are nothing else; any other needs a word beside it that says what it is."""

import re
from collections.abc import Iterator

from corpusmill.privacy.identifiers import ENDS, STARTS, digits_of, in_url_or_sum
from corpusmill.privacy.spot import Find, Spot, cue, follows

_END = rf"(?:\ ?(?:x|ext\.?)\ ?\d{{1,5}})?{ENDS}"
_UNMISTAKABLE = re.compile(
    rf"""(?<![\d_])(?<!\d[.-])(?:
        (?:\+?1[ .-]?|001-)?(?:\([2-9]\d\d\)[ -]?\d{{3}}[ .-]|[2-9]\d\d([.-])\d{{3}}\1)\d{{4}}  # North America
      | (?:\+?86[ -]?)?1[3-9]\d([ -])\d{{4}}\2\d{{4}}  # a Chinese mobile
      | (?:\(0[1-9]\d{{1,2}}\)\ ?|0[1-9]\d{{1,2}}-)[2-9]\d{{2,3}}[ -]?\d{{4}}  # a Chinese landline
    ){_END}""",
    re.ASCII | re.VERBOSE,
)
_CHINESE_MOBILE = re.compile(r"(?<![\d_])(?<!\d\.)(?:\+?86[ -]?)?1[3-9]\d{9}(?![A-Za-z\d_]|\.\d)", re.ASCII)
_HAN = re.compile("[\u4e00-\u9fff]")
_GROUPS = re.compile(
    rf"(?:\(?\+ ?|{STARTS}\(?)(?P<number>\d{{1,15}}(?:(?:[ ./-]|\)[ -]?| ?\(| - )\d{{1,12}}){{0,6}}){_END}", re.ASCII
)
_SOMETHING_ELSE = re.compile(
    r"""\d+\.\d+\Z  # a decimal
    | (?:1[5-9]|20)\d\d\ ?[/-]\ ?(?:1[5-9]|20)\d\d(?!\d)  # years
    | (?:19|20)\d\d([./-]?)[01]\d\1[0-3]\d(?!\d) | (?:19|20)\d\d[./-]\d\d?[./-]\d\d?(?!\d)
    | [0-3]?\d([ ./-])[0-3]?\d\2(?:19|20)\d\d(?!\d) | \d\d?[.]\d\d\ ?-\ ?\d\d?[.]\d\d  # dates and times
    | \d{1,3}(?:[ .]\d{3})*(?:[ .]?000){2}\Z | \d+0{5}\Z | [01 ]+\Z | \d(?:\ \d)+\Z | (?:\d{1,3}\.){3}\d{1,3}\Z
    | .*\d\.\d+[ /-]+\d+\.\d""",
    re.VERBOSE,
)
_NATIONAL = re.compile(
    r"0[1-9]\d{0,3}(?:\) ?| )(?:\d{3,4} \d{3,4}|\d{3} \d\d \d\d|\d{6,8})|0[1-9]([ .])\d\d(?:\1\d\d){3}"
)
_LABEL = cue(
    r"(?:tele|cell ?|mobile ?)?phone(?:number)?|tel|tél|téléphone|tele?f[oó]no?|telefone|telefax|fax|mobile?|cell|handy"
    r"|whatsapp|hotline|helpline|landline|ph|tlf|rufnummer|(?:desk|office|contact)(?=:)",
    "电话|電話|手机|手機|传真|傳真|热线|熱線|座机|拨打|撥打|致电|致電|联系方式|联系|聯繫|聯絡|тел|전화",
    20,
)
_VERB = re.compile(
    r"(?<![a-z])(?:(?:call|dial|text|ring|sms)(?: (?:me|us|him|her|them|now|today))?(?: (?:at|on))?:?"
    r"|(?:call|called|calling|contact|reach|reached|answering|messages?)(?: [a-z']+){0,3} (?:at|on|to))\s\Z"
)
_LABEL_AFTER = re.compile(r"[ -]?\(?(?i:office|fax|mobile|cell|phone)\)?(?![A-Za-z:]| [a-z\d])")
_OTHER_NUMBER = re.compile(
    r"(?:isbn|issn|doi|sku|part|model|patent|order|serial|case|p/n)\W{0,3}(?:no|number)?\W{0,3}\Z"
)
_TERM = re.compile(r"[\w)\]}]\Z|[\d)=] \Z", re.ASCII)


def find_phones(spot: Spot) -> Iterator[Find]:
    text, first, last = spot.text, max(spot.start - 3, 0), spot.end + 12
    for match in _UNMISTAKABLE.finditer(text, first, last):
        if match.start() < spot.end and not follows(_OTHER_NUMBER, text, match.start(), 20):
            yield Find(*match.span(), "phone")
    for match in _CHINESE_MOBILE.finditer(text, first, last):
        start, end = match.span()
        in_chinese = _HAN.search(text, max(start - 30, 0), end + 30) and not match[0].endswith("00000")
        if in_chinese and not in_url_or_sum(text, start, end):
            yield Find(start, end, "phone")
    for match in _GROUPS.finditer(text, first, last):
        if match.start() < spot.end and _is_phone(text, match):
            yield Find(match.start() + (match[0][0] == "(" and ")" not in match[0]), _end_of(match), "phone")


def _end_of(match: re.Match[str]) -> int:
    """Leave out a bracket that opens after the number, as in `555 0100 (24 hours)`."""
    opened = re.search(r" ?\([^)]*\Z", match["number"])
    return match.start("number") + opened.start() if opened else match.end()


def _is_phone(text: str, match: re.Match[str]) -> bool:
    start, number = match.start(), match["number"]
    count = len(digits_of(number))
    if not 7 <= count <= 15 or _SOMETHING_ELSE.match(number):
        return False
    if "+" in match[0] and count >= 10 and number[0] != "0" and not follows(_TERM, text, start, 2):
        return not in_url_or_sum(text, start, match.end()) and "+ " not in match[0]
    if count >= 10 and _NATIONAL.fullmatch(number) and not _counts_up(number):
        return not follows(_OTHER_NUMBER, text, start, 20)
    labelled = follows(_LABEL, text, start, 40) or follows(_VERB, text, start) or _LABEL_AFTER.match(text, match.end())
    return bool(labelled) and not follows(_OTHER_NUMBER, text, start, 20)


def _counts_up(number: str) -> bool:
    """Like lottery numbers or the days of a calendar."""
    groups = re.split(r"\D+", number)
    return len(groups) == 5 and groups == sorted(groups)
