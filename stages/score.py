"""Cleaned text -> scores from the built-in page models, and from the models and block lists that the config names."""

from corpusmill.core.blocks import aligned_blocks
from corpusmill.core.metadata import TrainMetadata
from corpusmill.core.shards import Shard, Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.cleaned import TEXTS
from corpusmill.core.tables.records import CATALOG, URL_KEYS
from corpusmill.core.tables.scores import (
    LIKENESS_WEIGHTS,
    LISTED,
    MATCHED,
    NGRAMS,
    PAGE_SCORES,
    PAGE_URLS,
    SCORES,
    WEIGHTS,
    score_table,
)
from corpusmill.core.tables.signals import SIGNALS
from corpusmill.pipeline.stage import Stage
from corpusmill.scoring.pages.model import score_pages_of_shard
from corpusmill.scoring.rules.ranks import survey_of
from corpusmill.scoring.shard import (
    Scorer,
    TrainedClassifier,
    TrainedLikeness,
    TrainedNgrams,
    copy_urls,
    describe_unscored,
    join_scores,
    pretrained_scorers,
    score_shard,
)


def run(stage: Stage) -> None:
    texts, languages = stage.input("clean", TEXTS), stage.input("measure", SIGNALS).only("language")
    url_blocks = stage.input("clean", CATALOG).only("url").cut([first for _, first in texts.spans()])
    [urls] = stage.map(copy_urls, url_blocks, into=[PAGE_URLS])
    models = {column: scorers for column, scorers in choose_scorers(stage).items() if scorers}

    [pages] = stage.map(score_pages_of_shard, texts.only("text", "whole_page"), languages, urls, into=[PAGE_SCORES])
    tables = [pages.only(*(name for name in PAGE_SCORES.columns if name not in models))]  # the user's `quality` wins
    for column, scorers in models.items():
        into = [score_table(column)]
        tables += stage.map(score_shard, texts.only("text"), languages, into=into, column=column, scorers=scorers)
    looked_up = look_up_urls(stage) if stage.config.harm.block_lists else []

    if models:
        with Shuffle.of(stage) as shuffle:
            for note in describe_unscored(survey_of(aligned_blocks(languages), shuffle), models):
                print(note)
    [scores] = stage.map(join_scores, aligned_blocks(*tables, *looked_up[:1]), into=[SCORES])
    stage.publish(scores, *looked_up[1:])


def choose_scorers(stage: Stage) -> dict[str, dict[str, Scorer]]:
    """For each column of scores, the model of each language. A model that `train` made comes first for `quality`."""
    config, train = stage.config, stage.manifest("train")

    def trained(table: str) -> list[tuple[str, Shard]]:
        return list(
            zip(train.metadata_as(TrainMetadata)["languages"].get(table, []), train.tables.get(table, []), strict=True)
        )

    scorers = pretrained_scorers(config.classifier, config.perplexity, config.harm, stage.files)
    for language, weights in trained(WEIGHTS.name):
        scorers["quality"][language] = TrainedClassifier(weights, language)
    for language, ngrams in trained(NGRAMS.name):
        scorers["perplexity"].setdefault(language, TrainedNgrams(ngrams))
    return scorers | {"likeness": {name: TrainedLikeness(weights) for name, weights in trained(LIKENESS_WEIGHTS.name)}}


def look_up_urls(stage: Stage) -> list[Shards]:
    """The tables LISTED and MATCHED."""
    from corpusmill.scoring.block_lists import find_blocked, store_lists

    lists = store_lists(stage, stage.config.harm, stage.files)
    urls, keys = stage.input("clean", CATALOG).blocks("url"), stage.input("clean", URL_KEYS).blocks()
    listed, matched = stage.map(find_blocked, urls, keys, into=[LISTED, MATCHED], lists=lists)
    print(f"{matched.read().n_unique():,} entries of the block lists match. `corpusmill unmatched` lists the others.")
    return [listed, matched]
