"""Replaces each template of a page with its text. One that is not known is judged by where it stands."""

import re
from collections.abc import Iterator

from corpusmill.core.text.holes import HOLE
from corpusmill.core.text.markdown_writer import Stash, formula
from corpusmill.sources.readers.mediawiki.chinese import Script, choose_variant
from corpusmill.sources.readers.mediawiki.templates import NOTHING, says_nothing, writer_of
from corpusmill.sources.readers.mediawiki.values import Call

UNKNOWN = "\x02"  # where a template that is not known stood
MAX_DEPTH = 40  # each level reads its text again

_BRACES = re.compile(r"\{\{(?!\{)|\}\}")
_NESTING = re.compile(r"\{\{|\}\}|\[\[|\]\]|-\{(?!\{)|(?<!\})\}-|\|")
_NAME = re.compile(r"[^|:]{,200}")
_ARGUMENT_NAME = re.compile(r"([^=<\[{]*)=")
_REGIONAL_WORDS = re.compile("地[区區]用[词詞]2?")
# Maintenance tags have the month in which they were set, or a date and no argument by place.
_DATED_TAG = re.compile(r".*\|\s*date\s*=\s*[^\W\d]+ 20\d\d\s*|[^|]*(?=.*\|\s*(?:date|time)\s*=)(?:\|[^|=]*=[^|]*)+")
_CITATION = re.compile(r"\{\{\s*(?:[Cc]it[ae] |Literatur|[Oo]uvrage)")
_AFTER_WORD = re.compile(r"\w \Z|[见見]\Z")
# A note's mark in place of the name of a work, as in "For a proof, see<ref>…</ref>."
_NOTE_AS_WORD = re.compile(
    rf"{NOTHING}(?:(?<=[^\W\d]{NOTHING})|(?<=[^\W\d] {NOTHING})|(?<=\w\. {NOTHING}))[{NOTHING} ]*+(?=[.,;)。，；）\n])"
)
_NEEDS_OBJECT = re.compile(
    r"(?:\b(?:[Ss]ee(?: also)?|[Cc]f\.|e\.g\.|[Aa]ccording to|siehe|voir"
    r"|(?:found|given|shown|described|discussed|proved|reported|listed) (?:in|by))"
    r"|[参參详詳][见見]) ?\Z"
)
_COLONS = (":", "：")
_LIST_OR_TABLE = re.compile(rf"[\s{NOTHING}{UNKNOWN}]{{,20}}\n(?:[*#:;]|\{{\|)")
_UNKNOWN_RUN = re.compile(f"{UNKNOWN}(?:[ {NOTHING}]*+{UNKNOWN})*+[ {NOTHING}]*+")
_SENTENCE_END = re.compile(r"(?:(?<!\b\w)[.!?]|[。！？।])[\"'”’»)）」]*\Z")
_EMPTIED_BRACKETS = [
    (re.compile(rf"\((?: ?[,;]? ?{NOTHING})++[ ,;]*+\)"), NOTHING),
    (re.compile(rf"（(?:[，；、]?{NOTHING})++[，；、]*+）"), NOTHING),
    (re.compile(rf"{NOTHING}(?<=[(（]{NOTHING})[{NOTHING} ,;，；]*"), ""),
    (re.compile(rf"{NOTHING}(?<=\d{NOTHING}){NOTHING}*+(?=\d)"), " "),
    (re.compile(rf"{NOTHING}(?<=\n{NOTHING})[{NOTHING} ]*"), ""),  # a space left in front would make it a listing
]
_SPACE_BEFORE_STOP = re.compile(rf" {NOTHING}++(?=[,.;)](?!\w))")


class TooDeepError(ValueError):
    """Markup nested more than MAX_DEPTH deep, or left open that often."""


def expand(text: str, language: str, script: Script, stash: Stash) -> str:
    parts, end, first_heading = list[str](), 0, text.find("\n==")
    for start, stop in _outermost(text) if "{{" in text else ():
        before, written = text[end:start], _template(text[start + 2 : stop - 2], language, script, stash)
        if written[:1].isdigit() and text[start - 1 : start].isdigit():  # as in 1{{frac|2}}
            written = f" {written}"
        elif written == UNKNOWN and text[start - 1 : start] == "\n" and text.count("\n", start, stop) > 1:
            # A box, even if a sentence follows on its last line. Under a heading it holds part of the article.
            written = f"\n{HOLE}\n\n" if 0 <= first_heading < start or before.rstrip()[-1:] in _COLONS else "\n"
        elif written == NOTHING and _CITATION.match(text, start) and _AFTER_WORD.search(before[-3:]):
            written = UNKNOWN  # outside a note, it is printed in full
        parts += before, written
        end = stop
    return "".join([*parts, text[end:]])


def _outermost(text: str) -> list[tuple[int, int]]:
    opened: list[int] = []
    spans: list[tuple[int, int]] = []
    for brace in _BRACES.finditer(text):
        if brace[0] == "{{":
            opened.append(brace.start())
            if len(opened) > MAX_DEPTH:
                raise TooDeepError
        elif opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, brace.end()))
    return spans


def _template(body: str, language: str, script: Script, stash: Stash) -> str:
    body = re.sub(r"\A\s*(?:[Tt]emplate|subst):", "", body) if ":" in body[:12] else body
    head = match[0] if (match := _NAME.match(body)) else ""
    name, rest = " ".join(head.replace("_", " ").replace(NOTHING, "").split()), body[len(head) + 1 :]
    if name.lower() == "tmath":
        return stash.keep(formula(rest.removeprefix("1=").replace("{{!}}", "|").replace("{{=}}", "=")))
    write = writer_of(name, language)
    if write is says_nothing or (name == "#tag" and rest.startswith("ref")):
        return NOTHING
    if not write and not _REGIONAL_WORDS.fullmatch(name):
        return NOTHING if len(body) < 300 and _DATED_TAG.fullmatch(body) else UNKNOWN
    call, place = Call(), 0
    call.name, call.language = name, language
    for argument in _arguments(rest):
        named = _ARGUMENT_NAME.match(argument)
        place += not named
        key, value = (named[1].strip(), argument[named.end() :]) if named else (str(place), argument)
        call[key] = expand(value, language, script, stash).replace(NOTHING, "").strip()
    return (write(call) if write else choose_variant(call, script)) or UNKNOWN


def _arguments(text: str) -> Iterator[str]:
    depth = start = 0
    for mark in _NESTING.finditer(text):
        if mark[0] != "|":
            depth = depth + 1 if mark[0] in ("{{", "[[", "-{") else max(depth - 1, 0)
        elif not depth:
            yield text[start : mark.start()]
            start = mark.end()
    yield text[start:]


def close_gaps(text: str) -> str:
    """Turn each UNKNOWN into a HOLE or nothing, and tidy the punctuation around each NOTHING."""
    text = _UNKNOWN_RUN.sub(_judge, _NOTE_AS_WORD.sub(_judge_note, text))
    for pattern, replacement in _EMPTIED_BRACKETS:
        text = pattern.sub(replacement, text)
    return _SPACE_BEFORE_STOP.sub("", text).replace(NOTHING, "")


def _judge_note(note: re.Match[str]) -> str:
    return HOLE if _NEEDS_OBJECT.search(note.string, max(0, note.start() - 16), note.start()) else note[0]


def _judge(run: re.Match[str]) -> str:
    before = run.string[max(0, run.start() - 40) : run.start()].replace(NOTHING, "")
    after, space = run.string[run.end() : run.end() + 2], " " * (" " in run[0])
    ends_line = after[:1] in ("", "\n")
    if ends_line and before.rstrip(" ").endswith("\n"):  # a box or a notice, unless the text leads into it
        is_announced = before.rstrip().endswith(_COLONS) and not _LIST_OR_TABLE.match(run.string, run.end())
        is_needed = is_announced or (after[1:].islower() and before[-2:-1].isalpha())
        return HOLE if is_needed else NOTHING
    # After a full stop it is a note, unless it may be the first word of the next sentence.
    is_note = _SENTENCE_END.search(before.rstrip(" ") if ends_line else before) and (
        ends_line or (space and not after[:1].islower())
    )
    follows_clause = space and before.endswith((",", ";"))
    return (NOTHING if is_note or follows_clause else HOLE) + space
