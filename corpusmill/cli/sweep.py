"""`corpusmill sweep`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from corpusmill.cli.output import add_formats, answer
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes
from corpusmill.pipeline.paths import Workspace
from corpusmill.review.builds import Build
from corpusmill.review.html.templates import render_lines
from corpusmill.review.revisions import experiments
from corpusmill.review.sweep import chart, compare_experiments, grids, has_results

_PLOT = Path("dvc_plots", "sweep.svg")  # beside DVC's own, which git ignores
_QUEUE = "  dvc exp run --queue -S filter.alpha_ratio=0.5,0.6,0.7 retention\n  dvc exp run --run-all"


def configure(parser: ArgumentParser) -> None:
    parser.epilog = f"a sweep:\n{_QUEUE}\n  corpusmill sweep"
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="experiments, commits or branches (default: all experiments of the baseline)",
    )
    parser.add_argument(
        "--rev", default="HEAD", help="the baseline: the commit that the experiments started from (default: HEAD)"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help=f"where to write the plot, as SVG (default: {_PLOT})")
    add_formats(parser)


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    baseline = Build.named(workspace, arguments.rev)
    named = [Build.named(workspace, name) for name in arguments.names]
    builds = [build if has_results(build) else build.require() for build in named]
    if not builds:
        found = [
            Build(workspace, e.name, e.commit) for e in experiments(workspace.root) if e.baseline == baseline.commit
        ]
        builds = list(filter(has_results, found))
    if not builds:
        raise BuildError(f"No finished experiment starts from {arguments.rev}. Run a sweep first:\n{_QUEUE}")
    sweep = compare_experiments(baseline, builds)
    answer(arguments, sweep, grids(sweep))
    plot = arguments.plot or workspace.root / _PLOT
    write_bytes(plot, render_lines(*chart(sweep)).encode())
    print(f"The plot is in {plot}", file=sys.stderr)
