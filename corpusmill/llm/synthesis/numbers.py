"""Finds the numbers that a rewritten text has lost or invented.

Numbers are compared by value, so 1,500,000, 1.5 million and 150万 are one. Those in digits must be matched, and so must
those above ten in words. Smaller words ("one of", 一些) are too common to require, but they can match a digit, as can
"March" the 03 of a date. The numbering of lists, steps, questions and footnotes is no number.
"""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

Number = frozenset[Decimal | int]  # the values that it may have

_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_HAN_SCALES = {"万亿": 12, "千万": 7, "百万": 6, "百": 2, "千": 3, "万": 4, "亿": 8}
_SHORT_SCALES = {"bn": 9, "k": 3, "m": 6, "b": 9}  # 5m may also be five metres
_UNITS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "January February March April May June July August September October November December"
_WORDS = (
    {word: value for value, word in enumerate(_UNITS.split(), 1)}
    | {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
)
_OTHER_WORDS = {"zero": 0, "once": 1, "single": 1, "twice": 2, "both": 2, "dozen": 12}
_OTHER_WORDS |= {name: value for value, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])}
_OTHER_WORDS |= {word: 10**power for word, power in _SCALES.items()}
_SIGNS_OF_LARGE = ("teen", "eleven", "twel", "twent", *_TENS.split(), "hundred", "thousand", "illion")
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}

# Each starts with a fixed character, which makes its search several times as fast as that of one joined pattern.
_NUMBERINGS = (
    r"\n[ \t#>*_-]*(?:\(?\d{1,2}(?:\.(?!\d)|[)、])|(?<=# )\d{1,2}(?:\.\d{1,2})+(?= )"
    r"|(?:(?i:question|answer|part|lesson|tip|section|chapter)|[QA]|步骤|问题|回答|答案|问|答) ?\d{1,2}"
    r"(?=[*_]* ?[.:)、–—\n-]))",
    r"第 ?(?:\d{1,2}|[一二三四五六七八九十]{1,3}) ?(?:步|部分)",
    r"tep(?<=\b[Ss]tep) \d{1,2}\b",
    r"\[\^?\d{1,3}\]",
    r"\(\d\)",
    r":00\b",  # of a full hour
    r"https?://[!-~]+",
)
_NUMBERING = list(map(re.compile, _NUMBERINGS))
_IN_DIGITS = re.compile(
    r"([0-9](?:[0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]*)(?:\.[0-9]+)?)"
    rf"(?:[ -]?[多余]?((?i:{'|'.join(_SCALES | _HAN_SCALES)}))(?![米克瓦卡帕分])|((?i:{'|'.join(_SHORT_SCALES)}))\b)?"
)
_DOTTED_DATE = re.compile(r"\.(?<=\d{4}\.)(\d\d?)\.(?=\d)")
_SHORT_YEAR = re.compile(r"[-–/'’](?:(?<=\d{4}[-–])|(?<=\d/)|(?<=\s['’]))(\d\d)(?![\d/-])")  # 1997-98, 3/5/19 or '98
_HAN_NUMBER = re.compile(f"[{''.join([*_HAN_DIGITS, *_HAN_POWERS])}]{{1,20}}")
# Not 十分, 千万不要 or 百姓, or a guess such as 三四十.
_LARGE_HAN_NUMBER = re.compile(r"(?:[一二两三四五六七八九][十百千万亿]|十[一二三四五六七八九万亿]).*|[一二][九〇零]..")
_WORD = re.compile("[A-Za-z]+|[^A-Za-z -]+")


def compare_numbers(original: str, rewritten: str) -> tuple[float, int]:
    """The share of the original's distinct numbers that are lost, and how many the rewritten text invents."""
    old_text, new_text = _normalised(original), _normalised(rewritten)
    old, new = _required(old_text), _required(new_text)
    return len(_unmatched(old, new, new_text)) / max(len(old), 1), len(_unmatched(new, old, old_text))


def _normalised(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", re.sub("[①-⒛]", " ", text))
        text = text.replace("萬", "万").replace("億", "亿").replace("兩", "两")
    return _DOTTED_DATE.sub(r"-\1-", text)


def _required(text: str) -> set[Number]:
    text = f"\n{text}\n"
    for pattern in _NUMBERING:
        text = pattern.sub(" ", text)
    found, years = set[Number](), set(_SHORT_YEAR.findall(text))
    for digits, scale, short_scale in set(_IN_DIGITS.findall(text)):
        power = _SCALES.get(scale.lower()) or _HAN_SCALES.get(scale, 0)
        powers = {power, _SHORT_SCALES.get(short_scale.lower(), power)}
        forms = [digits, f"19{digits}", f"20{digits}"] if digits in years else [digits.replace(",", "")]
        found.add(frozenset(Decimal(f"{form}e{power}") for form in forms for power in powers))
    lower = text.lower()
    spelt = [*_in_english(lower)] if any(sign in lower for sign in _SIGNS_OF_LARGE) else []
    if not text.isascii():
        spelt += map(_from_chinese, filter(_LARGE_HAN_NUMBER.fullmatch, _HAN_NUMBER.findall(text)))
    return found | {frozenset([value]) for value in spelt if value > 10}


def _unmatched(numbers: set[Number], others: set[Number], text: str) -> list[Number]:
    """Those that are neither among the `others`, nor anywhere in words in the others' `text`."""
    values = {value for readings in others for value in readings}
    if missing := [readings for readings in numbers if values.isdisjoint(readings)]:
        spelt = {*_in_english(text.lower()), *map(_from_chinese, _HAN_NUMBER.findall(text))}
        spelt |= {_OTHER_WORDS[word] for word in _WORD.findall(text) if word in _OTHER_WORDS}
        missing = [readings for readings in missing if spelt.isdisjoint(readings)]
    return missing


def _in_english(lower: str) -> Iterator[int]:
    """The value of each run of number words. A scale alone, as in "5 million" or "a few hundred", starts none."""
    total, group, before = 0, 0, ""  # `group` is the part below a thousand
    for word in [*_WORD.findall(lower), ""]:
        value = _WORDS.get(word)
        if word in _SCALES and (group or before == "a"):
            scaled = max(group, 1) * 10 ** _SCALES[word]
            total, group = (total, scaled % 10**15) if word == "hundred" else (total + scaled, 0)
        elif value and (group % 100 == 0 or (group % 10 == 0 and group % 100 >= 20 and value < 10)):
            group += value
        elif not (word == "and" and before in _SCALES):
            if total + group:
                yield total + group
            total, group = 0, value or 0
        before = word


def _from_chinese(numeral: str) -> int:
    """Such as 三万五千, or 二〇二四 with no powers."""
    power = max(numeral, key=lambda character: _HAN_POWERS.get(character, 0), default="")
    if power not in _HAN_POWERS:
        return int("".join(str(_HAN_DIGITS[digit]) for digit in numeral) or 0)
    before, _, after = numeral.partition(power)
    return (_from_chinese(before) or 1) * _HAN_POWERS[power] + _from_chinese(after)
