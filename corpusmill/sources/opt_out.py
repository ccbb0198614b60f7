"""What a page asks of crawlers and of those who train on it, in its headers and `meta` tags."""

import re
from collections.abc import Iterable

AGENT = "corpusmill"
OPTED_OUT = "opted_out"  # the reason
ROBOTS_URL = r"(?i)^https?://[^/?#]+/robots\.txt$"
HEADERS = ("x-robots-tag", "tdm-reservation", "content-signal")
_ROBOTS = ("x-robots-tag", "robots", AGENT)
NAMES = frozenset((*HEADERS, *_ROBOTS))
_NO_TRAINING = re.compile(r"(?im)^[ \t\ufeff]*content-signal[ \t]*:[^#\n]*\bai-train *= *no\b")


def signals_no_training(lines: str) -> bool:
    """Whether a line of `robots.txt`, or a header, forbids training."""
    return bool(_NO_TRAINING.search(lines))


def wishes_of(stated: Iterable[tuple[str, str]]) -> set[str]:
    """The robot directives in these lower-case names and their values. Every opt-out of training becomes `noai`."""
    words = set()
    for name, value in stated:
        if name in _ROBOTS:
            without_limits = re.sub(r"max-[\w-]+ *: *\w+", "", value.lower())  # such as `max-image-preview: none`
            words.update(re.findall(r"\w+", without_limits))
        elif (name, value.strip()) == ("tdm-reservation", "1") or signals_no_training(f"{name}:{value}"):
            words.add("noai")
    return words
