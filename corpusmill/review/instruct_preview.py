"""What other limits would keep of an instruction set. It runs the build's own checks and rules over stored columns."""

import re
from collections.abc import Sequence

import polars as pl

from corpusmill.config.instruct import InstructionSet
from corpusmill.core.errors import BuildError, suggest
from corpusmill.core.metadata import MeasureMetadata
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.checks import failures
from corpusmill.instruct.decisions import judged_out, with_scores
from corpusmill.instruct.rules import broken_rules, policy_of
from corpusmill.review.builds import Build
from corpusmill.review.instruct_diff import set_staleness
from corpusmill.review.preview import (
    FOLLOWED,
    Outcome,
    Preview,
    Trial,
    TrialOutcome,
    outcome_of,
    with_limits,
    with_survival,
)
from corpusmill.review.settings import shadows

_LIMITS = r"filter\.|checks\.(?!\w+_duplicates)|(judge|ratings)\.min_"


def preview_set(build: Build, trials: Sequence[Trial]) -> Preview:
    """As `preview`, for trials whose keys start with `instruct.NAME`."""
    name = next(key.split(".")[1] for key in trials[0] if key.startswith("instruct."))
    prefix, declared = f"instruct.{name}.", build.declared.get("instruct") or {}
    if name not in declared:
        raise BuildError(f"There is no instruction set '{name}'. {suggest(name, declared)}")
    if others := [key for key in trials[0] if not key.startswith(prefix)]:
        raise BuildError(f"Preview one set at a time, and apart from documents: {others[0]} is not of {name}.")
    if not (report := build.instruction_sets.get(name)) or "audit" not in report:
        raise BuildError(f"The instruction set {name} has not been built by this release. Run `dvc repro`.")
    manifest = build.stage_manifest(f"instruct@{name}", report["manifest"])
    tables, file_limits = manifest.tables, manifest.metadata_as(MeasureMetadata)["file_limits"]
    built = InstructionSet.model_validate(report["plan"]["parameters"][f"instruct.{name}"])
    tried = [with_limits(build, trial, re.escape(prefix) + f"({_LIMITS})")["instruct"][name] for trial in trials]
    judges = any(key.startswith((f"{prefix}judge.", f"{prefix}ratings.")) for key in trials[0])
    if judges and not (tables["judgements"].rows or tables["ratings"].rows):
        raise BuildError(f"Nobody has scored {name}. Set {prefix}judge.llms, and run `dvc repro` first.")

    # What those stages dropped is decided again, or is no loss.
    is_redone = pl.col("stage").is_in(["select", "judge"] if judges else ["select"]).fill_null(False)
    ledger = tables["ledger"].read(*FOLLOWED).with_columns(stage=pl.when(~is_redone).then("stage"))
    columns = [tables["traits"].read("faults", "turns"), tables["chat_counts"].read("fault")]
    documents = pl.concat([ledger, *columns], how="horizontal").with_row_index("row")
    scored = with_scores(documents.filter(KEPT), tables["judgements"].read(), tables["ratings"].read())
    survival = with_survival(ledger, ["filter"])

    def outcome(settings: InstructionSet) -> Outcome:
        failed = pl.concat(
            [
                failures(documents, settings)["row"].cast(pl.Int64),
                broken_rules(tables, policy_of(settings, file_limits))["row"].cast(pl.Int64),
            ]
        )
        passes = pl.col("stage").ne_missing("extract") & ~pl.col("row").is_in(failed.implode())
        if judges:  # a copy shares the fate of the conversation that was judged
            low = ledger["id"].gather(judged_out(scored, tables["comparisons"].read(), settings)["row"])
            passes &= ~pl.coalesce("duplicate_of", "id").is_in(low.implode())
        found = outcome_of(survival.with_columns(documents.select(passes=passes)))
        if built.select.count:
            found["kept_estimate"] = min(found["kept_estimate"], built.select.count + report.get("validation", 0))
        return found

    groups = ledger.filter(pl.col("stage").ne_missing("extract")).group_by("source", "language").len().rows()
    results: list[TrialOutcome] = []
    for trial, values in zip(trials, tried, strict=True):
        settings = InstructionSet.model_validate(values | {"sources": built.sources})
        settings = settings.model_copy(update={"export": built.export})
        policies = {"filter": policy_of(settings, file_limits)}
        shadowed = {
            own: found for key in trial if (found := shadows(own := key.removeprefix(prefix), policies, groups))
        }
        results.append({"values": trial, **outcome(settings), "shadowed_by": shadowed})
    stages, stale = ["filter", "judges"] if judges else ["filter"], set_staleness(build, name, report)
    return {"records": ledger.height, "stages": stages, "stale": stale, "built": outcome(built), "trials": results}
