"""Decodes percent-encoding, HTML entities, JSON escapes and disguised addresses, and maps positions back."""

import html
import re
from bisect import bisect_right
from urllib.parse import unquote_to_bytes

from corpusmill.prepare.privacy.spot import Find

# "Sign up at gmail.com" and "page#top.com" are no addresses, so most disguises count only before a mail service.
_SERVICE = "(?:gmail|hotmail|yahoo|qq|163|126|sina)"
DISGUISED = rf"#{_SERVICE}\.com| @ [a-z0-9]+\.com| dot com| DOT |\{{at\}}|（at）"  # a quick hint
_DISGUISE = (
    rf"(?P<at>(?:#| @ )(?={_SERVICE}\.com)| at (?={_SERVICE} dot com)|(?-i: AT (?=[a-z\d-]+ DOT ))|\{{at\}}|（at）)"
    r"|(?P<dot>(?:(?<=mail)|(?<=yahoo)) dot (?=com)|(?-i: DOT (?=[a-z])))"
)
# An escaped `@`, digit, or gap inside a number. Few texts have one, and only those are read a second time.
HIDES_A_VALUE = (
    r"%40|%2540|&(?:amp;)?(?:commat;|#0*(?:64|4[89]|5[0-7]);|#[xX]0*(?:40|3[0-9]);)|\\u0040|\\x40"
    r"|(?:%2[09BDEbde]|&(?:nbsp|ndash|#32|#4[156]|#160|#820[19]|#821[01]);)[0-9]{3}"
)
_ESCAPE = re.compile(
    rb"%(?:25){0,2}[0-7][\dA-F]|%[CD][\dA-F]%[89AB][\dA-F]|%E[\dA-F](?:%[89AB][\dA-F]){2}"
    rb"|&(?:amp;)?(?:#\d{1,7}|#x[\dA-F]{1,6}|[a-z]{2,8});|\\(?:u00|x)[2-7][\dA-F]|" + _DISGUISE.encode(),
    re.IGNORECASE,
)


def _meaning(match: re.Match[bytes]) -> bytes:
    if match.lastgroup:
        return b"@" if match.lastgroup == "at" else b"."
    escape = match[0]
    if escape.startswith(b"%"):
        return unquote_to_bytes(re.sub(rb"^%(?:25)+(?=..)", b"%", escape)).decode(errors="replace").encode()
    if escape.startswith(b"&"):
        return html.unescape(html.unescape(escape.decode())).encode() or escape
    return bytes.fromhex(escape[-2:].decode())


class Unescaped:
    def __init__(self, written: bytes) -> None:
        parts, position, length = [], 0, 0
        self._ends, self._shifts = [0], [0]  # where each escape ends in `text`, and the bytes saved up to there
        for match in _ESCAPE.finditer(written):
            parts += [written[position : match.start()], _meaning(match)]
            position, length = match.end(), length + len(parts[-2]) + len(parts[-1])
            self._ends.append(length)
            self._shifts.append(position - length)
        self.text = b"".join([*parts, written[position:]])

    def as_written(self, find: Find) -> Find:
        start, end = (place + self._shifts[bisect_right(self._ends, place) - 1] for place in (find.start, find.end))
        return Find(start, end, find.kind)
