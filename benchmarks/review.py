"""What reviewing a change costs, and whether its counts are right.

`sweep` builds the test data, queues three values of filter.alpha_ratio, and holds the diff of two of them against a
count made in plain Python from the texts. `time` times the commands and output formats in a workspace, which it
changes. That must be built and committed: run `dvc repro` and commit in the `ours-cld2` folder that
`benchmarks.end_to_end text 1000 --work DIR` leaves.
"""

import json
import re
import sys
import tempfile
import unicodedata
from argparse import ArgumentParser
from pathlib import Path

import corpusmill
from benchmarks.harness import DATA, run
from corpusmill.plugins import BUILT_IN

CORPUSMILL = (sys.executable, "-m", "corpusmill")
SOURCES = {
    "web": "webtext/dclm-pool.jsonl.gz",
    "crawl": "pages/magic-html-*.warc.gz",
    "zhwiki": "wikipedia/zhwiki-passages.jsonl.gz",
    "news": "labelled/near-duplicates.jsonl.gz",
}


def commit(folder: Path) -> None:
    run("git", "add", "--all", cwd=folder)
    run("git", "-c", "user.name=benchmark", "-c", "user.email=", "commit", "--allow-empty", "-m", "Build", cwd=folder)


def diff(folder: Path, *builds: str) -> dict:
    return json.loads(run(*CORPUSMILL, "diff", *builds, "--json", cwd=folder).output)["documents"]


def sweep(folder: Path) -> None:
    run(*CORPUSMILL, "init", folder)
    for name, path in SOURCES.items():
        run(*CORPUSMILL, "add", name, DATA / path, cwd=folder)
    params = folder / "params.yaml"  # so that the count below need not find tables and code
    params.write_text(params.read_text().replace("prose_only: true", "prose_only: false"))
    run("dvc", "repro", "retention", cwd=folder)
    commit(folder)
    run("dvc", "exp", "run", "--queue", "-S", "filter.alpha_ratio=0.65,0.7,0.75", "retention", cwd=folder)
    run("dvc", "exp", "run", "--run-all", cwd=folder)
    print(run(*CORPUSMILL, "sweep", cwd=folder).output)

    rows = json.loads(run(*CORPUSMILL, "sweep", "--json", cwd=folder).output.rpartition("}")[0] + "}")["experiments"]
    low, high = (next(row for row in rows if row["values"]["filter.alpha_ratio"] == value) for value in (0.65, 0.75))
    print(run(*CORPUSMILL, "diff", low["name"], high["name"], "--examples", "0", cwd=folder).output)
    texts = corpusmill.documents(folder).filter("kept").select("text").collect()["text"]
    between = sum(0.65 <= letter_share(text) < 0.75 for text in texts)
    print(f"removed by diff: {diff(folder, low['name'], high['name'])['removed']:,}; counted in Python: {between:,}")


def letter_share(text: str) -> float:
    """As the parameter reference defines it: a run of white space is one character, and a Korean syllable is two."""
    text = re.sub("[가-힣]", "xx", " ".join(text.split()))
    return sum(unicodedata.category(character)[0] in "LM" for character in text) / len(text)


def time_commands(folder: Path) -> None:
    record = corpusmill.documents(folder).select("id", "url").drop_nulls().tail(1).collect().row(0)
    commands = {
        "preview of three values": (*CORPUSMILL, "preview", "filter.alpha_ratio=0.5,0.6,0.7"),
        "explain an id": (*CORPUSMILL, "explain", record[0]),
        "explain a URL": (*CORPUSMILL, "explain", record[1]),
        "explain a token": (*CORPUSMILL, "explain", "train.bin:1000000"),
        "a threshold change": ("dvc", "exp", "run", "-S", "filter.alpha_ratio=0.73", "retention"),
        "diff": (*CORPUSMILL, "diff"),
        "sweep": (*CORPUSMILL, "sweep"),
        **{name: ("dvc", "exp", "run", "-S", f"pack.format={name}") for name in BUILT_IN["formats"]},
        "estimate": (*CORPUSMILL, "estimate"),
        "verify": (*CORPUSMILL, "verify"),
        "gc": (*CORPUSMILL, "gc"),
        "takedown": (*CORPUSMILL, "takedown", record[0]),
    }
    for name, command in commands.items():
        cost = run(*command, cwd=folder)
        stages = " ".join(re.findall(r"Running stage '(.+)'", cost.output))
        print(f"{name}: {cost.cpu_seconds:.1f} CPU s, {cost.wall_seconds:.1f} s, {cost.peak_megabytes:.0f} MB {stages}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("sweep", "time"))
    parser.add_argument(
        "folder", nargs="?", type=Path, help="for `sweep`, a new folder to keep; for `time`, the workspace"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (sweep if options.what == "sweep" else time_commands)((options.folder or Path(temporary)).resolve())
