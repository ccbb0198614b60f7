"""What each way of choosing data does to a small model: python -m benchmarks.proxy WORK_FOLDER [SIDE...]

Every side draws on the same raw pages and web text, and trains the default proxy model with three seeds. Each benchmark
is split in two: examples to aim at come from one half, and models are scored on the other. A run takes a CPU minute,
and is kept in WORK_FOLDER under a hash of its rows.
"""

import json
import shutil
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

import corpusmill
from benchmarks.harness import DATA, REPOSITORY, peer_python, run
from corpusmill.config.proxy import Proxy
from corpusmill.config.redact import Redact
from corpusmill.config.sources import Extract, Layout
from corpusmill.contamination.items import Benchmark
from corpusmill.core import fingerprint
from corpusmill.core.executor import Executor, ObjectStore
from corpusmill.core.shards import HashedFile, Shards
from corpusmill.dataset.proxy.answers import right_answers
from corpusmill.dataset.proxy.results import ablation_metrics
from corpusmill.dataset.proxy.runs import describe_model, save_rows, train_side
from corpusmill.dataset.proxy.sampling import Draw, draw_rows
from corpusmill.dataset.proxy.tasks import Tests, choose_answers, choose_held_out
from corpusmill.dataset.proxy.vocabulary import COMMON, count_bytes, encode
from corpusmill.pipeline.manifest import Manifest
from corpusmill.sources.reading import read_file
from corpusmill.sources.record import Reading
from tests.workspace import Workspace

INPUTS = ("pages/*.warc.gz", "raw/*", "webtext/*")
BENCHMARKS = ("arc-easy", "sciq", "openbookqa", "piqa", "hellaswag", "lambada", "c3", "cmmlu")
EXAMPLES = 300  # of each benchmark, at most
PROXY = Proxy()
RECIPES = ("unfiltered", "fineweb", "default", "aimed", "aimed-half")
SPAM = {"en": 0.188, "zh": 0.012}
FAULTS = ("spam", "copies", "twice", "language", "random", "random-spam")


def hashed(path):
    return HashedFile(path.name, path.stat().st_size, fingerprint.of_file(path), path)


def halves(name):
    """The pairs to aim at, and those to score. Questions on one passage stay together."""
    [path] = (DATA / "evals").glob(f"{name}*")
    pairs = sorted(set(right_answers(Benchmark(name, (hashed(path),)), None)))
    return [[pair for pair in pairs if xxh3_64_intdigest(pair[0][:60].encode()) % 2 == half] for half in (0, 1)]


def held_out():
    recent = pl.read_ndjson(DATA / "evals/held-out-2025.jsonl.gz")
    return {
        "wikipedia": recent.filter(domain="wikipedia_english")["text"],
        "news": recent.filter(domain="bbc_news")["text"],
        "wikipedia-zh": pl.read_ndjson(DATA / "wikipedia/zhwiki-passages.jsonl.gz")["text"],
    }


class Experiment:
    def __init__(self, work):
        self.work, self.executor = work, Executor(ObjectStore(work), work)
        (work / "runs").mkdir(parents=True, exist_ok=True)
        (work / "input").mkdir(exist_ok=True)
        for path in (path for pattern in INPUTS for path in DATA.glob(pattern)):
            if not (work / "input" / path.name).exists():
                shutil.copyfile(path, work / "input" / path.name)
        self.halves = {name: halves(name) for name in BENCHMARKS}
        tasks = {name: choose_answers(scored, PROXY.held_out_bytes) for name, (_, scored) in self.halves.items()}
        for name, texts in held_out().items():
            tasks[name] = choose_held_out(name, [texts], PROXY.held_out_bytes, Redact())
        self.tests = Tests.of(self.executor, tasks, Redact())

    def stored(self, texts):
        """The texts as shards, and as a draw's documents without those that overlap a task."""
        frame = pl.DataFrame({"text": texts}).with_row_index("row")
        shards = Shards("texts", [self.executor.store.put_table(part[["text"]]) for part in frame.iter_slices(4000)])
        documents = frame.select("row", id="row", bytes=pl.col("text").str.len_bytes().cast(pl.Int64), times=1)
        return shards, self.tests.unseen(self.executor, shards, documents.filter(pl.col("bytes") > 0))

    @cached_property
    def workspace(self):
        """Default settings, with the scored halves as evaluation sets and the examples as goals."""
        root = self.work / "workspace"
        if not root.exists():
            run("corpusmill", "init", root)
            run("corpusmill", "add", "web", self.work / "input", "--profile", "web", cwd=root)
            for name, (aimed, _) in self.halves.items():
                scored = self.tests.file.read().filter(task=name).select(question="context", answer="answer")
                scored.write_ndjson(self.work / f"{name}.jsonl")
                examples = pl.DataFrame({"text": [context + answer for context, answer in aimed]})
                examples = examples[self.stored(examples["text"])[1]["row"]]
                examples.sample(min(EXAMPLES, examples.height), seed=0).write_ndjson(self.work / f"aim-{name}.jsonl")
            Workspace(root).set(
                {f"evals.{name}": {"path": str(self.work / f"{name}.jsonl")} for name in BENCHMARKS}
                | {f"aim.{name}": {"path": str(self.work / f"aim-{name}.jsonl")} for name in BENCHMARKS}
                | {"engine.workers": 1}
            )
        run("dvc", "repro", "retention", cwd=root)
        return root

    @cached_property
    def documents(self):
        return (
            corpusmill.documents(self.workspace).select("id", "text", "language", "tokens", "kept", "reason").collect()
        )

    def mixed(self, by, tokens):
        """The texts of a mixture, whose budget in GPT-2's tokens comes to a little over `tokens` of the model's."""
        sample = self.documents.filter("kept").gather_every(5)
        budget = 1.05 * tokens * sample["tokens"].sum() / sum(len(encode(text)) for text in sample["text"])
        Workspace(self.workspace).set({"mix.tokens": int(round(budget, -4)), "mix.favour.by": by})
        run("dvc", "repro", "mix", cwd=self.workspace)
        order = Manifest.read(self.workspace / "data/mix/manifest.json").tables["order"].read()
        return self.documents[order.filter(phase="train")["row"].sort()]

    @cached_property
    def default(self):
        return self.mixed("quality", PROXY.tokens)

    def fineweb(self):
        if not (kept := self.work / "datatrove/kept").exists():
            script, model = REPOSITORY / "benchmarks/datatrove_corpus.py", DATA / "models/lid.176.ftz"
            run(peer_python(), script, self.work / "input", kept.parent, model)
        return pl.concat(pl.read_ndjson(path, schema={"text": pl.String}) for path in sorted(kept.rglob("*.gz")))[
            "text"
        ]

    def unfiltered(self):
        """As the `raw` side of an ablation: all of each page's text."""
        reading = Reading(Layout(), Extract(html="everything"), scratch=self.work)
        files = map(hashed, sorted((self.work / "input").iterdir()))
        return [one.text.encode(errors="replace").decode() for file in files for one in read_file(file, None, reading)]

    def parts(self, side):
        """Texts, each with its share of the tokens."""
        match side:
            case "unfiltered":
                return [(self.unfiltered(), 1)]
            case "fineweb":
                return [(self.fineweb(), 1)]
            case "aimed" | "aimed-half":
                return [(self.mixed("likeness", training(side).tokens)["text"], 1)]
        good = (self.documents.filter("kept") if side.startswith("random") else self.default)["text"]
        match side:
            case "default" | "random":
                return [(good, 1)]
            case "spam" | "random-spam":  # as the filter judged it, and in the languages' usual shares
                spam = self.documents.filter(reason="max_spam")
                return [(good, 0.8), *((spam.filter(language=name)["text"], share) for name, share in SPAM.items())]
            case "copies":  # of one document in a hundred
                return [(good, 0.5), (good.gather_every(100), 0.5)]
            case "twice":  # half of the documents, each with one copy
                return [(good.gather_every(2), 1)]
            case "language":
                other = self.documents.filter("kept", ~pl.col("language").is_in(["en", "zh"]))
                return [(good, 0.8), (other["text"], 0.2)]
        sys.exit(f"The sides are: {', '.join(RECIPES + FAULTS)}.")

    def measure(self, side):
        settings, scores = training(side), []
        parts = [(*self.stored(texts), share) for texts, share in self.parts(side)]
        for seed in range(PROXY.seeds):
            drawn = [
                draw_rows(texts, [draw], settings.length, seed, self.executor.engine.run)[0]
                for texts, documents, share in parts
                for draw in [Draw(documents, round(share * settings.steps * settings.rows))]
            ]
            rows = np.random.default_rng(seed).permutation(np.concatenate(drawn))
            scores.append(self.train(seed, rows, settings))
        found = ablation_metrics(pl.concat(scores))["cleaned"]
        found["passes"] = [count_bytes(one) / part[1]["bytes"].sum() for one, part in zip(drawn, parts, strict=True)]
        found["chinese"] = (rows >= COMMON).mean()
        found["seeds"] = pl.concat(scores).drop("side").rows()
        (self.work / f"{side}.json").write_text(json.dumps(found))

    def train(self, seed, rows, settings):
        file = save_rows(self.work, rows)
        result = self.work / "runs" / f"{fingerprint.of_value([seed, file, settings, self.tests.file])}.parquet"
        if not result.exists():
            _, scores = train_side(seed, "cleaned", file, tasks=self.tests.file, settings=settings, device="cpu")
            scores.write_parquet(result)
        file.path.unlink()
        return pl.read_parquet(result)


def training(side):
    return PROXY.training.model_copy(update={"tokens": PROXY.tokens // (2 if side == "aimed-half" else 1)})


def print_table(work, sides):
    """Bits per byte, with the standard deviation over the seeds."""
    found = {side: json.loads(path.read_text()) for side in sides if (path := work / f"{side}.json").exists()}
    aimed, texts = list(BENCHMARKS), list(held_out())
    groups = {task: [task] for task in aimed + texts} | {"mean of the benchmarks": aimed, "mean of all": aimed + texts}
    print("", "| Task | " + " | ".join(found) + " |", "|---" * (len(found) + 1) + "|", sep="\n")
    for name, tasks in groups.items():
        cells = []
        for one in found.values():
            scores = pl.DataFrame(one["seeds"], ["seed", "task", "bits"], orient="row")
            means = scores.filter(pl.col("task").is_in(tasks)).group_by("seed").agg(pl.mean("bits"))["bits"]
            cells.append(f"{means.mean():.3f} ± {means.std():.3f}")
        print(f"| {name} | " + " | ".join(cells) + " |")
    print("| Chinese tokens | " + " | ".join(f"{one['chinese']:.1%}" for one in found.values()) + " |")
    print("| Passes | " + " | ".join(", ".join(f"{n:.2f}" for n in one["passes"]) for one in found.values()) + " |")


if __name__ == "__main__":
    experiment = Experiment(Path(sys.argv[1]).resolve())
    for side in sys.argv[2:] or RECIPES + FAULTS:
        experiment.measure(side)
    print(describe_model(PROXY, "cpu"))
    print_table(experiment.work, RECIPES)
    print_table(experiment.work, ("default", *FAULTS))
