"""API keys, passwords in URLs, and private keys."""

import re
from collections.abc import Iterator

from corpusmill.prepare.privacy.spot import Find, Spot, follows

# Keys whose issuers give them a prefix, so that they can be found.
ISSUED = re.compile(
    r"""(?<![A-Za-z\d])(?:
        (?:AKIA|ASIA)[A-Z\d]{16} | LTAI[A-Za-z\d]{16,20} | AKID[A-Za-z\d]{32}  # AWS, Alibaba Cloud, Tencent Cloud
      | gh[opsur]_[A-Za-z\d]{30,} | github_pat_\w{40,} | glpat-[\w-]{20,}
      | sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,}|[A-Za-z\d]{20,}) | [sr]k_(?:live|test)_[A-Za-z\d]{16,}
      | AIza[\w-]{35} | GOCSPX-[\w-]{28} | xox[abeprs]-\d[A-Za-z\d-]{15,} | (?:hf|npm|gsk)_[A-Za-z\d]{30,}
      | pypi-AgE[\w-]{50,} | shp(?:at|ss)_[a-f\d]{32} | dop_v1_[a-f\d]{64}
      | (?<=SG\.)[\w-]{22}\.[\w-]{43} | (?<=hooks\.slack\.)com/services/T[A-Za-z\d/]{40,}
    )(?![A-Za-z\d])""",
    re.ASCII | re.VERBOSE,
)
_END_OF_PART = re.compile(r"[\w-]{16}\.\Z")
_NEXT_PART = re.compile(r"\.[\w-]{16,}", re.ASCII)
_ASSIGNED = re.compile(
    r"(?:(?:(?:api|access|secret|auth|app|private|license|account|subscription|master)[_ -]?(?:key|token)"
    r"|secret|(?<![a-z])token|password|密钥)"
    r"""(?:["'\]]{0,2} ?(?:[:=]|=>|:=| is) ?)|bearer )["'`]?\Z"""
)
# Not a host that runs into other text, as in `http://host.org,jo` or in Chinese, which has no spaces.
URL_USER = r"://(?:[A-Za-z\d._%+~${}-]*|[^\s/?#:@.]*)"
_URL_PASSWORD = re.compile(URL_USER + r":(?![$*]|\d{1,5}[:,])([^\s/@\[\]{}<>\u3000-\uffff]{6,})\Z")
_STAND_IN = re.compile(r"(?i)example|your|xxxx|pass|secret|0000000|1234567|abcdefg|token|pwd|%[s(]")
_KEY_HEADER = re.compile(
    r"begin (?:[a-z\d]+ )*private key(?: block)?\Z"
)  # markup may take the opening dashes for a rule
# Lines of Base64, perhaps quoted or escaped as in source code.
_KEY_BODY = re.compile(r"""(?<!\\)[A-Za-z\d+/]{40,}(?:(?:[\s"',#>*]|\\[rn])+[A-Za-z\d+/=]{16,})*+=*""")
_KEY_TAIL = re.compile(r"""(?:(?:[\s"',#>*]|\\[rn])+[A-Za-z\d+/=]+){1,2}(?=(?:[\s"',#>*+]|\\[rn])*[-―−]*END )""")


def find_api_keys(spot: Spot) -> Iterator[Find]:
    text, start, end = spot
    if not _looks_random(text[start:end]):
        return
    for match in ISSUED.finditer(text, start):
        if match.start() < end and _looks_random(match[0]) and "EXAMPLE" not in match[0]:
            yield Find(*match.span(), "api_key")
    # A JSON web token has three parts. Each match includes the next part, so that the matches merge.
    if text.startswith("eyJ", start) and (text.startswith(".eyJ", end) or follows(_END_OF_PART, text, start)):
        following = _NEXT_PART.match(text, end)
        yield Find(start, following.end() if following else end, "api_key")
    elif follows(_ASSIGNED, text, start, 32) and not _STAND_IN.search(text, start, end):
        is_name = sum(map(str.isdigit, text[start:end])) < 2 or text.startswith("(", end)
        if not is_name:
            yield Find(start, end + text.startswith("=", end) + text.startswith("==", end), "api_key")


def _looks_random(token: str) -> bool:
    return len(set(token)) >= 10


def find_url_password(spot: Spot) -> Iterator[Find]:
    match = _URL_PASSWORD.search(spot.text, 0, spot.start)
    if match and not _STAND_IN.search(match[1]):
        yield Find(*match.span(1), "api_key")


def find_private_key(spot: Spot) -> Iterator[Find]:
    text = spot.text
    if follows(_KEY_HEADER, text, spot.start) and (body := _KEY_BODY.search(text, spot.start, spot.end)):
        tail = _KEY_TAIL.match(text, body.end())
        yield Find(body.start(), (tail or body).end(), "private_key")
