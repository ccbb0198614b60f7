"""Seeds or kept documents -> what a model writes from them. `records.jsonl` holds what passed, for others to read."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import orjson
import polars as pl

from corpusmill.config.filter import FieldTest
from corpusmill.config.rules import PROSE
from corpusmill.config.synthesis import Synthesis
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import store_index
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_json
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.tables.synthesis import CHOSEN, GENERATED
from corpusmill.llm.client import Client
from corpusmill.llm.prompts.templates import Prompt
from corpusmill.llm.replies import Replies
from corpusmill.llm.synthesis import answering, maths, over_documents, self_instruct, textbook
from corpusmill.llm.synthesis.choosing import as_shards, choose
from corpusmill.llm.synthesis.outcomes import Outcome, count_reasons, tabulate
from corpusmill.llm.synthesis.seeds import Guard, choose_seeds
from corpusmill.pipeline.first_pass import built
from corpusmill.pipeline.plan import FirstPass
from corpusmill.pipeline.stage import Stage
from corpusmill.review.documents import documents

KINDS = {"self_instruct": self_instruct.generate, "textbook": textbook.generate, "maths": maths.generate}
_SHARD_ROWS = 2000


def run(stage: Stage) -> None:
    config = stage.config
    [(name, job)] = config.synthesis.items()
    key = f"synthesis.{name}"
    replies = Replies(stage.workspace.paid_replies, stage.workspace.replies(stage.name))
    client = Client(job.llm, config.llms[job.llm], replies, config.redact)
    if first_pass := stage.plan.first_pass:
        replies.load()  # the first pass may need labels that `dvc pull` brought
        seeds, outcomes = from_documents(stage, job, key, first_pass, client)
    else:
        seeds, outcomes = from_seeds(stage, job, key, client)

    reasons, parts = Counter[str | None](), list[Shard]()
    with stage.scratch() as folder:
        with (path := folder / "records.jsonl").open("wb") as file:
            while batch := list(islice(outcomes, _SHARD_ROWS)):
                generated = tabulate(batch, client.llm)
                parts += stage.write(GENERATED, generated)
                file.writelines(f"{record}\n".encode() for record in generated["record"].drop_nulls())
                reasons.update(outcome.reason for outcome in batch)
        records = stage.store.put_path(path)
    replies.track()

    counts = count_reasons(reasons)
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in counts["dropped"].items()) or "none"
    if not counts["kept"]:
        raise BuildError(f"{key}: nothing that the model wrote can be kept. Dropped: {dropped}.")
    print(
        f"{name}: {counts['kept']:,} kept, from {seeds:,} {'documents' if first_pass else 'seeds'}. Dropped: {dropped}."
    )
    stage.publish(Shards(GENERATED.name, parts), files=[records])
    write_json(
        stage.workspace.reports / "synthesis" / f"{name}.json", {"seeds": seeds, **counts, "usage": client.usage}
    )


def prompt_of(stage: Stage, job: Synthesis, key: str) -> Prompt:
    return Prompt(f"{key}.prompt", job.kind, stage.files(job.prompt) if job.prompt else [])


def from_seeds(stage: Stage, job: Synthesis, key: str, client: Client) -> tuple[int, Iterator[Outcome]]:
    config = stage.config
    sets = benchmarks_of(config.evals, stage.files)
    guard = Guard(sets, store_index(stage, sets, config.overlap, config.redact), config.redact, stage.takedowns)
    seeds, refused = choose_seeds(job, stage.files(job.seeds) if job.seeds else [], config.extract, guard, key)
    if job.kind != "answer":
        return len(seeds), chain(refused, KINDS[job.kind](job, seeds, client))
    prompt = prompt_of(stage, job, key)
    prompt.check(answering.VARIABLES)
    return len(seeds), chain(refused, answering.generate(job, prompt, seeds, client))


def from_documents(
    stage: Stage, job: Synthesis, key: str, first_pass: FirstPass, client: Client
) -> tuple[int, Iterator[Outcome]]:
    prompt, sources = prompt_of(stage, job, key), first_pass.params["sources"]
    columns = sorted(over_documents.COLUMNS | prompt.variables - over_documents.VARIABLES)
    where = job.where
    if job.kind == "label" or not job.prompt:  # neither the classifier nor a ready prompt is made for code or maths
        where = {"source": FieldTest(one_of=[own for own in sources if sources[own]["profile"] in PROSE])} | where

    def store_chosen(**_: object) -> list[Shards]:
        with built(stage, first_pass) as workspace:
            found = documents(workspace)
            prompt.check({*found.collect_schema(), *over_documents.VARIABLES})
            licences = {own: source["licence"] for own, source in sources.items()}
            found = found.with_columns(
                pl.col("licence").fill_null(pl.col("source").replace_strict(licences, return_dtype=pl.String))
            )
            frames = as_shards(choose(found, where, job.count, job.seed, key), columns)
            if not (parts := list(map(stage.store.put_table, frames))):
                raise BuildError(f"{key}: no kept document {'passes `where`' if job.where else 'can be used'}.")
            return [Shards(CHOSEN.name, parts)]

    # A new wording or model does not repeat the first pass.
    choice = [{name: test and test.model_dump() for name, test in where.items()}, job.count, job.seed]
    [chosen] = stage.once(store_chosen, [CHOSEN], first_pass=first_pass.digest, choice=choice, columns=columns)

    def read() -> Iterator[over_documents.Document]:
        return (orjson.loads(line) for shard in chosen for line in shard.read()["document"])

    return chosen.rows, over_documents.generate(job, prompt, read, client)
