"""`corpusmill gc`"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from corpusmill.core.files import identity
from corpusmill.pipeline.gc_roots import find_garbage
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.store import configured_store
from corpusmill.review.revisions import resolve


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Keeps all that the workspace, any commit or experiment, or another user of a shared store needs.\n"
        "Never touches raw data, downloads or paid replies."
    )
    parser.add_argument("-y", "--yes", action="store_true", help="free the space without asking")


def confirmed(yes: bool, question: str) -> bool:
    with suppress(EOFError):  # Ctrl-D
        return yes or (sys.stdin.isatty() and input(f"{question} [y/N] ").lower().startswith("y"))
    return False


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    resolve(workspace.root, "HEAD")  # the history tells which builds to keep
    store = configured_store(workspace)
    with store.alone():
        garbage = find_garbage(workspace, store)
        sizes = {identity(path): path.stat().st_size for path in garbage}
        print(
            f"{len(sizes):,} files, {sum(sizes.values()) / 1e6:,.1f} MB, are needed by no commit, experiment or build."
        )
        if not garbage:
            return
        if not confirmed(arguments.yes, "Free them?"):
            print("Nothing was removed. `corpusmill gc --yes` frees them.")
            return
        for path in garbage:
            path.unlink()
        store.forget_broken()
        print("Freed.")
