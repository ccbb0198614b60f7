"""What a file in stages/ works with: its parameters, its inputs, a cached map over shards, and publishing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.executor import Executor, Returned
from corpusmill.core.files import write_json
from corpusmill.core.inputs import check_unchanged, files_in
from corpusmill.core.shards import BLOCK_ROWS, HashedFile, Shard, Shards
from corpusmill.pipeline.gc_roots import claim
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.outputs import filling, place
from corpusmill.pipeline.plan import TAKEDOWNS
from corpusmill.pipeline.store import Result, Store
from corpusmill.pipeline.tasks import Task
from corpusmill.pipeline.user_files import protect_user_files

if TYPE_CHECKING:
    import polars as pl

    from corpusmill.config.model import Config
    from corpusmill.core.engine import Engine
    from corpusmill.core.tables.contract import Table
    from corpusmill.pipeline.paths import Workspace
    from corpusmill.pipeline.plan import Plan


def _as_result(tables: Iterable[Shards]) -> Result:
    return {shards.table: [(shard.digest, shard.rows) for shard in shards] for shards in tables}


class Stage(Executor):
    """A stage can reach only the parameters and inputs that dvc.yaml lists for it, so DVC misses no change."""

    store: Store

    def __init__(self, workspace: "Workspace", plan: "Plan", config: "Config", engine: "Engine", store: Store) -> None:
        # Scratch files go in the workspace: every worker sees it, and /tmp is often memory.
        super().__init__(store, workspace.scratch, engine)
        self.name = plan.node.name
        self.code = plan.task_code
        self.workspace = workspace
        self.plan = plan
        self.config = config
        self._results: dict[str, Result] = {}
        self._documents: int | None = None
        self._tables: dict[str, Table] = {}  # the contracts of the tables that it has read or made

    def manifest(self, stage: str) -> Manifest:
        path = self.workspace.manifest(stage)
        if not any(
            path.is_relative_to(self.workspace.outputs / dependency) for dependency in self.plan.node.dependencies
        ):
            raise BuildError(
                f"Stage {self.name} reads the output of {stage}, which dvc.yaml does not list in its deps."
            )
        return Manifest.read(path)

    def input(self, stage: str, table: "Table") -> Shards:
        if "pulled" in (manifest := self.manifest(stage)).metadata:
            raise BuildError(f"Stage {self.name} needs the raw files of {stage.partition('@')[2]}, which are not here.")
        shards, self._tables[table.name] = manifest.tables[table.name], table
        if table.per_document:
            self._check_length(shards)
        return shards

    def files(self, reference: str) -> Sequence[HashedFile]:
        """The files that a parameter marked with `Files` names; none for a built-in value."""
        return self.plan.pinned[reference].files

    @property
    def takedowns(self) -> tuple[HashedFile, ...]:
        """The takedown list, for a stage that reads raw documents."""
        return tuple(listing.files) if (listing := self.plan.pinned.get(TAKEDOWNS)) else ()

    def starmap(
        self,
        function: Callable[..., Returned],
        calls: Sequence[tuple[object, ...]],
        into: "Sequence[Table]",
        arguments: dict[str, object],
    ) -> list[Shards]:
        """Runs on the workers, and never repeats a call with the same code and values."""
        context = self._context(function, arguments)
        common_files = (*files_in(arguments), *self.plan.own_code)
        tasks = [
            Task(
                function,
                items,
                arguments,
                tuple(into),
                context,
                self.store,
                f"Stage {self.name}, shard {number}",
                self._documents,
                common_files,
            )
            for number, items in enumerate(calls)
        ]
        self._results |= self.store.recall_all([task.key for task in tasks])
        waiting = {task.key: task for task in tasks if task.key not in self._results}
        self._results |= zip(waiting, self.engine.run(self.name, list(waiting.values())), strict=True)
        if len(waiting) < len(tasks) > 1:
            print(f"{self.name}: {len(waiting)} of {len(tasks)} shards computed, the rest reused")
        made = [self._gather(table, tasks) for table in into]
        for code in {"", *(code for items in calls for code in getattr(items[0], "code", ()))}:  # for `earlier`
            self.store.remember(fingerprint.of_value([self.name, context, code]), _as_result(made))
        return made

    def once(self, function: Callable[..., list[Shards]], into: "Sequence[Table]", **arguments: object) -> list[Shards]:
        """Cache a step that itself calls `map`. It runs in this process, and only if the store lacks its shards."""
        key, before = self._context(function, arguments), dict(self._results)
        if (result := self.store.recall(key)) is None:
            result = _as_result(function(**arguments))
            check_unchanged([*files_in(arguments), *self.plan.own_code])
            self.store.remember(key, result)
        self._results = before | {key: result}  # the same whether or not the step ran
        return [self._made(table, self._stored(result, table)) for table in into]

    def _stored(self, result: Result, table: "Table", source: str | None = None) -> list[Shard]:
        return [Shard(digest, rows, self.store.object(digest), source) for digest, rows in result.get(table.name, [])]

    def earlier(self, function: Callable[..., Any], table: "Table", code: str = "", **arguments: object) -> list[Shard]:
        key = fingerprint.of_value([self.name, self._context(function, arguments), code])
        return self._stored(self.store.recall(key) or {}, table)

    def remember(self, key: object, shards: Iterable[Shard]) -> None:
        self.store.remember(fingerprint.of_value(key), {"shards": [(shard.digest, shard.rows) for shard in shards]})

    def recall(self, key: object) -> list[Shard]:
        found = self.store.recall(fingerprint.of_value(key)) or {"shards": []}
        return [Shard(digest, rows, self.store.object(digest)) for digest, rows in found["shards"]]

    def _context(self, function: Callable[..., Any], arguments: dict[str, object]) -> str:
        return fingerprint.of_value([self.plan.task_code, function.__module__, function.__qualname__, arguments])

    def _gather(self, table: "Table", tasks: Sequence[Task]) -> Shards:
        parts = [
            replace(shard, call=number)
            for number, task in enumerate(tasks)
            for shard in self._stored(self._results[task.key], table, getattr(task.inputs[0], "source", None))
        ]
        return self._made(table, parts) if parts else self.empty(table)

    def empty(self, table: "Table") -> Shards:
        return self._made(table, [self.store.put_table(table.empty())])

    def write(self, table: "Table", frame: "pl.DataFrame") -> Shards:
        """Check and store a narrow table that was made whole."""
        from corpusmill.pipeline.validation import checked  # loads Polars

        frame = checked(table, frame, f"Stage {self.name}", self._documents)
        return self._made(
            table, [self.store.put_table(part) for part in list(frame.iter_slices(BLOCK_ROWS)) or [frame]]
        )

    def _made(self, table: "Table", parts: list[Shard]) -> Shards:
        shards, self._tables[table.name] = Shards(table.name, parts), table
        if table.per_document:
            self._check_length(shards)
        return shards

    def _check_length(self, shards: Shards) -> None:
        if self._documents not in (None, shards.rows):
            raise BuildError(
                f"Stage {self.name}: table '{shards.table}' has {shards.rows} rows for {self._documents} records. "
                "If only some stages were run, run `dvc repro`."
            )
        self._documents = shards.rows

    def publish(
        self, *tables: Shards, files: Iterable[HashedFile] = (), metadata: Mapping[str, object] | None = None
    ) -> None:
        """Put the results and their manifest into the stage's folder."""
        check_unchanged(self.plan.files())
        for shards in tables:
            if (table := self._tables.get(shards.table)) and table.is_raw and self.plan.node.is_pushed:
                raise BuildError(
                    f"Stage {self.name}: table '{table.name}' is not redacted, and `dvc push` would send it. "
                    "Give the stage's output `push: false` in dvc.yaml."
                )
        manifest = Manifest({shards.table: shards for shards in tables}, {f.name: f for f in files}, metadata or {})
        if self.workspace.output(self.name).exists():  # DVC leaves an output that has `persist: true`
            protect_user_files(self.workspace, [self.name])
        with filling(self.workspace, self.workspace.output(self.name), self.name) as folder:
            place(self.workspace, self.store, manifest.files if self.store.is_shared else manifest.contents(), folder)
            # The keys let a clone refill its store from `dvc pull`.
            write_json(folder / self.workspace.task_keys(self.name).name, self._results)
            manifest.write(folder / self.workspace.manifest(self.name).name)
        claim(self.workspace, self.store, self.name, manifest)
