"""Runs the stages that DVC is about to ask for, from the process of an earlier one.

DVC starts a Python for each stage, and loading Polars, Numba and our own modules takes longer than most stages of a
small build. So a stage's process only imports, and forks: once to run its own stage, then once for each later one that
will be out of date. Those write to a folder of their own, where links stand for the real outputs of the others.

DVC still decides what runs. When it starts such a stage, `adopt` moves the outputs into place if the inputs are the
same, and otherwise the stage runs as usual. So a wrong guess, or a failure here, costs only time.
"""

import ctypes
import marshal
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from corpusmill.core.errors import BuildError, exit_on_error
from corpusmill.core.files import md5_of, write_bytes
from corpusmill.pipeline.adopt import PARAMS, inputs_of, record_of
from corpusmill.pipeline.graph import Node, ancestors
from corpusmill.pipeline.paths import Workspace

# Imports a stage, and returns what runs it with its outputs in a workspace.
Prepare = Callable[[str], Callable[[Workspace], None]]

_PAID_OR_SLOW = ("preflight", "synthesize", "instruct", "proxy")
_CPU_SECONDS = 30  # then DVC catches up, so that what it prints and records keeps pace with a long build
_IMPORTED_LATE = ("numpy.ma", "polars", "pyarrow.compute")  # on first use, and so otherwise by each fork
_FLAGS = ("-q", "--quiet", "-v", "--verbose", "--temp", "--no-commit", "--no-run-cache", "--no-hydra")
_OPTIONS = ("-S", "--set-param", "-n", "--name", "-m", "--message")
_PR_SET_PDEATHSIG = 1


def queue_stages(workspace: Workspace, graph: Mapping[str, Node], is_local: bool) -> None:
    """`preflight` notes which stages this run of DVC will come to."""
    shutil.rmtree(workspace.ahead, ignore_errors=True)
    workspace.queue.unlink(missing_ok=True)
    process, arguments = _dvc_process()
    is_plain = is_local and not any(node.is_frozen for node in graph.values())
    if is_plain and (targets := _targets(arguments)) is not None:
        named = [name for name in graph if not targets or {name, name.partition("@")[0]} & targets]
        earlier = {name: ancestors(graph, name) for name in graph}
        wanted = sorted(set(named).union(*map(earlier.__getitem__, named)), key=lambda one: (len(earlier[one]), one))
        queue = [(graph[name], earlier[name]) for name in wanted if name != "preflight"]
        write_bytes(workspace.queue, pickle.dumps((process, queue)))


def _dvc_process() -> tuple[int, list[str]]:
    """Its id and arguments, if it started this process, by way of a shell or not. Only Linux tells."""
    process = os.getppid()
    with suppress(OSError):
        for _ in range(2):
            words = Path(f"/proc/{process}/cmdline").read_text(errors="replace").split("\0")[:-1]
            for place, word in enumerate(words[:4]):
                if Path(word).name == "dvc":
                    return process, words[place + 1 :]
            process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    return 0, []


def _targets(arguments: list[str]) -> set[str] | None:
    """The stages that a command names. None for any but a plain `repro` or `exp run`."""
    words, plain = iter(arguments), []
    for word in words:
        if word in _OPTIONS:
            next(words, None)
        elif not word.startswith("-"):
            plain.append(word)
        elif word not in _FLAGS and word.partition("=")[0] not in _OPTIONS:
            return None
    if plain[:2] == ["exp", "run"]:
        return set(plain[2:])
    return set(plain[1:]) if plain[:1] == ["repro"] else None


def run_with_later_stages(workspace: Workspace, stage: str, prepare: Prepare) -> None:
    """Polars must not have run yet in this process, since a fork would lack its threads."""
    run, later = prepare(stage), _queued_besides(workspace, stage)
    if not (_may_run_ahead(workspace, stage) and any(stage in earlier for _, earlier in later)):
        run(workspace)
        return
    for module in _IMPORTED_LATE:
        import_module(module)
    if status := _forked(lambda: run(workspace)):
        sys.exit(status if status > 0 else 128 - status)
    staging = replace(workspace, staging=workspace.ahead)
    with suppress(BuildError, OSError), _linked(workspace, staging, [node for node, _ in later]):
        locked, changed, skipped = _locked_inputs(workspace), {stage}, set[str]()
        for node, earlier in later:
            if earlier & skipped:
                skipped.add(node.name)
            elif Path(record_of(node.name)).exists():
                changed.add(node.name)
            elif _is_stale(staging, node, locked.get(node.name, {}), changed):
                if not _may_run_ahead(workspace, node.name):
                    skipped.add(node.name)
                elif os.times().children_user < _CPU_SECONDS and _run_ahead(staging, node, prepare(node.name)):
                    changed.add(node.name)
                else:
                    return


def _queued_besides(workspace: Workspace, stage: str) -> list[tuple[Node, set[str]]]:
    """Each stage with those that it depends on, in an order in which they can run."""
    with suppress(FileNotFoundError):
        process, queue = pickle.loads(workspace.queue.read_bytes())
        if process == _dvc_process()[0]:
            return [(node, earlier) for node, earlier in queue if node.name != stage]
    return []


def _may_run_ahead(workspace: Workspace, stage: str) -> bool:
    """A user's own stage may write anywhere."""
    return stage.partition("@")[0] not in _PAID_OR_SLOW and workspace.is_installed(stage)


def _locked_inputs(workspace: Workspace) -> dict[str, dict[str, str]]:
    import yaml

    stages = yaml.load(workspace.lock.read_bytes(), yaml.CSafeLoader)["stages"]
    return {name: {one["path"]: one.get("md5") for one in stage.get("deps", [])} for name, stage in stages.items()}


def _is_stale(staging: Workspace, node: Node, locked: Mapping[str, str], changed: set[str]) -> bool:
    """A stage's plan holds its parameters, so its files alone tell."""
    for dependency in node.dependencies:
        if (path := staging.outputs / dependency).is_file():
            if md5_of(path) != locked.get(dependency):
                return True
        elif any(staging.output(stage).parent == path for stage in changed):
            return True
    return False


@contextmanager
def _linked(workspace: Workspace, staging: Workspace, nodes: list[Node]) -> Iterator[None]:
    """Shows the real outputs in `staging`, other than those that it has itself."""
    written = [Path(path) for node in nodes if _may_run_ahead(workspace, node.name) for path in _outputs_of(node)]
    folders = {folder for path in written for folder in path.parents if folder.name}
    links = []
    try:
        for folder in sorted(folders):
            (staging.outputs / folder).mkdir(parents=True, exist_ok=True)
            for real in (workspace.root / folder).glob("*"):
                link = staging.outputs / folder / real.name
                if real != workspace.unfinished and folder / real.name not in folders and not link.exists():
                    link.unlink(missing_ok=True)
                    link.symlink_to(real)
                    links.append(link)
        yield
    finally:
        for link in filter(Path.is_symlink, links):
            link.unlink()


def _outputs_of(node: Node) -> tuple[str, ...]:
    return (*node.outputs, *node.metrics)


def _run_ahead(staging: Workspace, node: Node, run: Callable[[Workspace], None]) -> bool:
    for path in (staging.outputs / output for output in _outputs_of(node)):
        if path.is_symlink():
            path.unlink()
    inputs = inputs_of(str(staging.outputs), node.dependencies) | inputs_of(str(staging.root), (PARAMS,))
    with tempfile.TemporaryFile() as printed:

        def run_quietly() -> None:
            os.environ["DVC_STAGE"] = node.name  # as DVC would set it
            if sys.stdout.isatty():
                os.environ |= {"FORCE_COLOR": "1", "COLUMNS": str(shutil.get_terminal_size().columns)}
            os.dup2(printed.fileno(), sys.stdout.fileno())
            try:
                run(staging)
            except Exception:  # it is reported when DVC runs the stage
                os._exit(1)

        if _forked(run_quietly):
            return False
        printed.seek(0)
        record = _dvc_process()[0], node.dependencies, inputs, _outputs_of(node), printed.read()
    write_bytes(Path(record_of(node.name)), marshal.dumps(record))
    return True


def _forked(function: Callable[[], None]) -> int:
    """Call it in a child that ends with this process, and return its exit code."""

    def call() -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        try:
            with exit_on_error():
                function()
        finally:  # Ctrl-C may come before a stage can close its workers, and a fork would wait for them forever
            for worker in multiprocessing.active_children():
                worker.kill()

    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join()
    return child.exitcode or 0
