"""Grades from 1 to 5. They go to a file that the classifier reads as labels, or that a set reads as ratings."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.agreement import SCORE
from corpusmill.instruct.ratings import TAG
from corpusmill.pipeline.ignoring import add_lines
from corpusmill.review.browser.listing import select
from corpusmill.review.browser.reading import content
from corpusmill.review.browser.records import Mask, Record, Records
from corpusmill.review.browser.session import Session
from corpusmill.review.browser.view import View
from corpusmill.review.settings import as_argument
from corpusmill.review.thresholds import policies_of, thresholds

GRADES = {1: "useless", 2: "poor", 3: "fair", 4: "good", 5: "excellent"}


@dataclass(frozen=True)
class Grades:
    """The file is read at each use, so that edits by hand and by another browser are kept."""

    records: Records

    @property
    def path(self) -> Path:
        folder = self.records.build.workspace.root / "ratings"
        return folder / self.records.name / "grades.csv" if self.records.name else folder / "documents.jsonl"

    @property
    def name(self) -> str:
        return self.path.relative_to(self.records.build.workspace.root).as_posix()

    @property
    def _field(self) -> str:
        return "overall" if self.records.name else "grade"

    def setting(self) -> str | None:
        """The argument that makes a build read the file. None if params.yaml names it already."""
        name, declared = self.records.name, self.records.build.declared
        section = (
            ((declared.get("instruct") or {}).get(name) or {}).get("ratings") if name else declared.get("classifier")
        )
        paths = (section or {}).get("path" if name else "labels") or []
        paths = [paths] if isinstance(paths, str) else paths
        places = (self.records.build.workspace.locate(path) for path in paths)
        if any(place in self.path.parents or self.path.match(str(place)) for place in places):
            return None
        if name:
            return as_argument(declared, f"instruct.{name}.ratings.path", f"ratings/{name}")
        return as_argument(declared, "classifier.labels", json.dumps([*paths, self.name], ensure_ascii=False))

    def given(self) -> dict[str, str]:
        """By id, oldest first."""
        return {str(row["id"]).partition("/")[0]: str(row.get(self._field)) for row in self._read()}

    def save(self, record: Record, grade: int | None) -> None:
        """None takes the record's grade away."""
        ignored = self.records.build.workspace.root / ".gitignore"
        if not (ignored.exists() and b"/ratings" in ignored.read_bytes().splitlines()):  # as in a workspace of 0.2.0
            add_lines(self.path.with_name(".gitignore"), ["*"])
        rows = [row for row in self._read() if str(row["id"]).partition("/")[0] != record["id"]]
        if self.records.name:
            tag = self.records.ledger.take([record["row"]]).select(TAG).item()
            rows += [{"id": tag, self._field: grade}] if grade else []
            sheet = io.StringIO()
            writer = csv.DictWriter(
                sheet, list(dict.fromkeys(["id", self._field, *(key for row in rows for key in row)]))
            )
            writer.writeheader()
            writer.writerows(rows)
            write_bytes(self.path, sheet.getvalue().encode())
        else:
            [text] = self.records.texts.take([record["row"]])
            rows += [{"id": record["id"], self._field: grade, "url": record["url"], "text": text}] if grade else []
            write_bytes(self.path, b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))

    def _read(self) -> list[dict[str, Any]]:
        try:
            lines = self.path.read_text("utf-8-sig").split("\n") if self.path.exists() else []
            lines = [line for line in lines if line.strip()]
            rows = list(csv.DictReader(lines) if self.records.name else map(orjson.loads, lines))
            if all(isinstance(row, dict) and row.get("id") for row in rows):
                return rows
        except (ValueError, csv.Error):
            pass
        raise BuildError(f"{self.name} is not as the browser wrote it, and is left as it is. Mend it, or move it away.")


def grade_page(session: Session, records: Records, view: View) -> dict[str, object]:
    given, selection = Grades(records).given(), select(session, records, view)
    is_graded = records.with_ids(list(given))
    waiting = selection.chosen & ~is_graded & (view.shows_harm | ~records.harmful)
    about = view.one("doubt", next(iter(records.scores), "random"))
    waiting &= _gradable(records, about)
    rows = records.ordered()[waiting[records.ordered()]]
    skipped = view.place("skip", len(rows)) - 1
    page: dict[str, object] = {
        "given": given,
        "languages": _by_language(records, is_graded),
        "waiting": len(rows),
        "doubt": about,
        "skip": skipped + 1,
        "record": None,
    }
    if not len(rows):
        return page
    if about != "random":
        certainty = _judges_certainty(records) if records.name else _model_certainty(records, about)
        ranked = pl.DataFrame({"row": rows, "certainty": np.nan_to_num(certainty[rows], nan=np.inf)}).with_row_index()
        rows = ranked.bottom_k(skipped + 1, by=["certainty", "index"]).sort("certainty", "index")["row"].to_numpy()
    [record] = records.take([int(rows[skipped])], "title")
    return page | {"record": record} | content(records, record, view)


def _by_language(records: Records, chosen: Mask) -> list[tuple[str, int]]:
    """Each language trains a model of its own, so the total does not tell whether there are enough grades."""
    counts = records.tally(chosen).group_by("language").agg(pl.sum("documents")).filter(pl.col("documents") > 0)
    return counts.drop_nulls().sort(-pl.col("documents"), "language").rows()


def _gradable(records: Records, about: str) -> Mask:
    """What is kept, and what a score decided against. A copy or an unreadable record teaches nothing."""
    if records.name:
        return records.of_cells(KEPT | pl.col("stage").is_in(["judge", "select"]).fill_null(False))
    policies = policies_of(records.build.record["parameters"], {})
    rules = [
        f"{stage}.{key}"
        for stage, own in policies.items()
        for key, rule in own.settings.rules.items()
        if rule.column == about
    ]
    return records.of_cells(KEPT | pl.col("rule").is_in(rules).fill_null(False))


def _model_certainty(records: Records, score: str) -> NDArray[Any]:
    """The distance from the limit that judges a document. With no limit, from the median of its language."""
    values, build = records.column(score), records.build
    policies = policies_of(build.record["parameters"], build.record["file_limits"]).values()
    groups, limits, medians = records.cells.select("source", "language").rows(), {}, {}
    for source, language in set(groups):
        found = (
            thresholds(policy, [(source, language, 1)], build.record["cutoffs"]).get(score, []) for policy in policies
        )
        if bounds := [bound.limit for own in found for bound in own]:
            limits[source, language] = bounds[0]
        elif language not in medians:
            own = values[records.of_cells(pl.col("language").eq_missing(language)) & np.isfinite(values)]
            medians[language] = np.median(own) if len(own) else np.nan
    margins = values - records.of_cells([limits.get(group, medians.get(group[1], np.nan)) for group in groups])
    return np.asarray(np.abs(margins))


def _judges_certainty(records: Records) -> NDArray[Any]:
    """The distance of the judges' mean from `min_score`, or else from the median, less the gap between the judges."""
    scores, judgements = records.column("score"), records.tables["judgements"].read()
    limit = records.build.parameters["instruct"].get(records.name, {}).get("judge", {}).get("min_score")
    gaps, spread = judgements.group_by("row").agg(gap=SCORE.max() - SCORE.min()).drop_nulls(), np.zeros(records.count)
    spread[gaps["row"].to_numpy()] = gaps["gap"].to_numpy()
    return np.asarray(np.abs(scores - (limit or np.nanmedian(scores))) - spread)
