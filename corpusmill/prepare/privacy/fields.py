"""Redacts what is stored beside the text: URLs, files' names, licences, titles and metadata.

The rules for text apply to these. They are also split into words at URL punctuation, and their logins and secret
parameters are removed.
"""

import re
from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl

from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.prepare.privacy.escapes import Unescaped
from corpusmill.prepare.privacy.signs import HARMLESS, SUSPECT
from corpusmill.prepare.privacy.spot import Find
from corpusmill.prepare.privacy.values import is_shallow, replace_leaves

# Not in `/images//logo@2x.png`, nor where a host runs into a list or into Chinese text.
_LOGIN = r'((?:^|[":=])//)[^/?#\s"\u3000-\uffff:,]*(?::[^/?#\s"\u3000-\uffff]*)?@'
_PARAMETER = r"(?i)((?:[?&;#]|%3F|%26)(?:{})(?:=|%3D)){}[^&#\s]*"  # with the escapes of a URL inside another
_PREFIX = r"(?:[a-z\d_.-]*[_.-])?"
_PASSWORD_NAME = rf"[a-z\d_.-]*(?:password|passwd|secret)|{_PREFIX}pwd"
_PASSWORD = _PARAMETER.format(_PASSWORD_NAME, r"[^&#\s]{2}")
_WHOLE_PASSWORD = rf"(?is)^(&(?:{_PASSWORD_NAME})=)..+"  # outside a URL, it may hold `&`, `#` and spaces
_CODE = r"(?:[a-z\d_.~+/=-]|%2[BF]|%3D)"
# A number or a short value, as in `token=2`, is not a secret.
_TOKEN = _PARAMETER.format(
    r"[a-z\d_.-]*(?:token|signature|credential|(?:api|access|secret|auth)[_.-]?key|sess(?:ion)?[_.-]?id)",
    rf"(?:[\d_.-]*[a-z]{_CODE}{{11}}|{_CODE}{{11,}}[a-z])",
)
# These names have everyday uses too, as in `sort_key=publication_date`, so their values must not read as words.
_JUMBLE = r"(?:[a-z]\d|\d[a-z]|(?-i:[a-z][A-Z]))"
_KEY = _PARAMETER.format(
    rf"{_PREFIX}(?:key|sig|auth|session)", rf"(?:{_CODE}*{_JUMBLE}{_CODE}{{10}}|{_CODE}{{10,}}{_JUMBLE})"
)
_PHONE = _PARAMETER.format(
    rf"{_PREFIX}(?:(?:tele|cell)?phone|mobile|tel)(?:_?(?:number|num|no))?", r"(?:[^&#\d]{0,3}\d){7}"
)
_PARAMETERS = (("api_key", _PASSWORD), ("api_key", _TOKEN), ("api_key", _KEY), ("phone", _PHONE))

# Each replacement keeps the length. `$` separates a number from the word before it; a tab keeps that word as its cue.
_PAGE_NUMBER = re.compile(
    rb"(?i)(?:(?<![a-z])(?:(?:item|article|post|product|video|photo|detail)s?|status|p)|id)[/=_-]\d+(?![\d.-]?\d)"
    rb"|(?<=\d{4}-)(?:19|20)\d\d[01]\d[0-3]\d(?=-[a-z])"  # and the date in a story's name
)
_WORDS = [
    (re.compile(rb"(?<=[\d)])[+_](?=[\d(])|(?<=[A-Za-z])\+"), b" "),
    (re.compile(rb"(?i)=|_(?=[\d+(])|(?:(?<=\btel)|(?<=\bssn)|(?<=\bphone))/(?=\+?\d{10}|\d{3}-)"), b"\t"),
    (re.compile(rb"[/?&#]|(?<=[A-Za-z])[.-](?=\d)|(?<=[\dX])[._-](?=[A-Za-z])(?!x\d|ext)"), b"$"),
]
_MOBILE = re.compile(rb"(?<![^$\t])(?:\+?86)?1[3-9]\d{9}(?<!00000)(?![^$])")  # in text, it needs Chinese around it
_HOST_NEXT = re.compile(rb"//\[?\Z")
_NOT_NUMBERS = ("email", "api_key", "private_key")


def redact_fields(fields: pl.Series, settings: Redact) -> pl.Series:
    """Only the personal data is replaced; every other byte is unchanged."""
    if (suspects := _suspects(fields)).is_empty():
        return fields
    from corpusmill.prepare.privacy.redaction import redact  # loads Numba

    safe = suspects.str.replace_all(_LOGIN, "$1") if settings.api_key else suspects
    safe = redact(safe, settings, _find_in_fields)[0]
    for kind, pattern in _PARAMETERS:
        if getattr(settings, kind):
            safe = _without_values(safe, pattern, kind, settings)
    return _replaced(fields, suspects, safe)


def _without_values(fields: pl.Series, parameter: str, kind: str, settings: Redact) -> pl.Series:
    """The pattern's first group is the parameter's name, which stays."""
    placeholder = settings.placeholder.replace("KIND", kind.upper())
    return fields.str.replace_all(parameter, "${1}" + placeholder.replace("$", "$$"))


def _suspects(fields: pl.Series) -> pl.Series:
    if not fields.count():
        return fields.clear()
    distinct = fields.drop_nulls().unique()
    is_suspect = pl.any_horizontal(pl.first().str.contains(sign) for sign in SUSPECT)
    first_look = distinct.to_frame().filter(is_suspect)
    second_look = first_look.select(pl.first().str.replace_all(HARMLESS, "$$")).select(is_suspect)
    return first_look.to_series().filter(second_look.to_series())


def _replaced(fields: pl.Series, before: pl.Series, after: pl.Series) -> pl.Series:
    changed = before != after
    return fields.replace(before.filter(changed), after.filter(changed)) if changed.any() else fields


def _find_in_fields(fields: pl.Series, kinds: frozenset[str]) -> Iterator[tuple[int, bytes, list[Find]]]:
    from corpusmill.prepare.privacy.redaction import apart, find_plain

    written = fields.cast(pl.Binary).to_list()
    plain = [Unescaped(field) for field in written]
    words = [_as_words(one.text) for one in plain]
    found: dict[int, list[Find]] = {}
    for index, text, finds in find_plain(_as_series([one.text for one in plain]), kinds):
        is_prose = b" " in written[index]
        found[index] = [find for find in finds if is_prose or find.kind in _NOT_NUMBERS or not text.isascii()]
    for index, _, finds in find_plain(_as_series(words), kinds - {"email"}):
        found.setdefault(index, []).extend(finds)
    for index, text in enumerate(words if "phone" in kinds else []):
        found.setdefault(index, []).extend(Find(*match.span(), "phone") for match in _MOBILE.finditer(text))
    for index, finds in found.items():
        one = plain[index]
        # A page's host is a server, and the report counts pages by it.
        finds = [find for find in finds if find.kind != "ip" or not _HOST_NEXT.search(one.text, 0, find.start)]
        if finds:
            yield index, written[index], apart([one.as_written(find) for find in finds])


def _as_words(field: bytes) -> bytes:
    field = _PAGE_NUMBER.sub(lambda match: b"$" * len(match[0]), field)
    for pattern, gap in _WORDS:
        field = pattern.sub(gap, field)
    return field


def _as_series(texts: list[bytes]) -> pl.Series:
    return pl.Series(texts, dtype=pl.Binary).cast(pl.String)


def redact_nested(values: list[Any], settings: Redact) -> list[Any]:
    """Every key, string and long number. A string is read as the parameter of a URL that has its key for a name."""

    def label(key: str, leaf: object) -> str:
        is_parameter = isinstance(leaf, str) or re.fullmatch(_PASSWORD_NAME, key.lower())
        return "" if not key else f"&{key}=" if is_parameter else f"{key.replace('_', ' ')}: "

    def replace(fields: pl.Series) -> tuple[pl.Series, pl.Series]:
        safe = redact_fields(fields, settings)
        safe = _without_values(safe, _WHOLE_PASSWORD, "api_key", settings) if settings.api_key else safe
        return safe, (safe != fields).cast(pl.UInt32)

    return replace_leaves(values, label, replace)[0]


def redact_json(column: pl.Series, settings: Redact) -> pl.Series:
    """Each stays valid JSON. One that nests too deeply to be walked through becomes an empty object."""
    if (suspects := _suspects(column)).is_empty():
        return column
    values = list(map(orjson.loads, suspects))
    safe = redact_nested([value if is_shallow(value, 200) else {} for value in values], settings)
    versions = zip(suspects, values, safe, strict=True)
    after = [text if new == old else orjson.dumps(new).decode() for text, old, new in versions]
    return _replaced(column, suspects, pl.Series(after, dtype=pl.String))


def check_comparable(key: str, values: list[str], settings: Redact) -> None:
    """A rule that lists what redaction takes out of the metadata would match nothing."""
    name = key.rpartition(".")[2]
    for value, stored in zip(values, redact_nested([{name: values}], settings)[0].popitem()[1], strict=True):
        if stored != value:
            raise BuildError(
                f"{key} lists a value that is stored as '{stored}', so no document can have it. "
                "Test another field, or turn that kind off under `redact`."
            )
