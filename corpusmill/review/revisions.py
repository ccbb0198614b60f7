"""Commits, branches and DVC experiments by name. Asking git itself spares the 0.7 s that importing DVC takes."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from corpusmill.core.errors import BuildError, suggest


@dataclass(frozen=True)
class Experiment:
    name: str
    commit: str
    baseline: str


def resolve(root: Path, name: str) -> str:
    """The commit that a name stands for. As in DVC, an experiment of HEAD wins over others of its name."""
    if commit := _commit(root, name):
        return commit
    known = experiments(root)
    named = [experiment for experiment in known if experiment.name == name]
    head = _commit(root, "HEAD")
    named = [experiment for experiment in named if experiment.baseline == head] or named
    if len(named) > 1:
        commits = ", ".join(experiment.commit[:7] for experiment in named)
        raise BuildError(f"{len(named)} experiments are named '{name}'. Name one by its commit: {commits}.")
    if named:
        return named[0].commit
    if head is None:
        raise BuildError(f"git finds no commit in {root}. Commit a build first.")
    if _lines(root, "rev-parse", "--is-shallow-repository") == ["true"]:
        advice = "This clone is shallow, so fetch it first: `git fetch --depth=1 origin BRANCH:BRANCH`."
    else:
        advice = suggest(name, {"workspace", *branches(root), *(experiment.name for experiment in known)})
    raise BuildError(f"No commit, branch or experiment is named '{name}'. {advice}")


def experiments(root: Path) -> list[Experiment]:
    """Those that have finished. DVC keeps each under refs/exps/BASELINE[:2]/BASELINE[2:]/NAME."""
    found = []
    for line in _lines(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/exps/??/*/*"):
        commit, reference = line.split(" ", 1)
        *_, start, rest, name = reference.split("/")
        found.append(Experiment(name, commit, start + rest))
    return found


def history_of(root: Path, path: Path) -> dict[str, str]:
    """Each commit or experiment that changed a file, newest first, with a name for people."""
    names = {experiment.commit: f"experiment {experiment.name}" for experiment in experiments(root)}
    options = "--all", "--reflog", "--full-history", "--format=%H %h %as %s"
    lines = (line.split(" ", 3) for line in _lines(root, "log", *options, "--", str(path)))
    return {commit: f"{short} {day} {names.get(commit, subject)}" for commit, short, day, subject in lines}


def branches(root: Path) -> list[str]:
    """And tags."""
    return _lines(root, "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes", "refs/tags")


def committed_file(root: Path, commit: str, path: Path) -> bytes | None:
    return _git(root, "cat-file", "blob", f"{commit}:./{path.relative_to(root).as_posix()}")


def _commit(root: Path, name: str) -> str | None:
    return next(iter(_lines(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")), None)


def _lines(root: Path, *arguments: str) -> list[str]:
    return (_git(root, *arguments) or b"").decode(errors="replace").splitlines()


def _git(root: Path, *arguments: str) -> bytes | None:
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True)
    return None if done.returncode else done.stdout
