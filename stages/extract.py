"""One source's raw files -> records."""

from corpusmill.core.blocks import numbered_scans
from corpusmill.core.metadata import ExtractMetadata
from corpusmill.pipeline.stage import Stage
from corpusmill.plugins import plugin_of
from corpusmill.sources.faults import check_named_fields, describe_faults
from corpusmill.sources.reading import read_source
from corpusmill.sources.record import Reading


def run(stage: Stage) -> None:
    [(name, source)] = stage.config.sources.items()
    listing = stage.plan.pinned[source.path]
    plugin = plugin_of(f"sources.{name}", source, stage.files)
    with stage.scratch() as scratch:
        reading = Reading(source.layout, stage.config.extract, listing.programs, scratch, plugin, stage.takedowns)
        records = read_source(stage, name, listing.files, reading, stage.plan.reader_code)

    for line in describe_faults(name, *numbered_scans(records)):
        print(line)
    check_named_fields(name, source, records.scan())
    raw = listing.summary
    metadata = ExtractMetadata(files=raw["files"], bytes=raw["bytes"], digest=raw["digest"], records=records.rows)
    if stage.takedowns:
        metadata["takedowns"] = stage.plan.file_summaries["takedowns"]["digest"]
    stage.publish(records, metadata=metadata)
