"""One source's raw files -> records."""

from corpusmill.build.stage import Stage
from corpusmill.sources.faults import check_named_fields, describe_faults
from corpusmill.sources.pieces import cut_pieces
from corpusmill.sources.reading import gather, read_piece, split_file
from corpusmill.sources.record import SPAN_BYTES, Reading
from corpusmill.tables.records import RECORDS, SPANS


def run(stage: Stage) -> None:
    [(name, source)] = stage.config.sources.items()
    listing = stage.plan.pinned[source.path]
    with stage.scratch() as scratch:
        reading = Reading(source.layout, stage.config.extract, listing.programs, scratch)
        files = gather(listing.files, reading)
        # A download that is not kept is fetched, read and deleted by one task.
        large = [file for file in files if file.size > SPAN_BYTES // 4 and getattr(file, "keep", True)]
        [spans] = stage.map(split_file, large, into=[SPANS], reading=reading)
        pieces = cut_pieces(name, files, spans.read(), stage.earlier(read_piece, RECORDS, reading=reading))
        [records] = stage.map(read_piece, pieces, into=[RECORDS], reading=reading)

    for line in describe_faults(name, records.scan()):
        print(line)
    check_named_fields(name, source.layout, records.scan())
    facts = {key: value for key, value in listing.summary.items() if key != "programs"}
    stage.publish(records, facts=facts | {"records": records.rows})
