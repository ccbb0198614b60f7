"""What the browser remembers between requests. A build that changes on disk is read afresh."""

from functools import lru_cache

import polars as pl

from corpusmill.core.files import stamp
from corpusmill.pipeline.paths import Workspace
from corpusmill.review import committed
from corpusmill.review.browser.records import Mask, Records
from corpusmill.review.browser.search import Search
from corpusmill.review.browser.view import View
from corpusmill.review.builds import WORKSPACE, Build


class Session:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._build = lru_cache(4)(lambda name, commit, _stamps: Build(workspace, name, commit))
        self.records_of = lru_cache(3)(Records)
        self.staleness = lru_cache(4)(lambda build: build.staleness() if build.exists else None)
        self.search = lru_cache(8)(Search)
        self.at_site = lru_cache(4)(_at_site)

    def build(self, name: str) -> Build:
        place, commit = self.workspace, Build.named(self.workspace, name).commit
        files = place.params, place.lock, place.reports / committed.BUILD, *place.reports.glob("instruct/*.json")
        stamps = () if commit else tuple(stamp(path.stat()) for path in files if path.exists())
        return self._build(name, commit, stamps)

    def records(self, view: View) -> Records:
        build = self.build(view.one("build", WORKSPACE))
        return self.records_of(build, set_of(build, view))


def set_of(build: Build, view: View) -> str:
    """Empty for the documents. A workspace with only instruction data opens with its first set."""
    return view.one("set") or ("" if build.exists else next(iter(build.instruction_sets), ""))


def _at_site(records: Records, part: str) -> Mask:
    return records.values(pl.coalesce("url", "file").str.contains(f"(?i){pl.escape_regex(part)}"))
