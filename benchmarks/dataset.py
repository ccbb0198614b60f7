"""`shares`: how closely a mixture of 200 MB meets its plan, and what best fit wastes on it.

`rates DIR`: the speed of tokenising, mixing and packing in a workspace that `benchmarks.end_to_end --work` left.

`changes DIR`: the cost of another budget or weight in such a workspace, and how closely the shares hold.

`tokenizer`: the cost of training one, and its bytes per token on other text, beside GPT-2's.
"""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import orjson

from benchmarks import web_text
from benchmarks.harness import DATA, cpu_seconds, run
from corpusmill.core.engine import use_one_thread_per_process


def write_sources(folder: Path) -> dict[str, Path]:
    """Three domains of pages, and one of books of about 300 kB, whose size makes a share hard to meet."""
    sizes = {"web": 140, "code": 22, "maths": 16}
    for seed, (name, megabytes) in enumerate(sizes.items()):
        web_text.write_jsonl(folder / f"{name}.jsonl", megabytes, seed)
    pages = web_text.documents(9)
    books = ({"text": "\n\n".join(islice(pages, 30 + 2 * number))} for number in range(70))
    (folder / "books.jsonl").write_bytes(b"\n".join(map(orjson.dumps, books)))
    return {name: folder / f"{name}.jsonl" for name in (*sizes, "books")}


def shares(work: Path) -> None:
    corpusmill, root = (sys.executable, "-m", "corpusmill"), work / "build"
    run(*corpusmill, "init", root)
    for name, path in write_sources(work).items():
        run(*corpusmill, "add", name, path, "--profile", "web" if name == "web" else "prose", cwd=root)
    run("dvc", "exp", "run", "-S", "mix=anneal", "-S", "pack=best_fit", "pack", cwd=root)

    import corpusmill as library
    from corpusmill.pipeline.manifest import Manifest

    places = Manifest.read(root / "data/pack/manifest.json").tables["places"].read()
    documents = library.documents(root).select("source", "tokens").collect()[places["row"]]
    places = places.with_columns(documents["source"], whole=documents["tokens"])
    asked = {"train": (75, 10, 8, 7), "anneal": (40, 25, 15, 20)}
    for phase, percents in asked.items():
        part, size = places.filter(phase=phase), np.memmap(root / f"data/dataset/{phase}.bin", "<u2", "r").size
        total = part["tokens"].sum()
        real = [100 * part.filter(source=name)["tokens"].sum() / total for name in ("web", "code", "books", "maths")]
        cut = ((part["whole"] <= 2048) & (part["tokens"] != part["whole"])).sum()
        print(
            f"{phase}: {total:,} tokens, largest miss {np.abs(np.subtract(real, percents)).max():.4f} points, "
            f"padding {1 - total / size:.4%}, {cut} documents cut that fit"
        )


def load_tokenizer(root: Path, name: str):
    from corpusmill.config.references import file_references
    from corpusmill.config.tokenizer import Tokenizer
    from corpusmill.pipeline.paths import Workspace
    from corpusmill.pipeline.pinning import pin
    from corpusmill.prepare.tokens.codecs import TokenizerChoice

    [reference] = file_references(Tokenizer(name=name), "tokenizer")
    return TokenizerChoice.of(Tokenizer(name=name), pin(Workspace(root, root), *reference).files)


def rates(root: Path) -> None:
    import polars as pl  # only now that it is held to one thread

    from corpusmill.pipeline.manifest import Manifest
    from corpusmill.prepare.tokens.documents import tokenize

    choice = load_tokenizer(root, "gpt2")
    chinese = pl.read_ndjson(DATA / "wikipedia/zhwiki-passages.jsonl.gz")
    first, english = (
        shard.read() for shard in Manifest.read(root / "data/clean/manifest.json").tables["texts"].parts[:2]
    )
    tokenize(first, choice)  # loads it; each timed text is then new to the tokenizer's cache
    for name, texts in {"English": english, "Chinese": chinese}.items():
        seconds = cpu_seconds(lambda texts=texts: tokenize(texts, choice), repeats=1)
        print(f"tokenising {name}: {texts['text'].str.len_bytes().sum() / 1e6 / seconds:.0f} MB/s")

    run("dvc", "repro", cwd=root)
    seconds = sum(run(sys.executable, "-m", "corpusmill.run", stage, cwd=root).cpu_seconds for stage in ("mix", "pack"))
    phases = json.loads((root / "data/dataset/manifest.json").read_text())["phases"]
    tokens = sum(phase["tokens"] for phase in phases.values())
    print(f"mix and pack: {tokens:,} tokens in {seconds:.1f} CPU s, {tokens / seconds / 1e6:.0f} million a second")


def changes(root: Path) -> None:
    run("dvc", "repro", cwd=root)
    for change in ("mix.tokens=140000000", "mix.tokens=15000000", "+mix.weights_by={topic:{Health:0.2,Games:0.01}}"):
        cost = run("dvc", "exp", "run", "-S", change, cwd=root)
        train = json.loads((root / "reports/mixture.json").read_text())["train"]
        parts = [part for column in (train["domains"], *train.get("columns", {}).values()) for part in column.values()]
        miss = 100 * max(abs(part["tokens"] - part["planned_tokens"]) for part in parts) / train["tokens"]
        print(f"{change}: {cost.cpu_seconds:.1f} CPU s, {cost.peak_megabytes:.0f} MB, largest miss {miss:.4f} points")


def tokenizer(work: Path) -> None:
    import polars as pl

    from corpusmill.prepare.tokens.documents import tokenize
    from corpusmill.prepare.tokens.training import train_tokenizer

    def read(name: str) -> pl.DataFrame:
        return pl.read_ndjson(DATA / f"{name}.jsonl.gz").select("text")

    sample = pl.concat([read("webtext/dclm-pool-more"), read("webtext/hplt-zh"), read("labelled/register-zh")])["text"]
    seconds = cpu_seconds(lambda: (work / "ours.json").write_text(json.dumps(train_tokenizer(sample, 32_768))), 1)
    print(f"32,768 tokens from {sample.str.len_bytes().sum() / 1e6:.0f} MB in {seconds:.1f} CPU s")
    for name in ("webtext/c4", "webtext/ccnet-zh"):
        texts = read(name)
        for label in ("gpt2", "ours.json"):
            tokens = tokenize(texts, load_tokenizer(work, label))[1]["tokens"].sum()
            print(f"{name}, {label}: {texts['text'].str.len_bytes().sum() / tokens:.2f} bytes a token")


if __name__ == "__main__":
    use_one_thread_per_process()
    command = {"shares": shares, "rates": rates, "changes": changes, "tokenizer": tokenizer}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as temporary:
        command(Path(sys.argv[2] if sys.argv[2:] else temporary).resolve())
