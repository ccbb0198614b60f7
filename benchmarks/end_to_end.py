"""A whole build beside datatrove's FineWeb recipe, and dolma: work over the CPU seconds of the whole process tree.

Ours is `dvc repro` from an empty store, decontaminated against GSM8K, with the kernels compiled. A peer is timed on a
slice of the same input, and its start-up, measured on a tiny slice, is taken off.
"""

import json
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import pages, web_text
from benchmarks.dolma_nearest import dolma
from benchmarks.harness import DATA, REPOSITORY, Cost, peer_python, run

LANGUAGE_MODELS = {"cld2": "cld2", "lid.176": DATA / "models/lid.176.ftz"}


def prepare(folder: Path, source: Path, recipe: str | None = None, profile: str = "web") -> None:
    corpusmill = (sys.executable, "-m", "corpusmill")
    run(*corpusmill, "init", folder, *(["--recipe", recipe] if recipe else []))
    run(*corpusmill, "add", "web", source, "--profile", profile, cwd=folder)
    run(*corpusmill, "add", "gsm8k", DATA / "evals/gsm8k-test.jsonl.gz", "--kind", "eval", cwd=folder)


def build(folder: Path, source: Path, recipe: str | None = None, language_model: object = "cld2") -> Cost:
    prepare(folder, source, recipe)
    params = folder / "params.yaml"
    params.write_text(params.read_text("utf-8").replace("model: cld2", f"model: {language_model}"), "utf-8")
    return run("dvc", "repro", cwd=folder)


def datatrove(folder: Path, source: Path, kind: str) -> tuple[float, int]:
    """Its CPU seconds, and the documents that it kept."""
    script = REPOSITORY / "benchmarks/datatrove_fineweb.py"
    cost = run(peer_python(), script, kind, source, folder, LANGUAGE_MODELS["lid.176"])
    return cost.cpu_seconds, sum(index.stat().st_size // 8 for index in folder.glob("tokens/*.index"))


def write_input(kind: str, folder: Path, amount: float) -> float:
    """Megabytes of text, or pages. In another process, since its memory would count to the commands started later."""
    with ProcessPoolExecutor(1) as pool:
        if kind == "text":
            return pool.submit(web_text.write_jsonl, folder / "web.jsonl", amount).result() / 1e6
        pool.submit(pages.write_crawl, folder, int(amount)).result()
        return amount


def compare(work: Path, options: Namespace) -> None:
    is_text = options.input == "text"
    unit, tiny, part = ("MB", 0.1, 5) if is_text else ("pages", 20, 600)
    amounts = {"tiny": tiny, "slice": part, "whole": options.size}
    amounts = {name: write_input(options.input, work / name, amount) for name, amount in amounts.items()}

    run(sys.executable, "-m", "corpusmill.compile")
    rates = {}
    for model in options.langid:
        build(work / f"warm-{model}", work / "tiny", options.recipe, LANGUAGE_MODELS[model])
        least = build(work / f"least-{model}", work / "tiny", options.recipe, LANGUAGE_MODELS[model])
        print(f"corpusmill with {model}: {tiny} {unit} in {least.cpu_seconds:.1f} CPU s")
        ours = build(folder := work / f"ours-{model}", work / "whole", options.recipe, LANGUAGE_MODELS[model])
        rates[model] = rate = amounts["whole"] / ours.cpu_seconds
        retention = json.loads((folder / "reports/retention.json").read_text())["total"]["retention"]
        print(
            f"corpusmill with {model}: {amounts['whole']:,.0f} {unit} in {ours.cpu_seconds:.1f} CPU s "
            f"({ours.wall_seconds:.1f} s wall), {rate:.2f} {unit}/s per core, "
            f"largest worker {ours.worker_megabytes:.0f} MB, kept {retention:.1%}"
        )

    peers = {"datatrove": partial(datatrove, kind="jsonl" if is_text else "warc")} | (
        {"dolma": dolma} if is_text and options.dolma else {}
    )
    records = (work / "slice/web.jsonl").read_bytes().count(b"\n") if is_text else part
    for name, peer in peers.items():
        (start_up, _), (seconds, kept) = (peer(work / f"{name}-{size}", work / size) for size in ("tiny", "slice"))
        peer_rate = (amounts["slice"] - amounts["tiny"]) / (seconds - start_up)
        ratios = ", ".join(f"{rate / peer_rate:.1f} with {model}" for model, rate in rates.items())
        print(f"{name}: {peer_rate:.3f} {unit}/s per core, kept {kept / records:.1%}; ratio {ratios}")

    for name, command in {
        "nothing to do": ("repro",),
        "a budget's change, to the dataset": ("exp", "run", "-S", "mix.max_epochs.web=0.99"),
        "a threshold's change, to retention": ("exp", "run", "-S", "filter.alpha_ratio=0.7", "retention"),
    }.items():
        print(f"{name}: {run('dvc', *command, cwd=folder).cpu_seconds:.1f} CPU s")
    params = folder / "params.yaml"
    params.write_text(params.read_text("utf-8").replace("alpha_ratio: 0.7\n", "alpha_ratio: 0.75\n"), "utf-8")
    print(f"the same by `dvc repro retention`: {run('dvc', 'repro', 'retention', cwd=folder).cpu_seconds:.1f} CPU s")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("input", choices=("text", "warc"))
    parser.add_argument("size", type=float, help="megabytes of text, or pages")
    parser.add_argument("--recipe", help="ours; by default, the default settings")
    parser.add_argument("--langid", nargs="+", choices=LANGUAGE_MODELS, default=["cld2"], help="a build for each")
    parser.add_argument("--dolma", action="store_true", help="on text, run dolma too")
    parser.add_argument("--work", type=Path, help="keep the inputs and builds in this new folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        compare((arguments.work or Path(temporary)).resolve(), arguments)
