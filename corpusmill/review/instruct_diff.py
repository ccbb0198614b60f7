"""What `diff` and `explain` say about instruction sets."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TypedDict, cast

import polars as pl

from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.conversations import CRITERIA
from corpusmill.instruct.agreement import OUTCOME
from corpusmill.instruct.formats import Message
from corpusmill.instruct.turns import from_frame, transcript
from corpusmill.pipeline.manifest import Manifest
from corpusmill.prepare.privacy.values import redact_values
from corpusmill.review.builds import Build, TablesMissing
from corpusmill.review.changes import IS_HARMFUL, KINDS, Changes, count_changes, counts_line, find_changes
from corpusmill.review.diff import differing_keys
from corpusmill.review.display import Cell, Grid, Notes, Span, capped, measure, shortened, signed
from corpusmill.review.excerpts import redacted
from corpusmill.review.instruct_report import LABELS, SetReport, drops_of, figure
from corpusmill.review.settings import SettingChange, change_lines, changed_settings

_SHORTEST_PREFIX = 6


class ConversationExample(TypedDict):
    change: str
    id: str
    reason: str | None
    text: str


class ConversationChanges(Changes):
    examples: list[ConversationExample]


class SetComparison(TypedDict):
    figures: dict[str, list[float | None]]  # before and after
    parameters: list[SettingChange]
    inputs: list[str]
    documents: ConversationChanges | None  # None without the tables of both builds
    stale: str | None


class ConversationHistory(TypedDict):
    """What the text view reads. `--json` also prints every other column of the set's tables."""

    set: str
    id: str
    source: str
    file: str
    position: int
    stage: str | None
    reason: str | None
    value: float | None
    limit: float | None
    duplicate_of: str | None
    harmful: bool
    faults: list[str]
    wins: int
    losses: int
    judgements: list[dict[str, str | int | None]]
    ratings: list[dict[str, float | None]]
    hits: list[dict[str, str]]
    messages: list[Message]


def _manifest(build: Build, name: str, report: SetReport) -> Manifest:
    return build.stage_manifest(f"instruct@{name}", report["manifest"])


def compare_sets(before: Build, after: Build, examples: int) -> dict[str, SetComparison]:
    compared = {}
    declared = after.declared.get("instruct") or {}
    for name in sorted({*before.instruction_sets, *declared}):
        old, new = before.instruction_sets.get(name), after.instruction_sets.get(name)
        old_figures, new_figures = _figures(old), _figures(new)
        figures = {key: [old_figures.get(key), new_figures.get(key)] for key in new_figures | old_figures}
        stale = set_staleness(after, name, new) if name in declared else None
        compared[name] = found = SetComparison(figures=figures, parameters=[], inputs=[], documents=None, stale=stale)
        if old and new:
            found["parameters"] = list(changed_settings(old["plan"]["parameters"], new["plan"]["parameters"]))
            inputs = ({**plan["files"], "code or libraries": plan["code"]} for plan in (old["plan"], new["plan"]))
            found["inputs"] = differing_keys(*inputs)
            with suppress(TablesMissing):
                found["documents"] = _changes(_manifest(before, name, old), _manifest(after, name, new), examples)
    return compared


def set_staleness(build: Build, name: str, report: SetReport | None) -> str | None:
    if not report:
        return f"The instruction set {name} has not been built."
    for key, built in report["plan"]["parameters"].items():
        section, _, entry = key.partition(".")
        if built != (build.parameters[section].get(entry) if entry else build.parameters.get(section)):
            return f"params.yaml changed after the instruction set {name} was built ({key})."
    return None


def _figures(report: SetReport | None) -> dict[str, float | None]:
    if not report:
        return {}
    kept = report["total"]["kept"]
    figures = {"conversations": kept["documents"], "tokens": kept["tokens"], "diversity": report["diversity"]["kept"]}
    return figures | {".".join(rule): count for rule, count in drops_of(report).items()}


def _changes(before: Manifest, after: Manifest, examples: int) -> ConversationChanges:
    changes = find_changes(before.tables["ledger"].read(), after.tables["ledger"].read())
    shown: list[ConversationExample] = []
    for kind in KINDS:
        harmless = changes.filter(~IS_HARMFUL, change=kind)
        side, manifest = ("before", before) if kind == "removed" else ("after", after)
        rows = harmless.sort("id").head(examples)
        reasons = rows["reason_before" if kind == "added" else "reason_after"]
        conversations = from_frame(manifest.tables["conversations"].take(rows[f"read_{side}"].to_list()))
        for own, reason, conversation in zip(rows["id"], reasons, conversations, strict=True):
            text = transcript([turn for turn in conversation["messages"] if turn["role"] != "system"])
            text = shortened(" ".join(redacted([text])[0].split()), 140)
            shown.append({"change": kind, "id": own, "reason": reason, "text": text})
    return {**count_changes(changes), "examples": shown}


def comparison_blocks(values: Mapping[str, SetComparison]) -> Iterator[Grid | Notes]:
    for name, found in values.items():
        lines: list[Cell] = []
        if documents := found["documents"]:
            lines.append(counts_line(documents))
        lines += capped([line for change in found["parameters"] for line in change_lines(change)])
        lines += capped([["Changed: ", Span(key, "code")] for key in found["inputs"]])
        for one in documents["examples"] if documents else []:
            why = f" ({one['reason']})" if one["reason"] else ""
            lines.append([f"{one['change'].title()} ", Span(one["id"], "code"), f"{why}: ", Span(one["text"], "quote")])
        yield Notes(["Instruction set ", Span(name, "code")], lines or ["Only the totals can be compared."])
        rows: list[list[Cell]] = [
            [key, figure(old), figure(new), ""]
            if key == "diversity"
            else [key, int(old or 0), int(new or 0), signed(int((new or 0) - (old or 0)))]
            for key, (old, new) in found["figures"].items()
            if old != new
        ]
        if rows:
            yield Grid(f"Kept and dropped in {name}", "", ["", "Before", "After", "Change"], rows)


def explain_conversation(build: Build, id_or_prefix: str, show_harmful: bool = False) -> ConversationHistory | None:
    if len(id_or_prefix) < _SHORTEST_PREFIX:
        return None
    for name, report in build.instruction_sets.items():
        manifest = _manifest(build, name, report)
        rows = manifest.tables["ledger"].read("id")["id"].str.starts_with(id_or_prefix.lower()).arg_true().to_list()
        if len(rows) > 1:
            raise BuildError(f"{len(rows)} conversations of {name} have an id with this prefix. Give a longer one.")
        if rows:
            return conversation_history(manifest, name, rows[0], show_harmful)
    return None


def conversation_history(manifest: Manifest, name: str, row: int, show_harmful: bool) -> ConversationHistory:
    return cast(ConversationHistory, {"set": name} | _stored(manifest, row, show_harmful))


def _stored(manifest: Manifest, row: int, show_harmful: bool) -> dict[str, object]:
    tables = manifest.tables
    columns = tables["catalog"].take([row]).select("file", "position").row(0, named=True)
    columns |= tables["traits"].take([row]).row(0, named=True) | tables["ledger"].take([row]).row(0, named=True)
    related = {
        kind: tables[kind].read().filter(row=row).drop("row").to_dicts() for kind in ("judgements", "ratings", "hits")
    }
    matches = tables["comparisons"].read().filter((pl.col("row") == row) != (pl.col("other") == row))
    outcomes = matches.select(pl.when(pl.col("row") == row).then(OUTCOME).otherwise(-OUTCOME)).to_series()
    results = {"wins": int((outcomes > 0).sum()), "losses": int((outcomes < 0).sum())}
    if columns["harmful"] and not show_harmful:
        related["judgements"] = [one | {"reason": None} for one in related["judgements"]]  # it may quote the text
        return {**columns, **related, **results, "messages": [], "tools": []}
    # Text is always redacted before it is shown, even if the build does not redact it.
    [text], _ = redact_values([related | next(from_frame(tables["conversations"].take([row])))], Redact())
    return {**columns, **results, **text}


def explanation_blocks(values: ConversationHistory, full: bool = False) -> Iterator[Grid | Notes]:
    verdict = f"Dropped by {values['stage']}: {values['reason']}" if values["stage"] else "Kept"
    numbers = [
        f"{word} {measure(n)}" for word, n in (("value", values["value"]), ("limit", values["limit"])) if n is not None
    ]
    labels = {label: values.get(label) for label in (*LABELS, "split", "tokens", "redactions", "model")}
    origin = f"Set {values['set']}, source {values['source']}, "
    lines: list[Cell] = [
        [Span(verdict, "down" if values["stage"] else "up"), f" ({', '.join(numbers)})" if numbers else ""],
        [origin, Span(values["file"], "code"), f" at {values['position']}"],
        ", ".join(f"{label} {value}" for label, value in labels.items() if value),
    ]
    if values["harmful"] and not values["messages"]:
        lines.append("A judge or a rule found it harmful, so its text is shown only with --show-harmful.")
    if values["reason"] in ("rejected_answer", "labelled_bad", "outranked"):
        lines.append("That keeps it out of fine-tuning. The files for DPO and KTO may have it as a worse answer.")
    if values["duplicate_of"]:
        lines.append(["The kept copy is ", Span(values["duplicate_of"], "code")])
    if faults := [fault for fault in values["faults"] if not fault.startswith("not_")]:
        lines.append(f"Failed checks, including any that are off: {', '.join(faults)}")
    lines += [[f"Shares text with {hit['benchmark']}, item ", Span(hit["item"], "code")] for hit in values["hits"][:5]]
    if values["wins"] or values["losses"]:
        lines.append(f"Against other answers to its prompt: {values['wins']} won, {values['losses']} lost")
    for rated in values["ratings"]:
        lines.append("Rated by people: " + ", ".join(f"{name} {mean:g}" for name, mean in rated.items() if mean))
    yield Notes(["Conversation ", Span(values["id"], "code")], lines)
    if judgements := values["judgements"]:
        rows: list[list[Cell]] = [
            [
                str(one["judge"]),
                Span(str(one["reason"] or one["fault"] or ""), "quote"),
                *(one[name] or "" for name in CRITERIA),
            ]
            for one in judgements
        ]
        yield Grid("Scores", "", ["Judge", "Reason", *map(str.title, CRITERIA)], rows, labels=2)
    turns = [transcript([turn]) for turn in values["messages"][: None if full else 20]]
    yield Notes("Turns", [Span(turn if full else shortened(turn, 600), "quote") for turn in turns])
