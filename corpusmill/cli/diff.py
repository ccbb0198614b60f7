"""`corpusmill diff`"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from corpusmill.cli.output import add_formats, answer
from corpusmill.core.errors import BuildError
from corpusmill.pipeline.paths import Workspace
from corpusmill.review.budgets import check_budgets
from corpusmill.review.builds import WORKSPACE, Build
from corpusmill.review.diff import Verdict, compare, name_of
from corpusmill.review.diff_view import blocks, title
from corpusmill.review.display import Grid, Notes

if TYPE_CHECKING:
    from corpusmill.review.instruct_diff import SetComparison

_MAX_EXAMPLES = 20
_EXAMPLES = """\
examples:
  corpusmill diff                          the workspace against the last commit
  corpusmill diff main HEAD --check        a branch against main, with its budgets
  corpusmill diff nival-rugs socko-vane    two experiments
"""


def configure(parser: ArgumentParser) -> None:
    kinds = "a commit, branch, experiment or `workspace` (default: %(default)s)"
    parser.epilog = _EXAMPLES
    parser.add_argument("before", nargs="?", default="HEAD", metavar="A", help=kinds)
    parser.add_argument("after", nargs="?", default=WORKSPACE, metavar="B", help=kinds)
    parser.add_argument("--check", action="store_true", help="fail if B breaks a budget, or its build is out of date")
    parser.add_argument(
        "--examples",
        type=int,
        default=3,
        metavar="N",
        help="documents to show of each kind of change; 0 shows no text (default: 3)",
    )
    add_formats(parser)


def run(arguments: Namespace) -> None:
    if not 0 <= arguments.examples <= _MAX_EXAMPLES:
        raise BuildError(f"--examples should be between 0 and {_MAX_EXAMPLES}.")
    workspace = Workspace.find()
    before, after = (Build.named(workspace, name) for name in (arguments.before, arguments.after))
    sets, shown = _instruction_sets(before, after, arguments.examples)
    stale = [found["stale"] for found in sets.values() if found["stale"]]
    verdict: Verdict
    if after.exists or not sets:
        verdict = comparison = compare(before, after, arguments.examples, stale)
        shown = [*blocks(comparison), *shown]
    else:
        unbuilt = bool(after.declared.get("sources"))
        if unbuilt:
            stale.append(f"The sources of {after.name} have not been built.")
        budgets = [] if unbuilt else check_budgets(before, after)
        faults = [*stale, *(f"{budget.key}: {budget.found}" for budget in budgets if not budget.passed)]
        verdict = Verdict(
            before=name_of(before),
            after=name_of(after),
            passed=not faults,
            stale=" ".join(stale) or None,
            budgets=budgets,
        )
        scope = "Only the instruction data is compared." if unbuilt else "There is only instruction data."
        shown = [Notes(title(verdict), [scope]), Notes("The check fails", faults, True), *shown]
    answer(arguments, {**verdict, "instruct": sets}, shown)
    if arguments.check and not verdict["passed"]:
        broken = dict.fromkeys(budget.key for budget in verdict["budgets"] if not budget.passed)
        raise BuildError(f"The check fails: {', '.join(broken) or 'the build is out of date'}.")


def _instruction_sets(
    before: Build, after: Build, examples: int
) -> "tuple[dict[str, SetComparison], list[Grid | Notes]]":
    if not any(build.declared.get("instruct") for build in (before, after)):
        return {}, []
    from corpusmill.review.instruct_diff import compare_sets, comparison_blocks

    sets = compare_sets(before, after, examples)
    return sets, list(comparison_blocks(sets))
