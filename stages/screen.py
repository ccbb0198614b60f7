"""The survivors of `filter` -> verdicts from costly models and from the user's own stages. Off by default."""

from corpusmill.core.metadata import RulesMetadata
from corpusmill.core.shards import Shards
from corpusmill.pipeline.stage import Stage
from corpusmill.plugins import Plugin, plugins_of


def run(stage: Stage) -> None:
    verdicts, tables, metadata = stage.manifest("filter").tables["verdicts"], list[Shards](), None
    if stage.config.screen.models:
        [verdicts, *tables], metadata = screen(stage)
    if plugins := plugins_of("screen", stage.config.screen, stage.files):
        verdicts = run_plugins(stage, plugins, verdicts)
    stage.publish(verdicts, *tables, metadata=metadata)


def run_plugins(stage: Stage, plugins: tuple[Plugin, ...], verdicts: Shards) -> Shards:
    from corpusmill.core.judging import judge_texts
    from corpusmill.core.tables.cleaned import TEXTS
    from corpusmill.core.tables.records import CATALOG, PLUGIN_COLUMNS
    from corpusmill.core.tables.signals import SIGNALS

    texts, origins = stage.input("clean", TEXTS).only("text"), stage.input("clean", CATALOG).only(*PLUGIN_COLUMNS)
    return judge_texts(stage, plugins, verdicts, texts, origins, stage.input("measure", SIGNALS))


def screen(stage: Stage) -> tuple[list[Shards], RulesMetadata]:
    from corpusmill.core.blocks import aligned_blocks
    from corpusmill.core.shuffle import Shuffle
    from corpusmill.core.tables.cleaned import EDITS, TEXTS
    from corpusmill.core.tables.records import CATALOG
    from corpusmill.core.tables.scores import SCREEN_SCORES
    from corpusmill.core.tables.signals import SIGNALS
    from corpusmill.core.tables.verdicts import FAILURES, VERDICTS
    from corpusmill.scoring.rules.cutoffs import find_cutoffs
    from corpusmill.scoring.rules.decide import decide_block
    from corpusmill.scoring.rules.policy import Policy
    from corpusmill.scoring.rules.ranks import survey_of
    from corpusmill.scoring.score_cache import Wanted, join_scores, score_once
    from corpusmill.scoring.transformer import TransformerScorer

    policy, models = Policy(stage.config.screen, stage.config.sources), stage.config.screen.models
    scorers = {
        name: TransformerScorer.of(f"screen.{name}", model, stage.files, name != "quality")
        for name, model in models.items()
    }
    earlier, texts = stage.input("filter", VERDICTS), stage.input("clean", TEXTS).only("text")
    columns = [
        stage.input("clean", CATALOG).only("source", "error"),
        stage.input("clean", EDITS).only("bytes", "text_hash"),
        stage.input("measure", SIGNALS).only("language"),
    ]
    survivors, by_model = aligned_blocks(earlier.only("stage"), *columns), []
    for name, scorer in scorers.items():
        wanted = Wanted(policy.sources_judged_by(f"screen_{name}"), models[name].languages)
        by_model.append(score_once(stage, texts, survivors, wanted, scorer).blocks("score"))
    [scores] = stage.starmap(join_scores, list(zip(*by_model, strict=True)), [SCREEN_SCORES], {"models": list(models)})

    with Shuffle.of(stage) as shuffle:
        cutoffs = find_cutoffs(survey_of(aligned_blocks(*columns, scores), shuffle), policy)
    blocks = aligned_blocks(earlier, *columns, scores)
    decided = stage.map(decide_block, blocks, into=[VERDICTS, FAILURES], policy=policy, cutoffs=cutoffs)
    return [*decided, scores], {"cutoffs": cutoffs}
