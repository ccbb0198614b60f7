"""`corpusmill gc`"""

import sys
from argparse import ArgumentParser, Namespace

from corpusmill.build.files import identity
from corpusmill.build.garbage import find_garbage
from corpusmill.build.graph import read_graph
from corpusmill.build.paths import Workspace
from corpusmill.build.store import Store
from corpusmill.config.load import load_config
from corpusmill.errors import BuildError


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "Keeps all that the workspace, any commit or any experiment needs. Never touches raw data."
    parser.add_argument("-y", "--yes", action="store_true", help="free the space without asking")


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    if not workspace.dvc_cache.resolve().is_relative_to(workspace.root):
        raise BuildError("DVC's cache is outside this workspace, where other projects may need what is in it.")
    store = Store(workspace.store)
    with store.alone():
        garbage = find_garbage(workspace, read_graph(workspace, load_config(workspace.params)))
        sizes = {identity(path): path.stat().st_size for path in garbage}
        print(
            f"{len(sizes):,} files, {sum(sizes.values()) / 1e6:,.1f} MB, are needed by no commit, experiment or build."
        )
        if not garbage:
            return
        if not (arguments.yes or (sys.stdin.isatty() and input("Free them? [y/N] ").lower().startswith("y"))):
            print("Nothing was removed. `corpusmill gc --yes` frees them.")
            return
        for path in garbage:
            path.unlink()
        store.forget_broken()
        print("Freed.")
