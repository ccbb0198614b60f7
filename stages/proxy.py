"""One run of `proxies`: samples of the text -> small models -> an ablation's scores, or weights as a preset.
Or the dataset -> the user's own trainer -> its metrics.

Only numbers are published: the raw side's text is not redacted.
"""

from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from corpusmill.config.proxy import Proxy
from corpusmill.config.sources import Extract, Layout, domains_of
from corpusmill.contamination.items import benchmarks_of
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes, write_json
from corpusmill.core.final_text import FinalTexts
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.tables.cleaned import TEXTS
from corpusmill.core.tables.records import CATALOG, RECORDS, TAKEN_DOWN
from corpusmill.core.tables.rewrites import REWRITTEN
from corpusmill.core.tables.scores import SCORES
from corpusmill.core.tables.tokens import CURVES, ORDER, TASK_SCORES, TRAINER_METRICS
from corpusmill.core.tables.verdicts import KEPT, LEDGER
from corpusmill.dataset.proxy import results
from corpusmill.dataset.proxy.answers import NoAnswersError, right_answers
from corpusmill.dataset.proxy.command import run_trainer
from corpusmill.dataset.proxy.mixture_fit import Fit, draw_mixtures
from corpusmill.dataset.proxy.sampling import Draw, draw_rows, in_proportion
from corpusmill.dataset.proxy.search import Space, describe_search
from corpusmill.dataset.proxy.tasks import Tests, choose_answers, choose_held_out
from corpusmill.dataset.proxy.vocabulary import count_bytes
from corpusmill.pipeline.manifest import read_manifest
from corpusmill.pipeline.pinning import pin_source
from corpusmill.pipeline.stage import Stage
from corpusmill.review.committed import Ablation
from corpusmill.review.display import show
from corpusmill.review.proxies import proxy_table, search_tables
from corpusmill.sources.faults import describe_faults
from corpusmill.sources.kinds import kind_of
from corpusmill.sources.reading import read_source
from corpusmill.sources.record import Reading


def run(stage: Stage) -> None:
    [(name, proxy)] = stage.config.proxies.items()
    method = {"ablation": ablation, "doremi": doremi, "search": search, "command": own_trainer}[proxy.method]
    with stage.scratch() as scratch:
        curves, metrics = method(stage, f"proxies.{name}", proxy, scratch)
    preset = metrics.pop("preset", None)
    metrics |= {"method": proxy.method, "seeds": proxy.seeds}
    write_json(stage.workspace.reports / "proxy" / f"{name}.json", metrics)
    write_bytes(stage.workspace.reports / "proxy" / f"{name}.csv", results.plot_csv(curves.read()).encode())
    stage.publish(curves, files=[stage.store.put_file("mix.yaml", preset.encode())] if preset else [], metadata=metrics)
    if proxy.method == "doremi":
        print(results.describe_weights(metrics["domains"]))
    elif proxy.method == "search":
        show(*search_tables(name, metrics))
    else:
        show(proxy_table(name, cast(Ablation, metrics)))


def read_tests(stage: Stage, key: str, proxy: Proxy, scratch: Path) -> Tests:
    """The held-out texts, and the right answers of the evaluation sets."""
    tasks = {}
    for name, path in proxy.held_out_texts.items():
        own_key = f"{key}.held_out" + f".{name}" * isinstance(proxy.held_out, dict)
        try:
            reading = Reading(Layout(), Extract(), scratch=scratch, takedowns=stage.takedowns)
            records = read_source(stage, own_key, stage.files(path), reading)
            for line in describe_faults(own_key, records.scan()):
                print(line)
        except BuildError as error:
            advice = "It has no settings of a source: save it in UTF-8, as plain text or with a field named `text`."
            raise BuildError(f"{own_key} cannot be read. {advice}\n{error}") from None
        parts = (shard.read()["text"] for shard in records.only("text"))
        tasks[name] = choose_held_out(own_key, parts, proxy.held_out_bytes, stage.config.redact)
    for benchmark in benchmarks_of(proxy.scored(stage.config.evals), stage.files):
        try:
            pairs = right_answers(benchmark, proxy.answers.get(benchmark.name))
            tasks[benchmark.name] = choose_answers(pairs, proxy.held_out_bytes)
        except BuildError as error:
            if not isinstance(error, NoAnswersError) or proxy.evals or benchmark.name in proxy.answers:
                raise BuildError(f"{key}: {error}") from None
            print(f"{key}: {error}")
    if not tasks:
        raise BuildError(f"{key} has nothing to score. Give it `held_out`, or an evaluation set with answers.")
    return Tests.of(stage, tasks, stage.config.redact)


def own_trainer(stage: Stage, key: str, proxy: Proxy, scratch: Path) -> tuple[Shards, dict[str, Any]]:
    """Each seed's result is stored, under the dataset's checksums and all that the command reads."""
    command, places = str(proxy.command), {"dataset": stage.workspace.dataset}
    setup: list[object] = [command, [stage.files(path) for path in (command, *proxy.files)]]
    if "{tasks}" in command:
        setup.append(tasks := read_tests(stage, key, proxy, scratch).file)
        places["tasks"] = scratch / "tasks.jsonl"
        tasks.read().write_ndjson(places["tasks"])

    def train(seed: int, inputs: object) -> list[Shards]:
        own = {"seed": seed, "metrics": scratch / f"metrics-{seed}.json"}
        found = run_trainer(f"{key}.command", command, stage.workspace.root, places | own)
        rows = [(seed, name, seed + 1, value) for name, value in sorted(found.items())]
        return [stage.write(TRAINER_METRICS, pl.DataFrame(rows, TRAINER_METRICS.schema, orient="row"))]

    inputs = [setup, stage.plan.pinned[command].programs, read_manifest(stage.workspace.dataset_manifest)["files"]]
    runs = [stage.once(train, [TRAINER_METRICS], seed=seed, inputs=inputs)[0] for seed in range(proxy.seeds)]
    values = Shards(TRAINER_METRICS.name, [shard for one in runs for shard in one])
    metrics = {}
    for (name,), part in values.read().group_by("series", maintain_order=True):
        if part.height < proxy.seeds:
            raise BuildError(f"{key}.command gave '{name}' for only {part.height} of {proxy.seeds} seeds.")
        metrics[name] = results.comparable(part["value"].to_list())
    return values, {"metrics": metrics, "setup": fingerprint.of_value(setup)}


def ablation(stage: Stage, key: str, proxy: Proxy, scratch: Path) -> tuple[Shards, dict[str, Any]]:
    """Train models on the cleaned and on the raw text, and score them on tasks that neither has seen."""
    from corpusmill.dataset.proxy.runs import choose_device, describe_model, save_rows, train_all, train_side

    tests, device = read_tests(stage, key, proxy, scratch), choose_device(proxy.gpu)
    texts, documents = cleaned_text(stage)
    uses = stage.input("mix", ORDER).read().filter(pl.col("phase") != "val").group_by("phase", "row").len("times")
    sides = {"cleaned": (texts, uses.with_columns(documents[uses["row"]].select("row", "id", "bytes")))}
    if proxy.raw:
        sides["raw"] = raw_text(stage, scratch)

    runs, usage = [], {}
    for side, (texts, documents) in sides.items():
        unseen = tests.unseen(stage, texts, documents)
        if unseen.is_empty():
            raise BuildError(f"{key}: its tasks overlap all of the {side} text. Score other text, or less of it.")
        draws, used = in_proportion(unseen, proxy.steps * proxy.rows), 0
        for seed in range(proxy.seeds):
            rows = np.concatenate(draw_rows(texts, draws, proxy.length, seed, stage.engine.run))
            runs.append((seed, side, save_rows(scratch, rows)))
            used += count_bytes(rows)
        usage[side] = {
            "epochs": round(used / proxy.seeds / sum(draw.supply for draw in draws), 4),
            "overlapping_documents": documents["row"].n_unique() - unseen["row"].n_unique(),
        }
    curves, scores = train_all(stage, train_side, runs, [CURVES, TASK_SCORES], proxy, device, tasks=tests.file)
    metrics = {side: found | usage.get(side, {}) for side, found in results.ablation_metrics(scores.read()).items()}
    setup = fingerprint.of_value([tests.file, proxy.training])  # scores are comparable where this is the same
    scored = tests.file.read()["answer"].str.len_bytes().sum()
    return curves, {**metrics, "setup": setup, "held_out_bytes": scored, **describe_model(proxy, device)}


def doremi(stage: Stage, key: str, proxy: Proxy, scratch: Path) -> tuple[Shards, dict[str, Any]]:
    """Domain weights by DoReMi (Xie et al., 2023).

    Of the mixture's weights it reads only the zeros, so adopting the result trains nothing again.
    """
    from corpusmill.dataset.proxy.runs import choose_device, describe_model, learn_weights, save_rows, train_all

    texts, documents = cleaned_text(stage)
    unwanted = [name for name, weight in stage.config.mix.weights.items() if weight == 0]
    documents = trainable(stage, documents).filter(~pl.col("domain").is_in(unwanted))
    sizes = documents.group_by("domain").agg(pl.sum("bytes", "tokens")).sort("domain")
    if sizes.height < 2:
        raise BuildError(f"{key}: DoReMi weighs two or more domains, and only '{sizes['domain'][0]}' has documents.")

    count, domains = proxy.steps * proxy.rows, sizes["domain"].to_list()
    draws = [Draw(documents, count), *(Draw(documents.filter(domain=d), count // len(domains) + 1) for d in domains)]
    runs, device = [], choose_device(proxy.gpu)
    for seed in range(proxy.seeds):
        natural, *by_domain = draw_rows(texts, draws, proxy.length, seed, stage.engine.run)
        in_turns = np.stack(by_domain, axis=1).reshape(-1, proxy.length + 1)
        runs.append((seed, save_rows(scratch, natural), save_rows(scratch, in_turns)))
    update = {"domains": domains, "step_size": proxy.step_size, "smoothing": proxy.smoothing}
    tokens_per_byte = pl.Series(rows.size / count_bytes(rows) for rows in by_domain)
    update["token_ratios"] = (tokens_per_byte * sizes["bytes"] / sizes["tokens"]).to_list()
    [curves] = train_all(stage, learn_weights, runs, [CURVES], proxy, device, **update)
    weights = results.doremi_metrics(curves.read(), dict(zip(domains, sizes["tokens"], strict=True)))
    preset = results.mix_preset(stage.config.mix, {"domains": weights})
    return curves, {"domains": weights, "preset": preset, **describe_model(proxy, device)}


def search(stage: Stage, key: str, proxy: Proxy, scratch: Path) -> tuple[Shards, dict[str, Any]]:
    """Train a model on each of many mixtures, fit their losses, and test the best mixture against the current one.

    The mixtures that are tried do not depend on the current weights, so adopting the result reuses their models.
    """
    from corpusmill.dataset.proxy.runs import choose_device, describe_model
    from corpusmill.dataset.proxy.trials import Trials

    texts, documents = cleaned_text(stage)
    labels = [*stage.input("retention", LEDGER).read("language"), *stage.input("score", SCORES).read("topic", "format")]
    documents = trainable(stage, documents.hstack(labels))
    space = Space.of(key, documents, stage.config.mix, proxy.by)
    count = space.mixture_count(key, proxy.mixtures)
    tests, device = read_tests(stage, key, proxy, scratch), choose_device(proxy.gpu)
    groups = space.divide(key, tests.unseen(stage, texts, documents))
    trials = Trials(stage, texts, groups, tests.file, proxy, device, scratch)

    print(f"{key}: {count} mixtures to try, then {2 * proxy.seeds} models to test the best.")
    mixtures = draw_mixtures(space.natural, count)
    _, losses = trials.train([(0, shares) for shares in mixtures])  # one seed, so that only the data differs
    fit = Fit.of(mixtures, losses.to_numpy())
    proposed = space.propose(fit)
    curves, tested = [], []
    for side, shares in (("current", space.current), ("proposed", proposed)):
        curve, bits = trials.train([(seed + 1, shares) for seed in range(proxy.seeds)])
        curves.append(curve.with_columns(series=pl.lit(side)))
        tested.append(bits)
    return stage.write(CURVES, pl.concat(curves)), {
        **describe_search(space, proposed, fit, losses),
        "measured_gain": results.gain_metrics(*tested),
        "preset": results.search_preset(space.with_shares(proposed)),
        **describe_model(proxy, device),
    }


def trainable(stage: Stage, documents: pl.DataFrame) -> pl.DataFrame:
    """Of the ledger's `documents`, those that are kept and not held out, each with its `domain`."""
    validation = stage.input("mix", ORDER).read().filter(phase="val")["row"]
    domain = pl.col("source").replace_strict(domains_of(stage.config.sources), default=None)
    documents = documents.filter(KEPT, ~pl.int_range(pl.len()).is_in(validation.implode()))
    return documents.with_columns(domain=domain, times=1)


def cleaned_text(stage: Stage) -> tuple[Shards, pl.DataFrame]:
    """The texts with the rewritten ones after them, and the ledger with the `row` of each document's final text."""
    texts = FinalTexts(stage.input("clean", TEXTS), stage.input("rewrite", REWRITTEN))
    rows = texts.positions(pl.int_range(texts.cleaned.rows, eager=True))
    documents = stage.input("retention", LEDGER).read("id", "source", "bytes", "tokens", "stage").with_columns(row=rows)
    return texts.stacked(), documents


def raw_text(stage: Stage, scratch: Path) -> tuple[Shards, pl.DataFrame]:
    """Every record as read, unless taken down. A source that may hold pages is read again, for all of their text."""
    catalog, ids = stage.input("clean", CATALOG).read("id", "source", "file", "error"), []
    parts: list[Shard] = []
    for name in sorted(domains_of(stage.config.sources)):
        source, own = stage.config.sources[name], catalog.filter(source=name)
        if {source.kind or kind_of(file) for file in own["file"].unique()} & {"warc", "html", None}:
            listing = pin_source(stage.workspace, name, source)
            reading = Reading(
                source.layout, Extract(html="everything"), listing.programs, scratch, None, stage.takedowns
            )
            parts += read_source(stage, name, listing.files, reading)
        else:
            parts += stage.input(f"extract@{name}", RECORDS)
        ids.append(own.select(pl.when(pl.col("error").ne_missing(TAKEN_DOWN)).then("id")).to_series())
    records = Shards(RECORDS.name, parts)
    documents = records.read("raw_bytes").select(bytes="raw_bytes", id=pl.concat(ids), times=1, phase=pl.lit("train"))
    return records.only("text"), documents.with_row_index("row").filter(pl.col("bytes") > 0).drop_nulls("id")
