"""Payment cards, bank accounts and national identity numbers, with their checksums."""

import re
from collections.abc import Iterator

from corpusmill.prepare.privacy.spot import Find, Spot, cue, follows

# A number stands alone unless it is part of a name, a decimal, a path or a longer code.
STARTS = r"(?<![A-Za-z\d_])(?<!\d[.-])"
ENDS = r"(?![A-Za-z\d_]|[.-]\d)"
_IN_URL_OR_SUM = re.compile(r"(?:[a-z\d][/_-]|[?&][\w-]+=|[\d)] ?[*+/^×=-] ?|\^|\W\.|\\frac\{|\}\{)\Z", re.ASCII)
_BEFORE_SUM = re.compile(r" ?[*+/^×=] ?[\d(]|\.(?:html?|jpe?g|png|pdf)|[元人次个年米吨]|美元")
_NOT_DIGITS = re.compile("[^0-9]+")

_CARD = re.compile(
    rf"{STARTS}(?:\d{{12,19}}|\d{{4}}([ -])(?:\d{{6}}\1\d{{4,5}}|\d{{4}}\1\d{{4}}(?:\1\d{{1,4}})?(\1\d{{3}})?)){ENDS}",
    re.ASCII,
)
_ISSUED = re.compile(r"(?:4\d|5[1-5]|35|6[025])\d{14}|2(?:2[2-9]|[3-6]\d|7[0-2])\d{13}|3[47]\d{13}|62\d{17}")
# 卡 alone also spells foreign names.
_CARD_CUE = cue(
    "cards?|cc|ccn|visa|mastercard|amex|maestro|kreditkarte|carte|tarjeta|cardnumber",
    r"[行用记記蓄]卡|卡[号號]|卡(?![\u4e00-\u9fff])|卡[是为為]|[账帐]号",
    40,
)
_ISBN = re.compile(r"97[89]\d{10}")  # one in ten passes Luhn's check
_DIGITS_BEFORE, _DIGITS_AFTER = re.compile(r"\d{4} \Z"), re.compile(r" \d{4}(?!\d)")

_RESIDENT = re.compile(
    rf"{STARTS}[1-8]\d{{5}} ?(?:19|20)\d\d ?(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]) ?\d{{3}}[\dXx]{ENDS}", re.ASCII
)
_RESIDENT_CUE = cue("id", "身份证|身份證|身份号|证件号", 12)

_SSN = re.compile(rf"{STARTS}(?!000|666|9)\d{{3}}([- ]?)(?!00)\d\d\1(?!0000)\d{{4}}{ENDS}", re.ASCII)
_SSN_CUE = cue("ssn|social security|ss#", "社会安全|社安", 24)

_IBAN = re.compile(r"(?<![A-Za-z\d])([A-Za-z]{2})\d\d(?=((?:[ -]?[A-Za-z\d]){11,30}))", re.ASCII)
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}


def digits_of(text: str) -> str:
    return _NOT_DIGITS.sub("", text)


def in_url_or_sum(text: str, start: int, end: int) -> bool:
    """Whether a bare number is a quantity or a page's id, going by what touches it."""
    return bool(_BEFORE_SUM.match(text, end) or follows(_IN_URL_OR_SUM, text, start, 24))


def find_cards(spot: Spot) -> Iterator[Find]:
    text = spot.text
    for match in _CARD.finditer(text, spot.start, spot.end + 2):
        start, end = match.span()
        if match[2] and not _passes_luhn(digits_of(match[0])):  # the last three digits are the security code
            end = match.start(2)
        digits = digits_of(text[start:end])
        if not _passes_luhn(digits) or len(set(digits)) == 1 or _ISBN.fullmatch(digits):
            continue
        in_table = match[1] == " " and (_DIGITS_AFTER.match(text, end) or follows(_DIGITS_BEFORE, text, start, 5))
        issued = _ISSUED.fullmatch(digits) and not in_table and not in_url_or_sum(text, start, end)
        if issued or follows(_CARD_CUE, text, start):
            yield Find(start, end, "card")


def _passes_luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def find_resident_ids(spot: Spot) -> Iterator[Find]:
    for match in _RESIDENT.finditer(spot.text, spot.start, spot.end + 3):
        values = [10 if digit in "Xx" else int(digit) for digit in match[0].replace(" ", "")]
        checks = sum(value << place for place, value in enumerate(reversed(values))) % 11 == 1  # ISO 7064, MOD 11-2
        if checks or follows(_RESIDENT_CUE, spot.text, match.start()):
            yield Find(*match.span(), "resident_id")


def find_ssns(spot: Spot) -> Iterator[Find]:
    for match in _SSN.finditer(spot.text, spot.start, spot.end + 2):
        usual = match[1] == "-" and not in_url_or_sum(spot.text, *match.span())
        if usual or follows(_SSN_CUE, spot.text, match.start()):
            yield Find(*match.span(), "ssn")


def find_ibans(spot: Spot) -> Iterator[Find]:
    for match in _IBAN.finditer(spot.text, max(spot.start - 30, 0), spot.end + 30):
        length = _IBAN_LENGTHS.get(match[1].upper(), 0) - 4
        places = [place for place in range(*match.span(2)) if spot.text[place].isalnum()][: max(length, 0)]
        if len(places) == length:
            rotated = "".join(spot.text[place] for place in places) + match[0]
            if int("".join(str(int(character, 36)) for character in rotated)) % 97 == 1:
                yield Find(match.start(), places[-1] + 1, "iban")
