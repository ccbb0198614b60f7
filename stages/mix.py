"""Kept documents -> the order in which each phase uses them."""

import polars as pl
from corpusmill.tables.duplicates import HASHES

from corpusmill.build.stage import Stage
from corpusmill.config.sources import domains_of
from corpusmill.mixing.order import mix_documents
from corpusmill.tables.ledger import LEDGER
from corpusmill.tables.tokens import ORDER
from corpusmill.tables.verdicts import KEPT


def run(stage: Stage) -> None:
    domains = domains_of(stage.config.sources)
    ledger = stage.input("retention", LEDGER).read("id", "source", "tokens", "stage")
    kept = ledger.hstack(stage.input("sign", HASHES).read("url_hash")).with_row_index("row").filter(KEPT)
    kept = kept.with_columns(domain=pl.col("source").replace_strict(domains))

    order, phases = mix_documents(kept, sorted(set(domains.values())), stage.config.mix)
    stage.publish(stage.write(ORDER, order), facts={"phases": phases})
