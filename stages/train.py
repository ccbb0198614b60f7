"""Files named in the config -> for each of their languages, a quality classifier, an n-gram model and `likeness`.

No source is read, so adding data to the corpus trains nothing again and changes no score.
"""

from corpusmill.config.sources import Layout
from corpusmill.core.errors import BuildError
from corpusmill.core.metadata import TrainMetadata
from corpusmill.core.shards import HashedFile, Shard, Shards
from corpusmill.pipeline.stage import Stage


def run(stage: Stage) -> None:
    tables: list[Shards] = []
    files: list[HashedFile] = []
    metadata = TrainMetadata(languages={}, metrics={})
    if stage.config.classifier.positive or stage.config.classifier.labels:
        weights, metadata["metrics"]["classifier"] = train_classifiers(stage)
        tables.append(weights)
        metadata["languages"][weights.table] = list(metadata["metrics"]["classifier"])
    if stage.config.perplexity.text:
        ngrams, files = train_language_models(stage)
        tables.append(ngrams)
        metadata["languages"][ngrams.table] = [file.name.removesuffix(".arpa") for file in files]
    if stage.config.aim:
        weights, languages = train_aim(stage)
        tables.append(weights)
        metadata["languages"][weights.table] = languages
    stage.publish(*tables, files=files, metadata=metadata)


def train_classifiers(stage: Stage) -> tuple[Shards, dict[str, dict[str, float]]]:
    from corpusmill.core.tables.scores import EXAMPLES, HELD_OUT, WEIGHTS
    from corpusmill.scoring.agreement import describe_figures
    from corpusmill.scoring.classifier_training import LEAST_LABELS, train_on_labels, train_on_sources

    settings, into = stage.config.classifier, [WEIGHTS, HELD_OUT]
    labels = graded_examples(stage) if settings.labels else {}
    if settings.positive:
        wanted = examples(stage, "classifier.positive", settings.positive, settings.megabytes)
        bad = examples(stage, "classifier.negative", settings.negative, settings.megabytes, strays=True)
        languages, unlabelled = [name for name in wanted if name in bad], stage.store.put_table(EXAMPLES.empty())
        sides = ([side.get(name, unlabelled) for name in languages] for side in (wanted, bad, labels))
        weights, held_out = stage.starmap(train_on_sources, list(zip(*sides, strict=True)), into, {})
        shortage = (
            "enough documents on both sides; ten pages each is the least. "
            f"`positive` is in {', '.join(wanted)}, and `negative` in {', '.join(bad)}"
        )
    else:
        wanted, languages = labels, list(labels)
        weights, held_out = stage.map(
            train_on_labels, labels.values(), into=into, from_scratch=settings.from_scratch, seed=settings.seed
        )
        counts = ", ".join(f"{shard.rows:,} in {name}" for name, shard in labels.items())
        counts += ", not counting any that were taken down" if stage.takedowns else ""
        shortage = f"{LEAST_LABELS} distinct texts with more than one grade among them. `labels` has {counts}"

    metrics = {
        language: {name: value for name, value in part.read().row(0, named=True).items() if value is not None}
        for language, part in zip(languages, held_out, strict=False)
        if part.rows
    }
    if not metrics:
        raise BuildError(f"classifier: no language has {shortage}.")
    for language in wanted:
        outcome = "; ".join(describe_figures(metrics[language])) if language in metrics else "too few examples to train"
        print(f"classifier, {language}: {outcome}")
    return Shards(WEIGHTS.name, [part for part in weights if part.rows]), metrics


def graded_examples(stage: Stage) -> dict[str, Shard]:
    from corpusmill.scoring.examples import GRADE_FIELDS

    settings = stage.config.classifier
    fields = (settings.grade_field,) if settings.grade_field else GRADE_FIELDS
    layout = Layout(text_field=settings.text_field, metadata=fields)
    return examples(stage, "classifier.labels", settings.labels, settings.megabytes, strays=True, layout=layout)


def train_language_models(stage: Stage) -> tuple[Shards, list[HashedFile]]:
    from corpusmill.core.tables.scores import NGRAMS
    from corpusmill.scoring.kneser_ney import to_arpa, train_ngrams

    settings = stage.config.perplexity
    texts = examples(stage, "perplexity.text", settings.text, settings.megabytes)
    [ngrams] = stage.map(
        train_ngrams, texts.values(), into=[NGRAMS], order=settings.order, min_count=settings.min_count
    )
    pairs = zip(texts, ngrams, strict=True)
    return ngrams, [stage.store.put_file(f"{language}.arpa", to_arpa(part.read())) for language, part in pairs]


def train_aim(stage: Stage) -> tuple[Shards, list[str]]:
    """A shard of weights for each language of the examples, and those languages."""
    from corpusmill.contamination.items import benchmarks_of
    from corpusmill.contamination.scan import store_index
    from corpusmill.core.tables.scores import EXAMPLES, LIKENESS_WEIGHTS
    from corpusmill.prepare.cleaning.shard import Cleaner
    from corpusmill.prepare.language.identify import LanguageModel
    from corpusmill.scoring.goals import read_goal
    from corpusmill.scoring.likeness import train_likeness

    config = stage.config
    [goals] = stage.map(
        read_goal,
        benchmarks_of(config.aim, stage.files, "aim"),
        into=[EXAMPLES],
        evals=store_index(stage, benchmarks_of(config.evals, stage.files), config.overlap, config.redact),
        cleaner=Cleaner.of(config.clean, stage.files),
        privacy=config.redact,
        languages=LanguageModel.of(config.langid, stage.files),
    )
    parts = [part for goal in goals for part in goal.read().partition_by("language")]
    languages = sorted({part["language"][0] for part in parts})
    weights = []
    for language in languages:
        own = [part for part in parts if part["language"][0] == language]
        weights.append(stage.store.put_table(train_likeness(own, language)))
        print(f"aim, {language}: learnt from {sum(map(len, own)):,} examples")
    return Shards(LIKENESS_WEIGHTS.name, weights), languages


def examples(
    stage: Stage, key: str, paths: list[str], megabytes: float, strays: bool = False, layout: Layout | None = None
) -> dict[str, Shard]:
    """A sample of each language. Languages that are a small share of the files count only with `strays`."""
    from corpusmill.core.tables.scores import EXAMPLES
    from corpusmill.prepare.cleaning.shard import Cleaner
    from corpusmill.prepare.language.identify import LanguageModel
    from corpusmill.scoring.examples import LEAST_BYTES, Preparation, by_language, evenly_graded, read_examples, sample
    from corpusmill.sources.pieces import packs
    from corpusmill.sources.reading import gather
    from corpusmill.sources.record import Reading

    config, most = stage.config, int(megabytes * 1e6)
    cleaner, languages = Cleaner.of(config.clean, stage.files), LanguageModel.of(config.langid, stage.files)
    reading = Reading(layout or Layout(), config.extract, takedowns=stage.takedowns)
    preparation = Preparation(reading, cleaner, config.redact, languages)
    parts: list[Shard] = []
    for path in paths:
        groups = packs(gather(stage.files(path), preparation.reading))
        [read] = stage.map(read_examples, groups, into=[EXAMPLES], preparation=preparation, most_bytes=most)
        if not read.rows:
            raise BuildError(f"{key}: no text in a known language could be read from '{path}'.")
        parts += read
    chosen = by_language(evenly_graded(sample((part.read() for part in parts), most)), most, strays)
    if not chosen:
        raise BuildError(f"{key}: a model needs at least {LEAST_BYTES:,} bytes of text in one language. Add more.")
    return {language: stage.store.put_table(frame) for language, frame in chosen.items()}
