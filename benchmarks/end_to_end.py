"""A whole build against datatrove's FineWeb recipe, per core: work over the CPU seconds of the whole process tree.

Ours is `dvc repro` from an empty store, decontaminated against GSM8K, with the kernels compiled. datatrove is timed on
a slice of the same input, and its start-up, measured on a tiny slice, is taken off.
"""

import json
import re
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import pages, web_text
from benchmarks.harness import DATA, REPOSITORY, Cost, peer_python, run


def build(folder: Path, source: Path, recipe: str | None) -> Cost:
    corpusmill = (sys.executable, "-m", "corpusmill")
    run(*corpusmill, "init", folder, *(["--recipe", recipe] if recipe else []))
    params = folder / "params.yaml"  # a recipe names a language model on the Hub; both tools get the same local one
    params.write_text(
        re.sub(r"(?m)(^langid:\n  model: )(?!cld2).*", rf"\g<1>{DATA}/models/lid.176.ftz", params.read_text())
    )
    run(*corpusmill, "add", "web", source, cwd=folder)
    run(*corpusmill, "add", "gsm8k", DATA / "evals/gsm8k-test.jsonl.gz", "--kind", "eval", cwd=folder)
    return run("dvc", "repro", cwd=folder)


def datatrove(folder: Path, kind: str, source: Path) -> tuple[float, int]:
    """Its CPU seconds, and the documents that it kept."""
    script = REPOSITORY / "benchmarks/datatrove_fineweb.py"
    cost = run(peer_python(), script, kind, source, folder, DATA / "models/lid.176.ftz")
    return cost.cpu_seconds, sum(index.stat().st_size // 8 for index in folder.glob("tokens/*.index"))


def compare(work: Path, arguments: Namespace, write: Callable[[Path, float], float], unit: str, tiny: float) -> None:
    kind = "warc" if unit == "pages" else "jsonl"
    amounts = {"tiny": tiny, "slice": arguments.slice, "whole": arguments.size}
    amounts = {name: write(work / name, amount) for name, amount in amounts.items()}
    build(work / "warm", work / "tiny", arguments.recipe)
    ours = build(work / "ours", work / "whole", arguments.recipe)
    rate = amounts["whole"] / ours.cpu_seconds
    retention = json.loads((work / "ours/reports/retention.json").read_text())["total"]["retention"]
    print(
        f"corpusmill: {amounts['whole']:,.0f} {unit} in {ours.cpu_seconds:.1f} CPU s ({ours.wall_seconds:.1f} s wall), "
        f"{rate:.2f} {unit}/s per core, largest process {ours.peak_megabytes:.0f} MB, kept {retention:.1%}"
    )
    start_up, _ = datatrove(work / "peer-tiny", kind, work / "tiny")
    seconds, kept = datatrove(work / "peer", kind, work / "slice")
    peer_rate = (amounts["slice"] - amounts["tiny"]) / (seconds - start_up)
    records = amounts["slice"] if kind == "warc" else (work / "slice/web.jsonl").read_bytes().count(b"\n")
    print(f"datatrove: {amounts['slice']:,.1f} {unit}, {peer_rate:.3f} {unit}/s per core, kept {kept / records:.1%}")
    print(f"ratio: {rate / peer_rate:.1f}")

    for name, command in {
        "nothing to do": ("dvc", "repro"),
        "a threshold change": ("dvc", "exp", "run", "-S", "filter.alpha_ratio=0.7", "retention"),
    }.items():
        print(f"{name}: {run(*command, cwd=work / 'ours').cpu_seconds:.1f} CPU s")


def write_text(folder: Path, megabytes: float) -> float:
    return web_text.write_jsonl(folder / "web.jsonl", megabytes) / 1e6


def write_pages(folder: Path, count: float) -> float:
    with ProcessPoolExecutor(1) as pool:  # the memory that this takes would count to the commands started later
        pool.submit(pages.write_crawl, folder, int(count)).result()
    return count


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("input", choices=("text", "warc"))
    parser.add_argument("size", type=float, help="megabytes of text, or pages")
    parser.add_argument("--slice", type=float, help="what datatrove gets (default: 5 MB, or 600 pages)")
    parser.add_argument("--recipe", help="ours; by default, the default settings")
    parser.add_argument("--work", type=Path, help="keep the inputs and builds in this new folder")
    options = parser.parse_args()
    options.slice = options.slice or (5 if options.input == "text" else 600)
    with tempfile.TemporaryDirectory() as temporary:
        how = (write_text, "MB", 0.1) if options.input == "text" else (write_pages, "pages", 20)
        compare((options.work or Path(temporary)).resolve(), options, *how)
