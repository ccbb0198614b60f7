"""The records of all sources -> one catalog, and the text that is trained on. Corpus order is set here."""

from corpusmill.core.metadata import CleanMetadata, ExtractMetadata
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.cleaned import EDITS, REDACTIONS, TEXTS
from corpusmill.core.tables.duplicates import URL_HASHES
from corpusmill.core.tables.records import CATALOG, ORIGINS, RECORDS, URL_KEYS
from corpusmill.pipeline.stage import Stage
from corpusmill.prepare.cleaning.shard import Cleaner, clean
from corpusmill.sources.catalog import CATALOG_INPUT, assign_ids, catalog_block, check_size, origins_of


def run(stage: Stage) -> None:
    sources, privacy = stage.config.sources, stage.config.redact
    records = {name: stage.input(f"extract@{name}", RECORDS) for name in sorted(sources)}
    names = [name for name, part in records.items() for _ in part]
    everything = Shards(RECORDS.name, [shard for part in records.values() for shard in part])
    check_size(everything.rows)
    inputs = {name: stage.manifest(f"extract@{name}").metadata_as(ExtractMetadata) for name in records}
    if any("takedowns" in read for read in inputs.values()):
        everything = without_new_copies(stage, everything)

    tables = stage.map(
        clean,
        everything.only("title", "text"),
        [sources[name].profile for name in names],
        into=[TEXTS, EDITS.under(privacy), REDACTIONS],
        cleaner=Cleaner.of(stage.config.clean, stage.files),
        privacy=privacy,
    )
    # The narrow columns are copied out once, since a shard is read whole and they are needed twice.
    [origins] = stage.map(origins_of, everything.only(*CATALOG_INPUT), names, into=[ORIGINS])
    with Shuffle.of(stage) as shuffle:
        ids, into = assign_ids(origins, shuffle), [CATALOG.under(privacy), URL_HASHES, URL_KEYS]
        tables += stage.map(catalog_block, origins.blocks(), origins.firsts(), into=into, ids=ids, privacy=privacy)
    stage.publish(*tables, metadata=CleanMetadata(sources=inputs))


def without_new_copies(stage: Stage, records: Shards) -> Shards:
    """A page that was taken down by its address may have come in since, with a text that the list has not seen."""
    from corpusmill.sources.takedowns import unlisted_texts, withhold_copies

    if not (lines := unlisted_texts(records.scan())):
        return records
    listed = stage.store.put_file("unlisted", "\n".join(lines).encode())
    return stage.map(withhold_copies, records, into=[RECORDS], files=(listed,))[0]
