"""Picks the subcommand, and imports only that one."""

import argparse
import sys
from importlib import import_module

from corpusmill.errors import exit_on_error

COMMANDS = {
    "init": "make a workspace, with git and DVC ready",
    "add": "declare a source, an evaluation set or instruction data",
    "refresh": "list a remote source again, and pin what it holds now",
    "crawl": "fetch a site politely into WARC files",
    "estimate": "estimate the time, disk and retention of a build from a sample of its input",
    "diff": "show what changed in the data between two builds",
    "explain": "show what happened to one document",
    "preview": "show the retention that other thresholds would give, without a build",
    "sweep": "compare the experiments of a sweep",
    "rate": "write a sample of an instruction set as a sheet for people to rate",
    "verify": "check the stored shards and the token files",
    "gc": "free stored shards that no build needs",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="corpusmill", description="Declare and review training data. `dvc repro` builds it."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if sys.argv[1:2] == [name]:
            import_module(f"corpusmill.cli.{name}").configure(command)
    arguments = parser.parse_args()
    with exit_on_error():
        import_module(f"corpusmill.cli.{arguments.command}").run(arguments)
