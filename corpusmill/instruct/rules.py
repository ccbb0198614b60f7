"""Puts conversations through the signals, rules and plugins that documents have."""

from collections.abc import Mapping, Sequence

import polars as pl

from corpusmill.config.instruct import InstructionSet
from corpusmill.config.sources import Source
from corpusmill.core.blocks import AlignedBlock
from corpusmill.core.executor import Executor
from corpusmill.core.judging import judge
from corpusmill.core.metadata import FileLimits
from corpusmill.core.shards import Shards
from corpusmill.core.tables.records import PLUGIN_COLUMNS
from corpusmill.core.tables.signals import SIGNALS
from corpusmill.core.tables.verdicts import VERDICTS, add_verdicts
from corpusmill.instruct.turns import instruction, said_by
from corpusmill.plugins import Plugin
from corpusmill.prepare.language.identify import LanguageModel
from corpusmill.scoring.rules.decide import decide, join_columns
from corpusmill.scoring.rules.policy import Policy
from corpusmill.scoring.signals.shard import Measurer, measure

Tables = Mapping[str, Shards]  # a set's, by name

_FOR_PLUGINS = {"catalog": PLUGIN_COLUMNS, "traits": ("task", "difficulty", "domain", "model", "turns")}


def measure_set(
    executor: Executor, tables: Tables, roles: Sequence[str], model: LanguageModel, measurer: Measurer
) -> Shards:
    blocks = _by_shard(tables, _FOR_PLUGINS if measurer.plugins else {})
    return executor.map(_measure, blocks, into=[SIGNALS], roles=roles, model=model, measurer=measurer)[0]


def policy_of(settings: InstructionSet, file_limits: FileLimits) -> Policy:
    return Policy(settings.filter, dict.fromkeys(settings.sources, Source(path="")), file_limits)


def broken_rules(tables: Tables, policy: Policy) -> pl.DataFrame:
    """Drops for `add_verdicts`: every rule of the set's `filter` that each conversation fails."""
    columns = [tables["catalog"].scan(), tables["traits"].scan().drop("language"), tables["signals"].scan()]
    return decide(join_columns(columns), policy).failures.rename({"rule": "reason"})


def screen_set(
    executor: Executor, tables: Tables, verdicts: pl.DataFrame, roles: Sequence[str], plugins: Sequence[Plugin]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The verdicts after the user's stages, and their drops.

    A rejected answer is dropped by now, but may still be exported as a bad example. So the stages see those too.
    """
    drops = pl.DataFrame(schema={"row": pl.UInt32, "reason": pl.String})
    for plugin in plugins:
        faults = tables["traits"].read("faults")["faults"].list
        is_example = (faults.contains("rejected_answer") | faults.contains("labelled_bad")).scatter(drops["row"], False)
        earlier = executor.write(VERDICTS, verdicts.select(pl.when(~is_example).then(pl.all()).name.keep()))
        blocks = _by_shard({**tables, "verdicts": earlier}, {**_FOR_PLUGINS, "signals": (), "verdicts": ()})
        [later] = executor.map(_screen, blocks, into=[VERDICTS], roles=roles, plugin=plugin)
        own = later.read().with_row_index("row").filter(stage=plugin.name).drop("stage")
        verdicts = add_verdicts(verdicts, plugin.name, own)
        drops = pl.concat([drops, own.select("row").with_columns(reason=pl.lit("screen"))])
    return verdicts, drops


def _by_shard(tables: Tables, columns: Mapping[str, Sequence[str]]) -> list[AlignedBlock]:
    """Each shard of conversations, beside those columns of other tables. No names means all."""
    firsts = [first for _, first in tables["conversations"].spans()]
    chosen = [tables["conversations"], *(tables[name].only(*own) for name, own in columns.items())]
    return [AlignedBlock(0, blocks) for blocks in zip(*(table.cut(firsts) for table in chosen), strict=True)]


def _with_texts(block: AlignedBlock, roles: Sequence[str]) -> pl.DataFrame:
    text, answer = (said_by(*own, calls_and_reasoning=False) for own in (roles, ["assistant"]))
    return block.read().with_columns(text=text, prompt=instruction(), answer=answer)


def _measure(block: AlignedBlock, roles: Sequence[str], model: LanguageModel, measurer: Measurer) -> pl.DataFrame:
    documents = _with_texts(block, roles).with_columns(control_characters=0)
    texts = documents.select("text", unedited=pl.lit(None, pl.Binary))
    return measure(texts, documents.drop("row", "text"), model, measurer)


def _screen(block: AlignedBlock, roles: Sequence[str], plugin: Plugin) -> tuple[pl.DataFrame, ...]:
    return judge(_with_texts(block, roles), plugin)
