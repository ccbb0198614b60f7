"""A file of a source tree is one document, under its own SPDX line or else the nearest licence file above it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from posixpath import dirname

from corpusmill.config.licences import find_spdx
from corpusmill.core.shards import HashedFile
from corpusmill.sources.kinds import ending_of
from corpusmill.sources.programming import language_of
from corpusmill.sources.readers.text import read_whole
from corpusmill.sources.record import Bundle, Reading, Record, Span

_VENDORED = re.compile(
    r"(?:^|/)(?:node_modules|bower_components|_?vendor(?:ed)?|(?:third|3rd)[-_]?party|extern|site-packages|venv|Pods"
    r"|dist)/|[.-]min\.(?:js|css)$|[-.]lock(?:\.json|\.yaml)?$|(?:^|/)jquery[-.\d]*\.js$",
    re.IGNORECASE,
)
_LICENCE_FILE = re.compile(r"(?:^|/)((?:un)?licen[cs]e|copying)(?:[-._][^/]*)?$", re.IGNORECASE)
# A phrase from the top of each text. The one found first decides, since licences mention each other further down.
_PHRASES = {
    "Apache-2.0": "apache license version 2 0",
    "AGPL-3.0-only": "gnu affero general public license version 3",
    "LGPL-3.0-only": "gnu lesser general public license version 3",
    "LGPL-2.1-only": "gnu lesser general public license version 2 1",
    "GPL-3.0-only": "gnu general public license version 3",
    "GPL-2.0-only": "gnu general public license version 2",
    "MPL-2.0": "mozilla public license (?:version|v) 2 0",
    "EPL-2.0": "eclipse public license v 2 0",
    "BSL-1.0": "boost software license version 1 0",
    "MIT": "permission is hereby granted free of charge to any person obtaining a copy of this software",
    "BSD-4-Clause": "redistribution and use in source and binary forms.{,900}all advertising materials",
    "BSD-3-Clause": "redistribution and use in source and binary forms.{,900}endorse or promote",
    "BSD-2-Clause": "redistribution and use in source and binary forms",
    "ISC": "permission to use copy modify and (?:or )?distribute this software for any purpose with or without fee"
    " is hereby granted provided",
    "Unlicense": "free and unencumbered software released into the public domain",
    "CC0-1.0": "cc0 1 0 universal",
    "MulanPSL-2.0": "木兰宽松许可证 第2版",
}
_UNRECOGNISED = "LicenseRef-unrecognised"


def gather(files: Sequence[HashedFile]) -> Iterator[HashedFile]:
    licences = defaultdict(list)
    for file in files:
        if _is_licence(file.name):
            licences[dirname(file.name)].append(file)
    for file in files:
        folder = dirname(file.name)
        while folder not in licences and folder != dirname(folder):
            folder = dirname(folder)
        is_free = folder in licences and not isinstance(file, Bundle)
        yield Bundle.of(file, *licences[folder]) if is_free else file


def _is_licence(name: str) -> bool:
    """`license_check.py` and `License.java` are programs, but `LICENSE.lua` is the licence of a bundled Lua."""
    found = _LICENCE_FILE.search(name)
    return bool(found and (found[1].isupper() or not language_of(name, ending_of(name), programs_only=True)))


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    if _VENDORED.search(file.name):
        yield Record(0, error="vendored", own_id=file.digest)
        return
    record = read_whole(file, reading)
    language = language_of(file.name, ending_of(file.name)) or ("Script" if record.text.startswith("#!") else None)
    if not record.error and not language:
        record = Record(0, error="unknown_format", own_id=file.digest)
    # Where several licence files lie side by side, only their authors know if one or all apply: assume all.
    beside = sorted({_licence_in(other) for other in getattr(file, "others", ())})
    licence = find_spdx(record.text) or " AND ".join(beside) or None
    yield record._replace(licence=licence, metadata={"programming_language": language} if language else None)


@lru_cache(256)
def _licence_in(file: HashedFile) -> str:
    with file.path.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(4096)
    words = " ".join(re.findall(r"[^\W_]+", text.lower()))
    if "commons clause" in words:  # a rider that forbids commercial use, on top of a free licence
        return _UNRECOGNISED
    found = {name: match.start() for name, phrase in _PHRASES.items() if (match := re.search(phrase, words))}
    return find_spdx(text) or min(found, key=found.__getitem__, default=_UNRECOGNISED)
