"""`python -m benchmarks.dedup [accuracy] [templates] [speed] [scale] [--millions 2 20]`"""

import argparse
import gzip
import json
import random
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from corpusmill.core.engine import LocalEngine, use_one_thread_per_process

if __name__ == "__main__":
    use_one_thread_per_process()

import numpy as np
import polars as pl

from benchmarks.harness import DATA, cpu_seconds, peer_python, run
from corpusmill.config.dedup import Dedup, MinHash
from corpusmill.config.sources import Source
from corpusmill.core.shards import BLOCK_ROWS, Shards
from corpusmill.core.tables.contamination import CUTS
from corpusmill.core.tables.verdicts import VERDICTS
from corpusmill.dedup.arrays import to_binary
from corpusmill.dedup.candidates import Corpus, Shingling
from corpusmill.dedup.duplicates import find_duplicates
from corpusmill.dedup.minhash import sign, signatures
from corpusmill.dedup.ranking import Ranking
from corpusmill.dedup.urls import hash_urls
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.stage import Stage
from corpusmill.pipeline.store import Store

ENGLISH, CHINESE = "webtext/dclm-pool.jsonl.gz", "wikipedia/zhwiki-passages.jsonl.gz"
LEVELS = (0.9, 0.85, 0.8, 0.7, 0.6, 0.5)
WORD = re.compile(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+")

# rensa leaves shingling to its caller. This is the quickest way that Python has, and folds no punctuation.
RENSA = """
import json, sys, time, rensa
texts, times = json.load(open(sys.argv[1])), []
def shingles(text):
    words = text.lower().split()
    return list(map(" ".join, zip(words, words[1:], words[2:], words[3:], words[4:])))
for _ in range(3):
    started = time.process_time()
    for first in range(0, len(texts), 32):
        rensa.RMinHash.digest_matrix_from_token_sets([shingles(text) for text in texts[first : first + 32]], 128, 1)
    times.append(time.process_time() - started)
print(min(times))
"""


def read_texts(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line)["text"] for line in file]


def deduplicate(documents, sources=None, minhash=None, shard_rows=5000, **settings):
    """The steps of `sign` and `dedup` in this process. `documents` is texts, or a frame with `text` and more."""
    frame = documents if isinstance(documents, pl.DataFrame) else pl.DataFrame({"text": documents})
    defaults = {
        "id": pl.int_range(pl.len()).cast(pl.String).str.zfill(8),
        "source": pl.lit("web"),
        "url": pl.lit(None, pl.String),
        "date": pl.lit(None, pl.Datetime("ms")),
        "snapshot": False,
        "stage": pl.lit(None, pl.String),
        "to_cut": False,
        "bytes": pl.col("text").str.len_bytes().cast(pl.Int64),
    }
    frame = frame.with_columns(**{name: value for name, value in defaults.items() if name not in frame})
    settings, minhash = Dedup(**settings), minhash or MinHash()
    ranking = Ranking.of(sources or {name: Source(path="") for name in frame["source"].unique()})
    contents, signed = sign(frame, minhash)
    with bare_stage() as stage:
        whole, hashes, signed, cuts = (
            Shards("", [stage.store.put_table(part) for part in list(table.iter_slices(shard_rows)) or [table]])
            for table in (
                frame,
                hash_urls(frame).hstack(contents),
                signed,
                frame.with_row_index("row").filter("to_cut"),
            )
        )
        shingling = Shingling(whole, whole) if settings.check == "exact" else None
        corpus = Corpus(whole, hashes, signed, minhash, shingling)
        return find_duplicates(stage, corpus, whole, ranking, settings, cuts).read().sort("row")


@contextmanager
def bare_stage():
    """Enough of a stage to map and shuffle, with one worker and an empty store."""
    with tempfile.TemporaryDirectory() as folder:
        root, plan = Path(folder), SimpleNamespace(node=SimpleNamespace(name="bare"), task_code="", own_code=())
        yield Stage(Workspace(root, root), plan, None, LocalEngine(1), Store(root / "store"))


def jaccard(one, other):
    """Of word 5-grams, with none of the library's code."""
    sets = [
        set(zip(*(words[skip:] for skip in range(5)), strict=False))
        for words in (WORD.findall(text.lower()) for text in (one, other))
    ]
    return len(sets[0] & sets[1]) / len(sets[0] | sets[1])


def plant_pairs(texts, similarity, count, seed=0):
    """Texts, each followed by a copy with words replaced and added, within 0.005 of `similarity`."""
    rng, pairs = random.Random(seed), []
    for text in texts:
        words = list(WORD.finditer(text))
        if not 100 <= len(words) <= 1500:
            continue
        foreign = WORD.findall(" ".join(rng.sample(texts, 10)))
        shingles = len(words) - 4
        replaced = rng.randint(0, int(shingles * (1 - similarity) / (1 + similarity) / 5))
        copy = text
        for place in sorted(rng.sample(range(4, shingles, 5), replaced), reverse=True):
            copy = copy[: words[place].start()] + rng.choice(foreign) + copy[words[place].end() :]
        added = round((shingles - 5 * replaced) / similarity - shingles - 5 * replaced)
        copy += " " + " ".join(rng.choices(foreign, k=max(added, 0)))
        if abs(jaccard(text, copy) - similarity) <= 0.005:
            pairs += [text, copy]
        if len(pairs) == 2 * count:
            break
    return pairs


def share_removed(pairs, check):
    found = deduplicate(pairs, check=check)
    return found.filter(pl.col("row") // 2 == pl.col("kept_row") // 2).height / (len(pairs) // 2)


def accuracy(_):
    for language, path in (("English", ENGLISH), ("Chinese", CHINESE)):
        texts = read_texts(DATA / path)
        for level in LEVELS:
            pairs = plant_pairs(texts, level, 2000)
            shares = ", ".join(f"{check} {share_removed(pairs, check):.2%}" for check in ("signature", "exact"))
            print(f"{language}, {len(pairs) // 2} pairs at {level}: {shares}")
    labelled = pl.read_ndjson(DATA / "labelled/near-duplicates.jsonl.gz", infer_schema_length=None)
    truth = {frozenset(pair) for pair in labelled.select("id", "duplicate_of").drop_nulls().rows()}
    found = {frozenset(labelled["id"][list(pair)]) for pair in deduplicate(labelled["text"])["row", "kept_row"].rows()}
    print(f"labelled pairs: {len(found & truth)} of {len(truth)} found, and {len(found - truth)} others")


def on_one_template(similarity, shingles, count=5000):
    """Texts that share so many shingles, each with enough words of its own to put every pair at `similarity`."""
    own = round(shingles * (1 - similarity) / similarity / 2)
    template = " ".join(f"t{number}" for number in range(shingles + 4))
    return [f"{template} " + " ".join(f"w{text}x{number}" for number in range(own)) for text in range(count)]


def templates(_):
    """The worst case for a check by signature: every document is a near miss for thousands of others."""
    for shingles in (25, 120, 400, 4000):
        for level in (0.7, 0.76):
            family = on_one_template(level, shingles)
            share = deduplicate(family).height / len(family)
            print(f"5000 texts on a template of {shingles} words, at {jaccard(*family[:2]):.3f}: {share:.2%} removed")


def speed(_):
    texts = read_texts(DATA / ENGLISH)
    frame = pl.DataFrame({"text": texts})
    megabytes = frame["text"].str.len_bytes().sum() / 1e6
    ours = cpu_seconds(lambda: signatures(frame["text"], MinHash()))
    with_hashes = cpu_seconds(lambda: sign(frame, MinHash()))
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(texts, file)
        file.flush()
        theirs = float(run(peer_python(), "-c", RENSA, file.name).output)
    print(f"signatures {megabytes / ours:.0f} MB/s, rensa {megabytes / theirs:.0f} MB/s: {theirs / ours:.1f} times")
    print(f"signatures and content hashes {megabytes / with_hashes:.0f} MB/s")


def scale(arguments):
    """The real `dedup` stage with one worker, from stored signatures to published verdicts."""
    for millions in arguments.millions:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "one.jsonl").write_text('{"text": "A stand-in for the signatures that are made up."}\n')
            for command in (["init", "."], ["add", "web", "one.jsonl"]):
                run(sys.executable, "-m", "corpusmill", *command, cwd=root)
            params = root / "params.yaml"
            params.write_text(params.read_text().replace("workers: null", "workers: 1"))
            run(sys.executable, "-m", "corpusmill.run", "preflight", cwd=root)
            run(
                sys.executable,
                "-c",
                f"from benchmarks.dedup import *; make_up_inputs({round(millions * 1e6)}, {arguments.one_cluster})",
                cwd=root,
            )
            cost = run(sys.executable, "-m", "corpusmill.run", "dedup", cwd=root)
            [lost] = Manifest.read(Workspace(root, root).manifest("dedup")).metadata["overlap"]
            print(
                f"{millions} million: {cost.cpu_seconds:.1f} CPU s, {cost.peak_megabytes:.0f} MB; "
                f"removed {(lost['exact'] + lost['near']) / millions / 1e6:.2%}"
            )


def make_up_inputs(count, one_cluster, shard_rows=5000):
    """Two in five are copies of an original anywhere in the corpus: a quarter of them exact, the others at 0.95."""
    workspace, rng = Workspace.find(), np.random.default_rng(0)
    store, tables = Store(workspace.store), {"catalog": [], "hashes": [], "signatures": [], "verdicts": []}
    for first in range(0, count, BLOCK_ROWS):
        rows = np.arange(first, min(first + BLOCK_ROWS, count), dtype=np.uint64)
        is_copy = rows % 5 >= 3
        originals = rng.integers(0, [[count // 5], [3]], (2, len(rows)), np.uint64)
        origins = np.where(is_copy, originals[0] * 5 + originals[1], rows)
        if one_cluster:
            is_copy, origins = rows > 0, np.zeros_like(rows)
        is_near = is_copy & (rng.random(len(rows)) < 0.75)
        for part in np.array_split(np.arange(len(rows)), max(len(rows) // shard_rows, 1)):
            values = _scatter(origins[part], 64).view(np.uint32)
            changed = is_near[part, None] & (rng.random(values.shape, np.float32) < 0.05)
            values[changed] = rng.integers(0, 1 << 32, changed.sum(), np.uint32)
            bins = np.arange(0, 1 << 16, 1 << 7, np.uint16) | np.tile(values, 4).astype(np.uint16) & 31
            signed = pl.DataFrame({"signature": to_binary(values), "bins": to_binary(bins), "few_shingles": b""})
            tables["signatures"].append(store.put_table(signed))
        hashes = _scatter(np.where(is_near, rows, origins), 2)
        ids = to_binary(_scatter(rows, 2).view(np.uint8)[:, :10]).bin.encode("hex")
        dates = pl.Series(rng.integers(0, 10**12, len(rows))).cast(pl.Datetime("ms"))
        frames = {
            "catalog": pl.DataFrame({"id": ids, "source": "web", "date": dates, "snapshot": True}),
            "hashes": pl.DataFrame({"url_hash": _scatter(rows, 1)[:, 0], "content_hash": to_binary(hashes)}),
            "verdicts": VERDICTS.empty().clear(len(rows)),
        }
        for name, frame in frames.items():
            tables[name].append(store.put_table(frame))
    tables["cuts"] = [store.put_table(CUTS.empty())]
    for stage, names in {
        "clean": ["catalog"],
        "sign": ["hashes", "signatures"],
        "decontaminate": ["verdicts", "cuts"],
    }.items():
        manifest = Manifest({name: Shards(name, tables[name]) for name in names}, {}, {})
        manifest.write(workspace.manifest(stage))
        for name, shard in manifest.contents().items():
            (workspace.output(stage) / name).hardlink_to(shard.path)


def _scatter(seeds, width):
    """Random bits that depend on the seed alone (SplitMix64)."""
    bits = (seeds[:, None] * 64 + np.arange(1, width + 1, dtype=np.uint64)) * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return bits ^ bits >> 31


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, templates, speed, scale)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--millions", nargs="+", type=float, default=[2])
    parser.add_argument("--one-cluster", action="store_true", help="for `scale`: all are copies of one document")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
