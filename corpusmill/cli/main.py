"""Picks the subcommand, and imports only that one."""

import argparse
import os
import sys
from importlib import import_module
from typing import NoReturn

from corpusmill.core.errors import BuildError, exit_on_error, suggest
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.version import installed_version, require_this_release

COMMANDS = {
    "init": "make a workspace, with git and DVC ready",
    "add": "declare a source, an evaluation set or instruction data",
    "refresh": "list a remote source again, and pin what it holds now",
    "crawl": "fetch a site politely into WARC files",
    "estimate": "estimate a build's time, disk and retention from a sample of its input",
    "tokenizer": "train a tokenizer on a sample of the kept documents",
    "browse": "read, search and grade every record of a build, in a web browser",
    "diff": "show what changed in the data between two builds",
    "explain": "show what happened to one document",
    "preview": "show what other thresholds would keep, without a build",
    "unmatched": "list the entries of the block lists that match no record",
    "sweep": "compare the experiments of a sweep",
    "rate": "write a sample of an instruction set as a sheet for people to rate",
    "takedown": "remove ids, URLs or domains, with their copies, from this and every later build",
    "verify": "check every stored file, and build again what is damaged",
    "gc": "free stored shards that no build needs",
    "upgrade": "bring a workspace of an earlier release up to this one",
}
# These change the workspace. The commands that only read a build also work in a workspace of another release.
_NEED_THIS_RELEASE = ("add", "refresh", "estimate", "tokenizer", "rate", "takedown", "gc")
_TOUR = """\
a first corpus:
  corpusmill init corpus && cd corpus
  corpusmill add web '/data/crawl/*.warc.gz'
  dvc repro
  git add --all && git commit -m Build
  dvc exp run -S filter.alpha_ratio=0.7
  corpusmill diff
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The usage of a command with twenty options would bury the message."""
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def make_parser(chosen: str) -> argparse.ArgumentParser:
    """Only the `chosen` command gets its arguments."""
    layout = argparse.RawDescriptionHelpFormatter
    about = "Declare and review training data. `dvc repro` builds it."
    parser = _Parser("corpusmill", description=about, epilog=_TOUR, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"corpusmill {installed_version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        about = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=about, formatter_class=layout)
        if name == chosen:
            import_module(f"corpusmill.cli.{name}").configure(command)
    return parser


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads double the cost of importing NumPy
    chosen = sys.argv[1] if len(sys.argv) > 1 else "--help"
    with exit_on_error():
        if chosen not in COMMANDS and not chosen.startswith("-"):
            raise BuildError(f"There is no command '{chosen}'. {suggest(chosen, COMMANDS)} To build, run `dvc repro`.")
        arguments = make_parser(chosen).parse_args(sys.argv[1:] or [chosen])
        if arguments.command in _NEED_THIS_RELEASE:
            require_this_release(Workspace.find().root)
        import_module(f"corpusmill.cli.{arguments.command}").run(arguments)
