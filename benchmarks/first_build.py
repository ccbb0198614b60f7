"""The wall time of an installation's first build, with an empty cache of kernels, and of its second."""

import os
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.harness import REPOSITORY, run


def first_build(folder: Path, kernels: Path, ahead: bool, pause: float) -> float:
    variables = {"NUMBA_CACHE_DIR": os.fspath(kernels), "CORPUSMILL_COMPILE_AHEAD": str(int(ahead))}
    corpusmill = (sys.executable, "-m", "corpusmill")
    run(*corpusmill, "init", folder, variables=variables)
    run(*corpusmill, "add", "web", REPOSITORY / "sample/web", cwd=folder, variables=variables)
    run(*corpusmill, "add", "quiz", REPOSITORY / "sample/evals", "--kind", "eval", cwd=folder, variables=variables)
    time.sleep(pause)
    return run("dvc", "repro", cwd=folder, variables=variables).wall_seconds


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("pauses", nargs="*", type=float, default=[0, 30], help="seconds between `add` and `dvc repro`")
    cases = [("Compiling on first use", "plain", False, 0.0), ("The second build", "plain", False, 0.0)]
    cases += [
        (f"Compiling ahead, pause of {pause:g} s", str(pause), True, pause) for pause in parser.parse_args().pauses
    ]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work:
        for number, (title, cache, *case) in enumerate(cases):
            print(f"{title}: {first_build(Path(work, f'build-{number}'), Path(work, cache), *case):.1f} s", flush=True)
