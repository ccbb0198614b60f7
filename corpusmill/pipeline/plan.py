"""All that a stage's result depends on besides its inputs: parameters, code, libraries and named files.

DVC cannot depend on a glob, an optional file or an installed package, so `preflight` writes their hashes to one small
file for each stage, and the stage depends on that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from corpusmill.config.generation import synthesis_of
from corpusmill.config.references import portable
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.metadata import FileSummary, StagePlan
from corpusmill.core.shards import HashedFile
from corpusmill.pipeline.graph import Node

TAKEDOWNS = "takedowns/*"  # the reference under which a plan has that list


@dataclass(frozen=True)
class AbsentFiles(Sequence[HashedFile]):
    """Files that a pulled build was made from. Any use of them fails, so they can never pass for none."""

    summary: FileSummary
    message: str

    def __len__(self) -> int:
        raise BuildError(self.message)

    def __getitem__(self, index: Any) -> Any:
        raise BuildError(self.message)


@dataclass(frozen=True)
class Listing:
    files: Sequence[HashedFile]
    programs: str | None = None  # a hash of those that read the files

    @property
    def is_absent(self) -> bool:
        return isinstance(self.files, AbsentFiles)

    @cached_property
    def summary(self) -> FileSummary:
        if isinstance(self.files, AbsentFiles):
            return self.files.summary
        named, size = [], 0
        for file in self.files:
            named.append((file.name, file.digest))
            size += file.size
        summary = FileSummary(files=len(named), bytes=size, digest=fingerprint.of_value(named))
        if self.programs:
            summary["programs"] = self.programs
        return summary


@dataclass(frozen=True)
class FirstPass:
    """The build whose kept documents a prompt reads."""

    params: dict[str, Any]
    stages: tuple[str, ...]  # in an order in which they can run
    digest: str  # of their plans
    own_code: frozenset[Path]


@dataclass(frozen=True)
class Plan:
    node: Node
    code: str  # a hash of all that the stage can run
    task_code: str  # the part of it that is in every task's key
    reader_code: dict[str, str]  # the rest, by kind of file; empty except for `extract`
    code_files: frozenset[Path]
    libraries: dict[str, str | None]  # with their versions, which `code` includes
    parameters: dict[str, Any]
    references: dict[str, str]  # by dotted key
    pinned: dict[str, Listing]  # by reference
    own_code: tuple[HashedFile, ...]  # the user's stage and functions, and the files of theirs that those import
    first_pass: FirstPass | None = None
    pulled: str | None = None  # the MD5 of `clean`'s manifest, if the stage only restores that text

    def files(self) -> Iterator[HashedFile]:
        """All that the stage may read, other than tables and installed code."""
        yield from self.own_code
        for listing in self.pinned.values():
            yield from () if listing.is_absent else listing.files

    @property
    def file_summaries(self) -> dict[str, FileSummary]:
        """Generated files do not exist yet when `preflight` runs. DVC watches those itself."""
        return {key: self.pinned[path].summary for key, path in self.references.items() if not synthesis_of(path)}

    def as_json(self) -> StagePlan:
        plan = StagePlan(code=self.code, files=self.file_summaries, parameters=portable(self.parameters))
        if self.first_pass:
            plan["first_pass"] = self.first_pass.digest
        return plan
