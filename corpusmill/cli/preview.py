"""`corpusmill preview`"""

from argparse import ArgumentParser, Namespace

from corpusmill.build.paths import Workspace
from corpusmill.cli.output import add_formats, answer
from corpusmill.review.builds import Build
from corpusmill.review.overrides import trials
from corpusmill.review.preview import blocks, preview


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "overrides",
        nargs="+",
        metavar="KEY=VALUE",
        help="as for `dvc exp run -S`, such as filter.alpha_ratio=0.5,0.6,0.7; several keys give every combination",
    )
    add_formats(parser)


def run(arguments: Namespace) -> None:
    result = preview(Build(Workspace.find()).require(), list(trials(arguments.overrides)))
    answer(arguments, result, blocks(result))
