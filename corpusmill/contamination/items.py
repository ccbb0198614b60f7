"""Reads the items of an evaluation set, and works out which fields hold the question, the choices and the rest."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from corpusmill.config.contamination import EvalSet
from corpusmill.contamination.files import read_file
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.shards import HashedFile
from corpusmill.sources.fetching.listing import is_excluded
from corpusmill.sources.kinds import ending_of
from corpusmill.sources.record import Role, Wanted
from corpusmill.sources.rows import unpacked

_QUESTION = re.compile(
    r"(?i)\s*((.*\.)?(questions?([ _.]?text|_?stem)?|stem|problem|prompt|query)|instruction|inputs?|text|turns|ctx"
    r"|goal|sentence[12]?|premise|hypothesis|claim|问题|题目|题干)\s*"
)
_CHOICE = re.compile(
    r"(?i)(.*\.)?\s*([a-j]|(choice|option|ending|sol|answer|选项)[ _]?[a-j\d]"
    r"|(choices|options|endings)(\.text)?|选项)\s*"
)
_ANSWER = re.compile(r"(?i)\s*(choices|options|endings|answers?|solution|选项|答案)\s*")
_PASSAGE = re.compile(
    r"(?i)context|passage|paragraph|article|document|story|support|evidence|background|excerpt|材料|文章|原文|短文"
)
_NUMBERED = re.compile(r"column\d+")
_ADDRESS = re.compile(r"(https?://|www\.)\S+")

MAX_CHARACTERS = 128_000_000  # of one set; indexing takes some twenty times as many bytes

Fields = dict[str, list[str]]


class Item(NamedTuple):
    name: str
    questions: list[str]
    choices: list[str]
    others: list[str]  # answers and solutions
    passages: Sequence[str] = ()  # to be read before answering, and mostly taken from elsewhere


class Roles(NamedTuple):
    """The names of the fields that make each part of an item."""

    questions: list[str]
    choices: list[str]
    others: list[str]


@dataclass(frozen=True)
class Benchmark:
    name: str
    files: tuple[HashedFile, ...]
    fields: tuple[str, ...] = ()
    encoding: str = "utf-8"
    header_row: int | None = None
    exclude: tuple[str, ...] = ()
    section: str = "evals"  # of params.yaml, for messages


def benchmarks_of(
    evals: Mapping[str, EvalSet], files_of: Callable[[str], Sequence[HashedFile]], section: str = "evals"
) -> list[Benchmark]:
    return [
        Benchmark(
            name, tuple(files_of(one.path)), tuple(one.fields or ()), one.encoding, one.header_row, one.exclude, section
        )
        for name, one in sorted(evals.items())
    ]


def read_items(benchmark: Benchmark) -> tuple[list[Item], Roles]:
    """All items, and the fields that they came from."""
    return _read(benchmark)[:2]


def describe(benchmark: Benchmark) -> str:
    """One line for the user who declares a set."""
    items, roles, unread = _read(benchmark)
    titles = ("question", "choices", "also matched", "files without items")
    lists = (*roles, [*unread[:5], f"{len(unread) - 5:,} more"] if len(unread) > 5 else unread)
    found = [f"{title}: {', '.join(names)}" for title, names in zip(titles, lists, strict=True) if names]
    return "; ".join([f"{len(items):,} item{'s' * (len(items) != 1)}", *found])


def read_fields(benchmark: Benchmark) -> Iterator[tuple[Roles, list[Fields]]]:
    """The whole records of each file. `fields` picks the question, but hides no choice or passage."""
    with _naming(benchmark):
        for file, named in _files(benchmark):
            if records := [record for _, record in named]:
                roles = _roles(file, records, _given(benchmark, file))
                with suppress(BuildError):  # only `fields` tells which is the question
                    roles = _roles(file, records, ())._replace(questions=roles.questions)
                yield roles, records


def is_passage(field: str) -> bool:
    return bool(_PASSAGE.search(field))


def _read(benchmark: Benchmark) -> tuple[list[Item], Roles, list[str]]:
    """As `read_items`, plus the names of the files that gave no item."""
    items: list[Item] = []
    used, unread = Roles([], [], []), []
    with _naming(benchmark):
        for file, records in _files(benchmark):
            if records:
                items += _items(file, records, _given(benchmark, file), used)
            else:
                unread.append(file)
        if not any(item.questions for item in items):
            raise BuildError("it has no items with text.")
    return items, used, unread


def _files(benchmark: Benchmark) -> Iterator[tuple[str, list[tuple[str, Fields]]]]:
    room, wanted = MAX_CHARACTERS, _wanted_by(benchmark)
    for file in unpacked(file for file in benchmark.files if not is_excluded(file.name, benchmark.exclude)):
        if is_excluded(file.name, benchmark.exclude):
            continue
        records = []
        for number, row in read_file(file, wanted) or ():
            if record := _flatten(row):
                records.append((f"{file.name}:{number}", record))
            if (room := room - sum(len(text) for texts in record.values() for text in texts)) < 0:
                raise BuildError(f"it has over {MAX_CHARACTERS:,} characters. Name only its test files in `path`.")
        yield file.name, records


def _given(benchmark: Benchmark, file: str) -> Sequence[str]:
    return () if ending_of(file) == "txt" else benchmark.fields


@contextmanager
def _naming(benchmark: Benchmark) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        raise BuildError(f"{benchmark.section}.{benchmark.name}: {error}") from None
    except RecursionError:
        raise BuildError(f"{benchmark.section}.{benchmark.name}: a record nests too deeply.") from None


def _wanted_by(benchmark: Benchmark) -> Wanted:
    nested = [part for field in benchmark.fields for part in field.split(".")]

    @lru_cache(1024)
    def role_of(name: str) -> Role:
        if _QUESTION.fullmatch(name) or any(_same(name, field) for field in benchmark.fields):
            return Role.MAIN
        is_known = _ANSWER.fullmatch(name) or any(_same(name, part) for part in nested[1:])
        return Role.KNOWN if is_known else Role.NONE

    return Wanted(role_of, benchmark.encoding, benchmark.header_row, bool(benchmark.fields), every_field=True)


def _items(file: str, records: list[tuple[str, Fields]], given: Sequence[str], used: Roles) -> Iterator[Item]:
    """Adds the fields that it takes to `used`."""
    roles = [_roles(file, [record for _, record in records], given)] * len(records)
    # In files that were joined, some records have their question under another name.
    usual = {name for _, record in records if record.keys() & roles[0].questions for name in record}
    strays = [
        place for place, (_, one) in enumerate(records) if not one.keys() & roles[0].questions and one.keys() - usual
    ]
    if strays and not given:
        with suppress(BuildError):  # they hold no text
            own = _roles(file, [records[place][1] for place in strays], given)
            for place in strays:
                roles[place] = own
    for one in {id(one): one for one in roles}.values():
        for names, found in zip(used, one, strict=True):
            names += [name for name in found if name not in names]
    for (item, record), one in zip(records, roles, strict=True):
        passages = list(filter(is_passage, one.others))
        fields = one.questions, one.choices, [name for name in one.others if name not in passages], passages
        if any(parts := [[text for name in names for text in record.get(name, [])] for names in fields]):
            yield Item(item, *parts)
        elif any(" " in text or not text.isascii() for name in record.keys() - usual for text in record[name]):
            raise BuildError(f"{item} has none of the fields {', '.join(one.questions)}. It has: {', '.join(record)}.")


def _same(name: str, other: str) -> bool:
    return name.strip().casefold() == other.strip().casefold()


def _flatten(row: Any) -> Fields:
    fields = defaultdict(list)
    for name, text in _leaves(row, ""):
        fields[name or "text"].append(text)
    return fields


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Each text or number under its dotted name. The members of a list share one."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, f"{name}.{key}" if name else key)
    elif isinstance(value, bytes):  # as some writers of Parquet store text
        with suppress(UnicodeError):
            yield from _leaves(value.decode(), name)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _leaves(part, name)
    elif isinstance(value, str | int | float) and (text := str(value).strip()) and not _ADDRESS.fullmatch(text):
        yield name, text.encode(errors="replace").decode()  # JSON can spell a lone surrogate


def _roles(file: str, records: list[Fields], given: Sequence[str]) -> Roles:
    columns: Fields = defaultdict(list)
    for record in records:
        for name, texts in record.items():
            columns[name] += texts
    if all(_NUMBERED.fullmatch(name) for name in columns):  # an empty cell in the first row must not change their order
        columns = {name: columns[name] for name in sorted(columns, key=lambda name: (len(name), name))}
    names = list(columns)
    choices = sorted(filter(_CHOICE.fullmatch, names), key=lambda name: name.strip().casefold())
    if len(choices) == 1 and len(columns[choices[0]]) <= len(records):  # such as the `a` of `q` and `a`
        choices = []
    if given:
        groups = [[n for n in names if _same(n, field) or n.startswith(f"{field}.")] for field in given]
        for field, group in zip(given, groups, strict=True):
            if not group:
                known = f"Its fields are: {', '.join(names)}."
                hint = suggest(field, names)
                raise BuildError(f"{file} has no field '{field}'. {known} {hint if hint.startswith('Did') else ''}")
        questions, names = groups[0], [name for group in groups for name in group]
    else:
        # A field that is the same in every item, such as a licence, identifies none.
        questions = [name for name in names if _QUESTION.fullmatch(name) and name not in choices]
        names = [name for name in names if len(records) < 10 or len(set(columns[name])) > 1 or name in choices] or names
        questions = [name for name in questions if name in names] or questions
    if not choices and _is_lettered_table(columns):
        first = next(place for place, texts in enumerate(columns.values()) if not all(map(str.isdigit, texts)))
        questions, choices = questions or [list(columns)[first]], list(columns)[first + 1 : -1]
    if not questions:
        sizes = {name: sum(map(len, columns[name])) for name in names}
        wordy = [name for name in names if any(" " in text or not text.isascii() for text in columns[name])]
        questions = [name for name in wordy if 5 * sizes[name] >= max(sizes[other] for other in wordy)][:1]
    if not questions:
        raise BuildError(f"no field of {file} holds a question. Its fields are: {', '.join(columns) or 'none'}.")
    choices = [name for name in choices if name in names and name not in questions]
    others = [name for name in names if name not in questions + choices and max(map(len, columns[name])) >= 20]
    return Roles(questions, choices, others)


def _is_lettered_table(columns: Mapping[str, list[str]]) -> bool:
    """As MMLU is published: no header, and a row is a question, its choices and the label of the right one."""
    numbered = len(columns) >= 4 and all(_NUMBERED.fullmatch(name) for name in columns)
    return numbered and all(re.fullmatch(r"[A-Ja-j\d]", text) for text in list(columns.values())[-1][1:])
