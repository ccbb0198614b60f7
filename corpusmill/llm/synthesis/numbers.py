"""Finds the numbers that a rewritten text has lost or invented.

Numbers are compared by value, so 1,500,000, 1.5 million and 150万 are one. Only those in digits must be matched, but
words can match them: "three" or 三 for 3, and "March" for the 03 of a date. The numbering of lists, steps, questions
and footnotes is no number.
"""

import re
import unicodedata
from decimal import Decimal

_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"百": 2, "千": 3, "万": 4, "百万": 6, "千万": 7, "亿": 8, "万亿": 12}
_SHORT_SCALES = {"k": 3, "m": 6, "bn": 9, "b": 9}  # 5m may also be five metres
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "January February March April May June July August September October November December"
_WORDS = (
    {word: value for value, word in enumerate(_UNITS.split())}
    | {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {"once": 1, "twice": 2, "dozen": 12}
)
_MONTH_NAMES = {name: value for value, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])}
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_SIMPLIFIED = str.maketrans("萬億兩", "万亿两")

_NUMBERING = re.compile(
    r"(?m)^[ \t#>*_-]*(?:\(?\d{1,2}(?:\.(?!\d)|[)、])|(?<=# )\d{1,2}(?:\.\d{1,2})+(?= )"
    r"|(?:(?i:step|question|answer|part|lesson|tip|section|chapter)|[QA]|步骤|问题|回答|答案|问|答) ?\d{1,2}"
    r"(?=[*_]* ?(?:[.:)、–—-]|$)))"
    r"|第 ?\d{1,2} ?(?:步|部分)|\b(?i:step) \d{1,2}\b|\[\^?\d{1,3}\]|https?://[!-~]+"
)
_IN_DIGITS = re.compile(
    r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?"
    rf"(?:[ -]?[多余]?({'|'.join(sorted(_SCALES, key=len, reverse=True))})(?![米克瓦卡帕分])|(bn|[kmb])\b)?",
    re.IGNORECASE,
)
_HAN_NUMBER = re.compile(f"[{''.join([*_HAN_DIGITS, *_HAN_POWERS])}]{{1,20}}")
_WORD = re.compile("[A-Za-z]+")


def compare_numbers(original: str, rewritten: str) -> tuple[float, int]:
    """The share of the original's distinct numbers that are lost, and how many the rewritten text invents."""
    old_text, new_text = (unicodedata.normalize("NFKC", text).translate(_SIMPLIFIED) for text in (original, rewritten))
    old, new = (_in_digits(_NUMBERING.sub(" ", text)) for text in (old_text, new_text))
    return len(_unmatched(old, new, new_text)) / max(len(old), 1), len(_unmatched(new, old, old_text))


def _unmatched(
    numbers: set[frozenset[Decimal]], others: set[frozenset[Decimal]], text: str
) -> list[frozenset[Decimal]]:
    """Those that are neither among the `others`, nor in words in the others' `text`."""
    values = {value for readings in others for value in readings}
    if missing := [readings for readings in numbers if values.isdisjoint(readings)]:
        spelt = _in_english(text) | set(map(_from_chinese, _HAN_NUMBER.findall(text)))
        missing = [readings for readings in missing if spelt.isdisjoint(readings)]
    return missing


def _in_digits(text: str) -> set[frozenset[Decimal]]:
    """Each number, as the values that it may have."""
    found = set()
    for whole, fraction, scale, short_scale in _IN_DIGITS.findall(text):
        digits = whole.replace(",", "") + fraction
        powers = [_SCALES.get(scale.lower(), 0)] if scale else [0, _SHORT_SCALES.get(short_scale.lower(), 0)]
        found.add(frozenset(Decimal(f"{digits}e{power}") for power in powers))
    return found


def _in_english(text: str) -> set[int]:
    """The value of each run of number words, and of its beginnings."""
    found, total, group = set(), 0, 0
    for word in _WORD.findall(text):
        if (value := _WORDS.get(lower := word.lower())) is not None:
            continues = group % 100 == 0 or (group % 10 == 0 and group % 100 >= 20 and value < 10)
            total, group = (total, group + value) if continues else (0, value)
            found |= {value, total + group}
        elif lower in _SCALES:
            scaled = max(group, 1) * 10 ** _SCALES[lower]
            total, group = (total, scaled % 10**15) if lower == "hundred" else (total + scaled, 0)
            found.add(total + group)
        elif lower != "and":
            total = group = 0
            if word in _MONTH_NAMES:
                found.add(_MONTH_NAMES[word])
    return found


def _from_chinese(numeral: str) -> int:
    """Such as 三万五千, or 二〇二四 with no powers."""
    power = max(numeral, key=lambda character: _HAN_POWERS.get(character, 0), default="")
    if power not in _HAN_POWERS:
        return int("".join(str(_HAN_DIGITS[digit]) for digit in numeral) or 0)
    before, _, after = numeral.partition(power)
    return (_from_chinese(before) or 1) * _HAN_POWERS[power] + _from_chinese(after)
