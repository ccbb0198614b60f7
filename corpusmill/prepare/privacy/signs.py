"""Quick patterns that test whether a short string may contain personal data. Both Polars and `re` can run them."""

import re

from corpusmill.prepare.privacy.credentials import ISSUED
from corpusmill.prepare.privacy.escapes import DISGUISED

# Hashes, dates, scores, a page's number and escaped letters are common, and hold no value.
HARMLESS = (
    r"^(?:[0-9a-f]{20}|[0-9a-f]{32})$|%[89A-Da-d][0-9A-Fa-f]|%[Ee][0-9A-Ea-e]"
    r"|/(?:19|20)[0-9]{2}[/_-]?[01][0-9](?:[/_-]?[0-3][0-9])?(?:/|_[a-z])"
    r"|(?:/[a-z]?|[a-z]-|[Ii][Dd]=|[?&][a-z]=)(?:[0-9]{1,9}|1[0-9]{9}|[01][0-9]{11,13})(?:[/?&#]|[._-][a-z]|$)"
    r'|"(?:19|20)[0-9]{2}-[01][0-9]-[0-3][0-9][T "]|[:,\[] ?-?[0-9]{1,3}\.[0-9]+(?:e-[0-9]+)?[,\]}]'
)
_DIGIT, _GAP = "[0-9０-９]", r"(?:[ .()/_+\xa0\u2009-\u202f\u3000\uff08-\uff0f-]|%2[0-9A-Fa-f]|&[#a-z0-9]+;)"
# Without look-around, which Polars lacks, and without long repeats of Unicode classes, which it is slow to compile.
_ISSUED_OPENING = re.sub(r"\(\?<?[!=][^)]*\)|#.*|\s", "", ISSUED.pattern).replace(r"[\w-]", "[a-zA-Z0-9_-]")
_ISSUED_OPENING = _ISSUED_OPENING.replace(r"\w", "[a-zA-Z0-9_]").replace(r"\d]", "0-9]")
# Separate patterns, which are several times faster than one alternation.
SUSPECT = (
    rf"{_DIGIT}(?:{_GAP}{{0,3}}{_DIGIT}){{6}}|[0-9]\.[0-9]+\.[0-9]+\.[0-9]|[23][0-9A-Fa-f]{{3}}:[0-9A-Fa-f]*:",
    r"[@＠]|[Aa][Tt](?:[\])）]|%29|%5[Dd])|%(?:25)*(?:3[0-9A]|[46][0-9A-Fa-f])|%[Ee][Ff]|&#|&amp;#|commat;|\\u00|\\x40",
    r"(?i:key|token|secret|passw(?:or)?d|pwd|bearer|sig|signature|credential|auth"
    r"|session|sess(?:ion)?[_.-]?id)[^A-Za-z/.]|密钥",
    DISGUISED,
    rf"eyJ|{_ISSUED_OPENING}",
)


def may_hold_a_value(text: str) -> bool:
    return any(re.search(sign, re.sub(HARMLESS, "$", text)) for sign in SUSPECT)
