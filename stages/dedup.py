"""Hashes and signatures -> verdicts on URL, exact and near duplicates, and the size of each survivor's cluster."""

from corpusmill.build.stage import Stage
from corpusmill.dedup.bands import choose_bands, recall_curve
from corpusmill.dedup.candidates import Corpus, Shingling, find_candidates
from corpusmill.dedup.duplicates import find_duplicates, judge, source_overlap, standings
from corpusmill.dedup.ranking import Ranking
from corpusmill.dedup.spill import Spill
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

    # No verdict reaches this step, so a change to a filter finds its result in the store.
    with stage.scratch() as folder:
        [parts] = stage.map(find_candidates, [corpus], into=[CANDIDATES], banding=banding, spill=Spill(folder))

    standing = standings(earlier, stage.input("decontaminate", CUTS).read())
    standing_by_part = [standing[part.read()["row"].to_numpy()] for part in parts.only("row")]
    [duplicates] = stage.map(
        find_duplicates, parts, standing_by_part, into=[DUPLICATES], ranking=ranking, banding=banding, settings=settings
    )
    verdicts, clusters = stage.map(
        judge,
        [duplicates],
        into=[VERDICTS, CLUSTERS],
        earlier=earlier,
        catalog=catalog,
        ranking=ranking,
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
