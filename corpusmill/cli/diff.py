"""`corpusmill diff`"""

from argparse import ArgumentParser, Namespace

from corpusmill.build.paths import Workspace
from corpusmill.cli.output import add_formats, answer
from corpusmill.errors import BuildError
from corpusmill.review.builds import WORKSPACE, Build
from corpusmill.review.comparison import compare
from corpusmill.review.diff_view import blocks


def configure(parser: ArgumentParser) -> None:
    kinds = "a commit, branch, experiment or `workspace` (default: %(default)s)"
    parser.add_argument("before", nargs="?", default="HEAD", metavar="A", help=kinds)
    parser.add_argument("after", nargs="?", default=WORKSPACE, metavar="B", help=kinds)
    parser.add_argument("--check", action="store_true", help="fail if B breaks a budget, or its build is out of date")
    parser.add_argument(
        "--examples",
        type=int,
        choices=range(21),
        default=3,
        metavar="N",
        help="documents to show of each kind of change; 0 shows no text (default: 3)",
    )
    add_formats(parser)


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    before, after = (Build.named(workspace, name) for name in (arguments.before, arguments.after))
    comparison = compare(before, after, arguments.examples)
    answer(arguments, comparison, blocks(comparison))
    if arguments.check and not comparison["passed"]:
        broken = dict.fromkeys(budget["key"] for budget in comparison["budgets"] if not budget["passed"])
        raise BuildError(f"The check fails: {', '.join(broken) or 'the build is out of date'}.")
