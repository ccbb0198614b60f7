"""`corpusmill preview`"""

from argparse import ArgumentParser, Namespace

from corpusmill.cli.output import add_formats, answer
from corpusmill.core.errors import BuildError
from corpusmill.pipeline.paths import Workspace
from corpusmill.review.builds import Build
from corpusmill.review.preview import blocks, preview, trials

_EXAMPLES = """\
examples:
  corpusmill preview filter.alpha_ratio=0.5,0.6,0.7
  corpusmill preview filter.min_words=20,50 'filter.languages=[en,zh]'
  corpusmill preview filter=gopher,classic
  corpusmill preview instruct.sft.filter.min_words=10,20 instruct.sft.checks.max_tokens=1024
"""


def configure(parser: ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    about = "a limit of `filter`, `screen` or an instruction set, and its values; several keys give every combination"
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=about)
    about = "the same, as `dvc exp run` takes it"
    parser.add_argument("-S", "--set-param", action="append", default=[], metavar="KEY=VALUE", help=about)
    add_formats(parser)


def run(arguments: Namespace) -> None:
    if not (overrides := arguments.overrides + arguments.set_param):
        raise BuildError("Say what to try, such as: corpusmill preview filter.alpha_ratio=0.5,0.6,0.7")
    build, tried = Build(Workspace.find()), list(trials(overrides))
    if any(key.startswith("instruct.") for key in tried[0]):
        from corpusmill.review.instruct_preview import preview_set

        result = preview_set(build, tried)
    else:
        result = preview(build.require(), tried)
    answer(arguments, result, blocks(result))
