"""Labels, distils and filters short real pages, then rephrases and mixes them, with the model at URL. Keeps WORK."""

import gzip
import json
import sys
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.harness import DATA, run
from corpusmill.config.load import format_params, read_params

RUBRIC = "5: It explains something well. 3: It has some facts. 0: It is advertising."


def short_pages(name: str, count: int) -> list[str]:
    with gzip.open(DATA / name, "rt", encoding="utf-8") as lines:
        return [line for line in lines if 300 < len(json.loads(line)["text"].encode()) < 600][:count]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("work", type=Path)
    parser.add_argument("--labels", type=int, default=60)
    parser.add_argument("--rephrase", type=int, default=16)
    options = parser.parse_args()
    work = options.work
    run(sys.executable, "-m", "corpusmill", "init", work)
    pages = short_pages("webtext/dclm-pool.jsonl.gz", 10 * options.labels) + short_pages("webtext/hplt-zh.jsonl.gz", 60)
    (work / "web.jsonl").write_text("".join(pages), encoding="utf-8")
    params = read_params(work / "params.yaml")
    params["llms"] = {"real": {"url": options.url, "model": "real", "concurrency": 4, "timeout": 1200}}
    params["synthesis"] = {
        # At the default temperature of 0, a tiny model gives every page one grade.
        "grades": {
            "kind": "label",
            "llm": "real",
            "count": options.labels,
            "rubric": RUBRIC,
            "temperature": 1,
            "max_tokens": 120,
            "where": {"language": "en"},
        },
        "rephrased": {
            "kind": "rephrase",
            "llm": "real",
            "count": options.rephrase,
            "max_tokens": 250,
            "max_lost_numbers": 1,  # or none of a tiny model's replies would be left to mix
        },
    }
    params["sources"] = {"web": {"path": "web.jsonl"}, "rephrased": {"path": "synthesis:rephrased", "profile": "prose"}}
    params["classifier"]["labels"] = ["synthesis:grades"]
    params["filter"] |= {"min_quality": None, "top_quality": 0.5, "by_source": {"rephrased": {"top_quality": None}}}
    params["mix"]["weights"] = {"web": 0.7, "rephrased": 0.3}
    (work / "params.yaml").write_text(format_params(params), encoding="utf-8")
    print(run("dvc", "repro", cwd=work).output)
