"""Phone numbers. A few formats are unambiguous; any other needs a cue word such as "phone" beside it."""

import re
from collections.abc import Iterator

from corpusmill.prepare.privacy.identifiers import STARTS, digits_of, in_url_or_sum
from corpusmill.prepare.privacy.spot import Find, Spot, cue, follows

# An extension belongs to the number. Pages often run a number into the next word.
_END = r"(?:\ ?(?:x|[Ee]xt\.?)\ ?\d{1,5})?(?![a-z\d_]|[A-Z](?![a-z])|[.-]\d)"
_UNMISTAKABLE = re.compile(
    rf"""(?<![\d_])(?<!\d[.-])(?:
        (?:\+?1[ .-]?|0?01-)?(?:\([2-9]\d\d\)[ -]?\d{{3}}[ .-]|[2-9]\d\d(?:\.\d{{3}}\.|(?:-\ ?|[ ./])\d{{3}}-))\d{{4}}
      | (?:\+?86[ -]?)?1[3-9]\d([ -])\d{{4}}\1\d{{4}}  # above, North America; here, a Chinese mobile
      | (?:\+?86-0?[1-9]\d{{1,2}}-|\(0[1-9]\d{{1,2}}\)\ ?|0[1-9]\d{{1,2}}-)[2-9]\d{{2,3}}[ -]?\d{{4}}  # and a landline
    ){_END}""",
    re.ASCII | re.VERBOSE,
)
# Of the mainland, and of Taiwan.
_CHINESE_MOBILE = re.compile(
    r"(?<![\d_])(?<!\d\.)(?:(?:\+?86[ -]?)?1[3-9]\d{9}|09\d\d[ -]\d{3}[ -]?\d{3})(?![A-Za-z\d_]|\.\d)", re.ASCII
)
_TWO_MOBILES = re.compile(r"1[3-9]\d{9} ?/ ?1[3-9]\d{9}")  # a list, and not a division
_TWO_NUMBERS = re.compile(r" .* |\d{7}/\d{3}")
_DIGITS = re.compile(r"\d+")
_HAN = re.compile("[\u4e00-\u9fff]")

_GROUPS = re.compile(
    rf"(?:\(?\+{{1,2}}[ (]?|{STARTS}\(?|(?<=(?i:phone))|(?<=(?i:tel|fax)))"
    rf"(?P<number>\d{{1,15}}(?:(?:[ ./-]|\)[ -]?\(?|[ -]?\(| - )\d{{1,12}}){{0,6}}){_END}",
    re.ASCII,
)
_SOMETHING_ELSE = re.compile(
    r"""\d{2,}\.\d+\Z | \d\.\d{1,9}\Z | .*\d\.\d+[ /-]+\d+\.\d  # decimals
    | (?:1[5-9]|20)\d\d\ ?[ /-]\ ?(?:1[5-9]|20)\d\d(?!\d)  # years
    | (?:19|20)\d\d(?:[01]\d[0-3]\d|[./-]\d\d?[./-]\d\d?)(?!\d) | [0-3]?\d([ ./-])[0-3]?\d\1(?:19|20)\d\d(?!\d)  # dates
    | [1-9]\d{0,2}(?:[ .]\d{3})*(?:[ .]?000){2}\Z | [1-9]\d*0{5}\Z  # round amounts
    | [01 ]+\Z | \d(?:\ \d)+\Z | .*\.\d\. | \d{1,3}(?:\.\d{1,3}){3}\Z  # bits, digits, versions""",
    re.VERBOSE,
)
# Whole runs of digits that are phone numbers far more often than not.
_NATIONAL = re.compile(
    r"""0[1-9]\d{0,3}\)?\ (?:\d{3,4}\ \d{3,4}|\d{3}\ \d\d\ \d\d|\d{6,8}) | 0[1-9]([ .])\d\d(?:\1\d\d){3}
    | 00[1-9]\d{0,2}(?:[ -]\d{2,3}){1,2}[ -]\d{4,8} | (?:1\ )?[2-9]\d[1-9]\ [2-9]\d\d\ \d{3}[1-9]""",
    re.VERBOSE,
)
_LABEL = cue(
    r"(?:tele|cell ?|mobile ?)?phones?(?:number)?|tel|tél|téléphone|tele?f[oó]no?|telefone|telefax|fax|whatsapp"
    r"|hotline|helpline|landline|tlf|rufnummer",
    "电话|電話|手机|手機|传真|傳真|热线|熱線|座机|市話|專線|专线|拨打|撥打|致电|致電|联系方式|聯絡方式|телефон|тел\\.|전화",
    20,
)
# These have other meanings, so they must stand right before the number.
_LEAD_IN = re.compile(
    r"""(?:(?<![a-z.])(?:
        (?:mobile?|cell|handy|ph|contact)(?:\ (?:no|number|is))*[\s"'.:#=*]{1,5} | (?:desk|office):\s
      | (?:(?:call|diall?|text)(?:ing)?|ring|sms)(?:\ (?:me|us|him|her|them|now|today))?(?:\ (?:at|on))?:?\s
      | (?:call|called|calling|contact|reach|reached|answering|messages?)(?:\ [a-z']+){0,3}\ (?:at|on|to):?\s
    )|(?:行動|手提)[: ]{1,2}|(?:联系|聯繫|聯絡|微信)[^\d\[。]{0,4})\Z""",
    re.VERBOSE,
)
_LABEL_AFTER = re.compile(r"[ -]?\(?(?i:office|fax|mobile|cell|phone|whatsapp)\)?(?![A-Za-z:]| [A-Za-z\d])")
_EARLIER_IN_LIST = re.compile(r"(?:[+(]?\d[\d ().-]{5,18}(?:[,/;，、或]|or) ?)+\Z")
_LIST_MARK = re.compile(r"\d ?(?:[,/;，、或]|or) ?\Z")
_OTHER_NUMBER = re.compile(
    r"(?<![a-z])(?:isbn|issn|doi|sku|part|model|patent|order|serial|case|id|p/n)\W{0,3}(?:no|number)?[ .:#]{0,3}\Z"
    r"|(?<![a-z])(?:size|width|height|length|dimension|dose|value|score|seed|count)s(?: were| are| of)?:? \Z"
)
_HEX_DUMP = re.compile(r"(?<!\w)(?:[\da-f]{2} ){2}\Z")
_OPERATOR = re.compile(r"\)*[*^×=]\(?\d| [*^×=] \(?\d|\)+\$")
_UNIT = re.compile(
    r" ?(?:[mµnk]g|[mµ][lL]|[cmµnk]m|[kMG]?Hz|[kKMG]B|px|rpm|ppm|yuan|dollars|euros|bytes|units|users|people|cells|%)"
    r"(?![A-Za-z\d])| (?:per|in total) "
)
_COUNTED = re.compile(r"(?<![a-z])(?:users|subscribers|sales|count(?: of)?|sold|shipped|returned)\W{1,3}\Z")
_ASSIGNED = re.compile(r"\w ?[=<>] ?\Z")
_WORD = re.compile(r"[A-Za-z]{3}\Z")
_TERM = re.compile(r"[\w)\]}]\Z|[\d)=] \Z", re.ASCII)


def find_phones(spot: Spot) -> Iterator[Find]:
    text, first, last = spot.text, max(spot.start - 3, 0), spot.end + 14
    plain = _UNMISTAKABLE.finditer(text, first, last)
    spans = [match.span() for match in plain if match.start() < spot.end and not _is_another_number(text, match)]
    yield from (Find(*span, "phone") for span in spans)
    for match in () if text.isascii() else _CHINESE_MOBILE.finditer(text, first, last):
        start, end = match.span()
        in_chinese = _HAN.search(text, max(start - 30, 0), end + 30) and not match[0].endswith("00000")
        is_listed = _TWO_MOBILES.search(text, max(start - 14, 0), end + 14)
        # A match that starts after the spot may be the head of a longer number, cut short by `last`.
        if start < spot.end and in_chinese and (is_listed or not in_url_or_sum(text, start, end)):
            yield Find(start, end, "phone")
    for match in _GROUPS.finditer(text, first, last):
        if match.start() < spot.end and match.span() not in spans and _is_phone(text, match):
            # A bracket that is not closed inside the number belongs to the sentence.
            opened = re.search(r" ?\([^)]*\Z", match["number"])
            end = match.start("number") + opened.start() if opened else match.end()
            yield Find(match.start() + (match[0][0] == "(" and ")" not in match[0]), end, "phone")


def _is_phone(text: str, match: re.Match[str]) -> bool:
    number = match["number"]
    count = len(digits_of(number))
    if not 7 <= count <= 24 or _SOMETHING_ELSE.match(number) or _OPERATOR.match(text, match.end()):
        return False
    if not (10 <= count <= 15 and _has_a_phone_form(text, match)) and not _is_labelled(text, match, count):
        return False
    return not _is_another_number(text, match) and not (number.isdigit() and follows(_COUNTED, text, match.start()))


def _is_another_number(text: str, match: re.Match[str]) -> bool:
    return bool(follows(_OTHER_NUMBER, text, match.start(), 20) or _UNIT.match(text, match.end()))


def _has_a_phone_form(text: str, match: re.Match[str]) -> bool:
    groups = re.split(r"\D+", match["number"])
    if "+" in match[0]:
        # Pages often run a label into the number, as in "Line+91 9686495522". A term of a sum has no space in it.
        is_run_in = "+ " not in match[0] and follows(_WORD, text, match.start(), 3)
        spaced = match["number"].count(" ") > (0 if is_run_in else 2)
        in_sum = "+ " in match[0] or follows(_TERM, text, match.start(), 2) or in_url_or_sum(text, *match.span())
        if len(groups) == 1 and len(groups[0]) == 10 and follows(_ASSIGNED, text, match.start(), 4):  # a constant
            return False
        return groups[0][0] != "0" and (spaced or not (in_sum or re.fullmatch(r"\d\.\d+", match["number"])))
    counts_up = len(groups) == 5 and groups == sorted(groups)  # like lottery numbers or a calendar
    return bool(_NATIONAL.fullmatch(match["number"]) and not counts_up and not follows(_HEX_DUMP, text, match.start()))


def _is_labelled(text: str, match: re.Match[str], count: int) -> bool:
    start = match.start()
    if count > 15 and not _TWO_NUMBERS.search(match["number"]):  # too many digits for one
        return False
    if follows(_LIST_MARK, text, start, 5) and (earlier := follows(_EARLIER_IN_LIST, text, start, 80)):
        start -= len(earlier[0])
    # No cue holds a digit, so in a list of numbers there is little to search.
    reach = len(_DIGITS.split(text[max(start - 60, 0) : start])[-1]) + 1
    is_led_in = follows(_LABEL, text, start, min(reach, 40)) or follows(_LEAD_IN, text, start, min(reach, 60))
    return bool(is_led_in or _LABEL_AFTER.match(text, match.end()))
