"""The kept conversations as the files that trainers read, in the order of their ids, which shuffles them."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from corpusmill.config.instruct import Export
from corpusmill.core import fingerprint
from corpusmill.core.files import write_json
from corpusmill.core.shards import HashedFile, Shards
from corpusmill.core.shuffle import PartitionWriter
from corpusmill.instruct.formats import Conversation, Message
from corpusmill.instruct.reasoning import with_inline_reasoning
from corpusmill.instruct.turns import as_json, from_frame, has_reasoning, said_by
from corpusmill.instruct.values import structured
from corpusmill.prepare.tokens.codecs import TokenizerChoice
from corpusmill.prepare.tokens.documents import tokenize

IGNORED = -100  # the label of a token that has no loss
_PART_BYTES = 32 << 20
_OPENING = 1 << 20  # characters at the start of a file; `datasets` takes the columns' types from its first 10 MB
_SPEAKERS = {"user": "human", "assistant": "gpt", "tool": "observation"}
_COLUMNS = {
    "alpaca": {
        "prompt": "instruction",
        "query": "input",
        "response": "output",
        "system": "system",
        "history": "history",
    },
    "sharegpt": {"messages": "conversations", "system": "system", "tools": "tools"},
}


def _split_system(messages: list[Message]) -> tuple[str, list[Message]]:
    """For the formats that have no field for reasoning."""
    messages = list(map(with_inline_reasoning, messages))
    return (messages[0]["content"], messages[1:]) if messages[0]["role"] == "system" else ("", messages)


def _as_messages(conversation: Conversation) -> dict[str, Any]:
    """`tools` is JSON text, as TRL takes it: tools' schemas differ too much to make a column of one type."""
    return {"messages": conversation["messages"], "tools": as_json(conversation["tools"])}


def _as_alpaca(conversation: Conversation) -> dict[str, Any]:
    system, turns = _split_system(conversation["messages"])
    *history, (prompt, answer) = zip(*[(turn["content"] for turn in turns)] * 2, strict=True)
    return {"instruction": prompt, "input": "", "output": answer, "system": system, "history": history}


def _with_joined_results(messages: list[Message]) -> Iterator[Message]:
    """LLaMA-Factory skips a record with two observations in a row. They become a list, in the order of the calls."""
    order: dict[str, int] = {}
    for role, group in groupby(messages, itemgetter("role")):
        turns = list(group)
        if role == "tool" and len(turns) > 1:
            turns.sort(key=lambda turn: order.get(str(turn.get("tool_call_id")), len(order)))
            turns = [{"role": role, "content": as_json([structured(turn["content"]) for turn in turns])}]
        order = {str(call["id"]): place for place, call in enumerate(turns[-1].get("tool_calls", [])) if "id" in call}
        yield from turns


def _as_sharegpt(conversation: Conversation) -> dict[str, Any]:
    def turn(message: Message) -> dict[str, str]:
        if calls := [call["function"] for call in message.get("tool_calls", [])]:  # its text is only reasoning
            return {"from": "function_call", "value": message["content"] + as_json(calls if calls[1:] else calls[0])}
        return {"from": _SPEAKERS[message["role"]], "value": message["content"]}

    system, turns = _split_system(conversation["messages"])
    tools = [tool["function"] for tool in conversation["tools"]]
    return {"conversations": list(map(turn, _with_joined_results(turns))), "system": system, "tools": as_json(tools)}


FORMATS: dict[str, Callable[[Conversation], dict[str, Any]]] = {
    "messages": _as_messages,
    "alpaca": _as_alpaca,
    "sharegpt": _as_sharegpt,
}


def _as_pair(chosen: Conversation, rejected: Conversation, form: str) -> dict[str, Any]:
    record, other = FORMATS[form](chosen), FORMATS[form](rejected)
    if form == "alpaca":
        answers = {"chosen": record.pop("output"), "rejected": other["output"]}
    elif form == "sharegpt":
        answers = {"chosen": record["conversations"].pop(), "rejected": other["conversations"][-1]}
    else:
        *prompt, answer = record.pop("messages")
        answers = {"prompt": prompt, "chosen": [answer], "rejected": other["messages"][-1:]}
    return record | answers


def _as_completion(conversation: Conversation, place: int = -1) -> dict[str, Any]:
    """TRL trains on the completion alone."""
    turns = conversation["messages"]
    return {"prompt": turns[:place], "completion": [turns[place]], "tools": as_json(conversation["tools"])}


def _is_masked(turn: Message) -> bool:
    return turn["role"] == "assistant" and turn.get("weight") == 0


def count_tokens(conversations: pl.DataFrame, tokenizer: TokenizerChoice) -> pl.DataFrame:
    """Build the CHAT_COUNTS table for a set that names no chat model: the turns alone, with no template."""
    _, counts = tokenize(conversations.select(text=said_by()), tokenizer)
    return counts.with_columns(fault=pl.lit(None, pl.String))


class _Lines:
    """A JSONL file. A record whose lists hold something new, such as the first turn with a tool call, is moved to the
    start, since `datasets` refuses a file in which it comes late."""

    def __init__(self, path: Path) -> None:
        self._path, self._file, self._written = path, path.open("w", encoding="utf-8", newline="\n"), 0
        self._shapes: set[tuple[str, ...]] = set()
        self._moved: list[str] = []

    def write(self, record: dict[str, Any]) -> None:
        line = as_json(record) + "\n"
        lists = ((name, value) for name, value in record.items() if isinstance(value, list))
        shapes = {(name, *(item if isinstance(item, dict) else ())) for name, items in lists for item in items}
        if self._written > _OPENING and not shapes <= self._shapes:
            self._moved.append(line)
        else:
            self._written += self._file.write(line)
        self._shapes |= shapes

    def close(self) -> None:
        self._file.close()
        if self._moved:
            rest = self._path.rename(self._path.with_suffix(".rest"))
            with self._path.open("wb") as file, rest.open("rb") as others:
                file.write("".join(self._moved).encode())
                shutil.copyfileobj(others, file)
            rest.unlink()


class Exporter:
    """Writes a set's files into `folder`. Each but `train.jsonl` exists only if it has a record.

    `documents` has `row`, `id`, `source`, `model` and `bytes`. A `split` is the start of the files' names.
    """

    def __init__(self, documents: pl.DataFrame, conversations: Shards, settings: Export, folder: Path) -> None:
        self._about = documents.select("row", "id", "source", "model", "bytes")
        self._conversations, self._settings, self._folder = conversations, settings, folder
        self.records = Counter({"train.jsonl": 0})  # in each file
        self.has_reasoning = False  # in a field of its own
        self._open: dict[str, _Lines] = {}
        (folder / "train.jsonl").touch()

    def targets(self, rows: pl.Series, tokens: Shards | None, split: str = "train") -> None:
        wanted = rows.to_frame("row").join(self._about, "row").with_columns(key="id")
        with ExitStack() as stack:
            writer, name = None, "tokens.parquet" if split == "train" else f"{split}_tokens.parquet"
            for part in self._in_order(wanted, tokens):
                for conversation, names in self._named(part):
                    self._target(conversation, names, split)
                if tokens:
                    from pyarrow.parquet import ParquetWriter

                    table = _labelled(part).rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
                    path = self._folder / name
                    writer = writer or stack.enter_context(ParquetWriter(path, table.schema, compression="zstd"))
                    writer.write_table(table)
                    self.records[name] += table.num_rows

    def _target(self, conversation: Conversation, names: dict[str, Any], split: str) -> None:
        turns = conversation["messages"]
        if self._settings.turn_weights or not any(map(_is_masked, turns)):
            self._write(f"{split}.jsonl", FORMATS[self._settings.format](conversation) | names)
            return
        for place, turn in enumerate(turns):
            if turn["role"] == "assistant" and not _is_masked(turn):
                self._write(f"{split}_masked.jsonl", _as_completion(conversation, place) | names)

    def pairs(self, pairs: pl.DataFrame, split: str = "train") -> None:
        """`pairs` has the `row` of each chosen answer, and the `other` that is rejected."""
        ids = self._about.select("row", "id")
        pairs = pairs.join(ids, "row").join(ids, left_on="other", right_on="row")
        key = pl.concat_str("id", "id_right")
        sides = (pairs.select(row=name, key=key, side=pl.lit(side)) for side, name in enumerate(("row", "other")))
        for part in self._in_order(pl.concat(sides).join(self._about, "row")):
            found = self._named(part.sort("key", "side"))
            for (chosen, names), (rejected, other) in zip(found, found, strict=True):
                if not _is_masked(chosen["messages"][-1]):
                    record = _as_pair(chosen, rejected, self._settings.format)
                    self._write(f"{split}_dpo.jsonl", record | names | {"rejected_id": other["id"]})

    def labels(self, labels: pl.DataFrame, split: str = "train") -> None:
        """`labels` has `row` and `label`."""
        form = self._settings.format
        for part in self._in_order(labels.select("row", "label").join(self._about, "row").with_columns(key="id")):
            for (conversation, names), label in zip(self._named(part), part["label"], strict=True):
                if not (label and _is_masked(conversation["messages"][-1])):
                    record = _as_completion(conversation) if form == "messages" else FORMATS[form](conversation)
                    self._write(f"{split}_kto.jsonl", record | {"label": label} | names)

    def finish(self, name: str) -> list[HashedFile]:
        """Adds the `dataset_info.json` by which LLaMA-Factory finds the files, for the formats that are its own."""
        for file in self._open.values():
            file.close()
        paths = [self._folder / file for file in sorted(self.records)]
        if (form := self._settings.format) in _COLUMNS:
            # The set `sft` is `train.jsonl`, and `sft_dpo` is `train_dpo.jsonl`.
            named = {f"{name}_{path.stem}".replace(f"{name}_train", name, 1): path for path in paths}
            described = {key: _described(path, form) for key, path in named.items() if path.suffix == ".jsonl"}
            write_json(self._folder / "dataset_info.json", described)
            paths.append(self._folder / "dataset_info.json")
        return [HashedFile(path.name, path.stat().st_size, fingerprint.of_file(path), path) for path in paths]

    def _write(self, name: str, record: dict[str, Any]) -> None:
        if name not in self._open:
            self._open[name] = _Lines(self._folder / name)
        self._open[name].write(record)
        self.records[name] += 1

    def _in_order(self, wanted: pl.DataFrame, tokens: Shards | None = None) -> Iterator[pl.DataFrame]:
        """By `key`, in parts of bounded size, with one pass over the shards. Rows with one key share a part."""
        if wanted.is_empty():
            return
        wanted = wanted.sort("key").with_columns(part=pl.col("bytes").cum_sum() // _PART_BYTES)
        wanted = wanted.with_columns(pl.col("part").max().over("key"))
        with TemporaryDirectory(dir=self._folder) as folder:
            spill = PartitionWriter(Path(folder))
            for (shard, first), *others in zip(self._conversations.spans(), *([tokens] if tokens else []), strict=True):
                own = wanted.filter(pl.col("row").is_between(first, first + shard.rows, "left"))
                if own.height:
                    texts = (one.read()[own["row"] - first] for one in (shard, *others))
                    spill.split("kept", pl.concat([own, *texts], how="horizontal"))
            for part in wanted["part"].unique().sort():
                yield pl.concat(list[pl.DataFrame](spill.values(f"kept-{part}")), rechunk=True).sort("key")

    def _named(self, part: pl.DataFrame) -> Iterator[tuple[Conversation, dict[str, Any]]]:
        found = from_frame(part)
        if self._settings.inline_reasoning and self._settings.format == "messages":
            found = (one | {"messages": list(map(with_inline_reasoning, one["messages"]))} for one in found)
        elif self._settings.format == "messages":
            self.has_reasoning |= part.select(has_reasoning().any()).item()
        return zip(found, part.select("id", "source", "model").iter_rows(named=True), strict=True)


def _described(path: Path, form: str) -> dict[str, Any]:
    entry, columns = {"file_name": path.name, "formatting": form}, _COLUMNS[form]
    if path.stem.endswith("_dpo"):
        columns = {key: column for key, column in columns.items() if key != "response"}
        return entry | {"ranking": True, "columns": columns | {"chosen": "chosen", "rejected": "rejected"}}
    return entry | {"columns": columns | ({"kto_tag": "label"} if path.stem.endswith("_kto") else {})}


def _labelled(part: pl.DataFrame) -> pl.DataFrame:
    earlier = part.filter(pl.col("earlier").list.len() > 0).select("id", "earlier").explode("earlier").unnest("earlier")
    part = pl.concat([part.select(earlier.columns), earlier]).sort("id", maintain_order=True)
    weights = pl.col("trained").cast(pl.List(pl.Int32))
    labels = pl.col("input_ids") * weights + (weights - 1) * -IGNORED
    return part.select("id", "input_ids", labels=labels.cast(pl.List(pl.Int32)))
