"""Files of instruction data -> RECORDS, whose text is a conversation as JSON. Nothing is redacted yet."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from corpusmill.config.instruct import ConversationFields
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.core.tables.records import RECORDS
from corpusmill.instruct.checks import word_count
from corpusmill.instruct.formats import PROMPTS, RESPONSES, TURNS, read_transcript, to_conversations
from corpusmill.instruct.mapping import NAMED, field_at
from corpusmill.instruct.turns import as_json
from corpusmill.instruct.values import Unreadable, lowered, structured
from corpusmill.prepare.privacy.values import is_shallow
from corpusmill.sources.reading import to_frame, to_row
from corpusmill.sources.record import Record, Role, Row, Wanted
from corpusmill.sources.rows import read_rows, unpacked

_SHARD_CHARACTERS = 4 << 20  # fewer than documents have, since each turn becomes Python objects
_LOOKED_AT = 1000  # records, among which a named field must occur
_STRAYS = 0.02  # the share of them whose answer may be no choice
_FEWEST_WORDS = 3  # of a text, as against a label
_MAP_IT = (
    "Name its `prompt_field` and `response_field` (--field, twice). For a list of turns, set `prompt_field`, "
    "`role_field` and `content_field` in params.yaml."
)
_REMEDIES = {
    "unknown_role": "Say who each speaker is in `roles`, as in {customer: user, agent: assistant}.",
    "unclear_label": "A label is true or false, 1 or 0, or good or bad. A grade belongs in `score_field`.",
    "no_preference": "In each, the two answers are the same or neither is preferred.",
}


def read_conversations(files: Sequence[HashedFile], fields: ConversationFields) -> Iterator[pl.DataFrame]:
    rows, size = [], 0
    for record in read_records(files, fields):
        rows.append(to_row(record, "", ""))
        if (size := size + len(record.text) + 256) >= _SHARD_CHARACTERS:
            yield to_frame(rows)
            rows, size = [], 0
    yield to_frame(rows) if rows else RECORDS.empty()


def read_records(files: Sequence[HashedFile], fields: ConversationFields) -> Iterator[Record]:
    for file, row in _rows(files, fields):
        found = [row] if isinstance(row, Record) else _records(*row, fields)
        yield from (record._replace(file=file) for record in found)


def _rows(files: Sequence[HashedFile], fields: ConversationFields) -> Iterator[tuple[str, Row]]:
    prompts = [fields.prompt_field, fields.prompt_field.split(".")[0]] if fields.prompt_field else [*PROMPTS, *TURNS]
    roles = dict.fromkeys([*RESPONSES, (fields.response_field or "output").strip().lower()], Role.KNOWN)
    roles |= {name.strip().lower(): Role.MAIN for name in prompts}

    def role_of(name: str) -> Role:
        return roles.get(name.strip().lower(), Role.NONE)

    wanted = Wanted(role_of, fields.encoding, fields.header_row, bool(fields.prompt_field))
    for file in unpacked(files):
        is_empty = True
        for row in read_rows(file, wanted):
            is_empty = False
            yield file.name, row
        if is_empty:
            yield file.name, Record(0, error="no_text", own_id=file.digest)


def _records(position: int, value: Any, fields: ConversationFields) -> list[Record]:
    if not is_shallow(value):
        return [Record(position, error="invalid_json")]
    own = lowered(value).get("id") if isinstance(value, dict) else None
    own_id = None if own in (None, "") else str(own)
    try:
        conversations = list(to_conversations(value, fields))
        if not is_shallow(conversations):
            raise Unreadable("invalid_json")
    except Unreadable as fault:
        return [Record(position, error=str(fault), own_id=own_id, raw=ascii(value).encode())]
    except RecursionError:
        return [Record(position, error="invalid_json", own_id=own_id)]
    return [
        Record(
            position,
            json.dumps(one, ensure_ascii=False, default=str),
            own_id=f"{own_id} rejected" if own_id and "rejected" in one else own_id,
            raw=json.dumps([one["messages"], one["tools"]], default=str).encode(),
            metadata={"format": one["format"]},
        )
        for one in conversations
    ]


def check_source(key: str, files: Sequence[HashedFile], fields: ConversationFields, *, answered: bool = True) -> str:
    """The formats of the first records, and their fields that go unused. Refuses a source with no conversation."""
    values, fault = [], ""
    for file, row in _rows(files, fields):
        if isinstance(row, Record):
            fault = fault or f" ({file}{f', line {row.position}' if row.position else ''}: {row.error})"
            continue
        values.append(row)
        if len(values) == _LOOKED_AT:
            break
    if not values:
        raise BuildError(f"{key}: no record of JSON, JSONL, CSV or Parquet can be read{fault}. Check `encoding`.")
    names = list(dict.fromkeys(name for _, value in values if isinstance(value, dict) for name in lowered(value)))
    known = f"Its fields are: {', '.join(map(repr, names[:30])) or 'none'}."
    objects = [lowered(value) for _, value in values if isinstance(value, dict)]
    for setting in NAMED:
        if (name := getattr(fields, setting)) and all(field_at(one, name) is None for one in objects):
            raise BuildError(f"{key}.{setting}: no record has the field '{name}'. {known}")
    made = [(value, _records(position, value, fields)) for position, value in values]
    records = [record for _, own in made for record in own]
    beyond = [record for record in records if record.error == "answer_out_of_range"]
    if len(beyond) > _STRAYS * len(records):
        raise BuildError(
            f"{key}: the answer of record {beyond[0].position} is a number past its last choice. Choices are counted "
            "from 0; if these count from 1, write each answer as a letter."
        )
    conversations = [json.loads(record.text) for record in records if record.text]
    if not conversations:
        raise BuildError(
            f"{key}: no record is a conversation ({records[0].error}). {known} "
            + _REMEDIES.get(str(records[0].error), _MAP_IT)
        )
    if answered and all(turn["role"] != "assistant" for one in conversations for turn in one["messages"]):
        raise BuildError(
            f"{key}: its records have prompts and no answers. {known} If one holds the answer, name it as "
            "`response_field` (--field, twice). A benchmark's questions are added with --kind eval."
        )
    formats = ", ".join(sorted({one["format"] for one in conversations}))
    used = ((value, "".join(record.text for record in own)) for value, own in made)
    unused = sorted({name for value, text in used if text for name in _unused(value, text) if name})
    return f"{formats}, without the text in {', '.join(map(repr, unused[:30]))}" if unused else formats


def _unused(value: Any, conversations: str, name: str = "") -> Iterator[str]:
    """The fields with a few words or more that the `conversations`, as JSON, do not have."""
    if isinstance(value, dict):
        for key, part in lowered(value).items():
            yield from _unused(part, conversations, f"{name}.{key}".lstrip("."))
    elif isinstance(value, list):
        for part in value:
            yield from _unused(part, conversations, name)
    elif isinstance(value, str) and as_json(value.strip())[1:-1] not in conversations:
        with suppress(RecursionError):
            if (inner := structured(value)) is not value:
                yield from _unused(inner, conversations, name)
            elif turns := read_transcript(value, is_whole=True):
                yield from _unused([turn["content"] for turn in turns], conversations, name)
            elif word_count(value) >= _FEWEST_WORDS:
                yield name
