"""Hashes and signatures -> verdicts on URL, exact and near duplicates, and the size of each survivor's cluster."""

from corpusmill.build.shards import Shards
from corpusmill.build.spill import Exchange
from corpusmill.build.stage import Stage
from corpusmill.dedup.bands import Banding, choose_bands, recall_curve
from corpusmill.dedup.candidates import Corpus, Shingling, assemble, scatter_candidates
from corpusmill.dedup.duplicates import (
    find_duplicates,
    judge,
    references_by_shard,
    scatter_duplicates,
    source_overlap,
    standings,
)
from corpusmill.dedup.ranking import Ranking
from corpusmill.tables.cleaned import EDITS, TEXTS
from corpusmill.tables.contamination import CUTS
from corpusmill.tables.duplicates import CANDIDATES, CLUSTERS, DUPLICATES, HASHES, SIGNATURES
from corpusmill.tables.records import CATALOG
from corpusmill.tables.verdicts import VERDICTS


def run(stage: Stage) -> None:
    settings, ranking = stage.config.dedup, Ranking.of(stage.config.sources)
    banding = choose_bands(settings, stage.config.minhash.permutations)
    catalog, earlier = stage.input("clean", CATALOG), stage.input("decontaminate", VERDICTS)
    shingling = None
    if settings.check == "exact":
        shingling = Shingling(stage.input("clean", TEXTS), stage.input("clean", EDITS), stage.config.minhash)
    corpus = Corpus(catalog, stage.input("sign", HASHES), stage.input("sign", SIGNATURES), shingling)

    def gather_candidates(corpus: Corpus, banding: Banding) -> list[Shards]:
        with stage.scratch() as folder:
            numbers, piles = scatter_candidates(corpus, banding, Exchange(stage.engine, folder))
            return stage.map(assemble, numbers, into=[CANDIDATES], piles=piles, corpus=corpus, banding=banding)

    # No verdict reaches this step, so a change to a filter finds its result in the store.
    [parts] = stage.once(gather_candidates, into=[CANDIDATES], corpus=corpus, banding=banding)

    standing = standings(earlier, stage.input("decontaminate", CUTS).read())
    standing_by_part = [standing[part.read()["row"].to_numpy()] for part in parts.only("row")]
    [duplicates] = stage.map(
        find_duplicates, parts, standing_by_part, into=[DUPLICATES], ranking=ranking, banding=banding, settings=settings
    )
    with stage.scratch() as folder:
        verdicts, clusters = stage.map(
            judge,
            earlier,
            range(len(earlier)),
            references_by_shard(catalog, earlier, ranking),
            into=[VERDICTS, CLUSTERS],
            piles=scatter_duplicates(duplicates, earlier, Exchange(stage.engine, folder)),
            made_of=(duplicates, earlier),
            threshold=settings.threshold,
        )
    facts = {
        "threshold": settings.threshold,
        "check": settings.check,
        "bands": banding.bands,
        "rows": banding.rows,
        "curve": recall_curve(banding, settings),
        "overlap": source_overlap(duplicates),
    }
    stage.publish(verdicts, clusters, facts=facts)
