"""One source's raw files -> records."""

from corpusmill.build.stage import Stage
from corpusmill.sources.faults import check_named_fields, describe_faults
from corpusmill.sources.pieces import cut_pieces
from corpusmill.sources.reading import gather, read_piece, split_file
from corpusmill.sources.record import SPAN_BYTES, Reading
from corpusmill.tables.records import RECORDS, SPANS


def run(stage: Stage) -> None:
    [(name, source)] = stage.config.sources.items()
    with stage.scratch() as scratch:
        reading = Reading(source.layout, stage.config.extract, scratch=scratch)
        files = gather(stage.files(source.path), reading)
        # A download that is not kept is fetched, read and deleted by one task.
        large = [file for file in files if file.size > SPAN_BYTES // 4 and getattr(file, "keep", True)]
        [spans] = stage.map(split_file, large, into=[SPANS], reading=reading)
        pieces = cut_pieces(name, files, spans.read(), stage.earlier(read_piece, RECORDS, reading=reading))
        [records] = stage.map(read_piece, pieces, into=[RECORDS], reading=reading)

    for line in describe_faults(name, records.scan()):
        print(line)
    check_named_fields(name, source.layout, records.scan())
    stage.publish(records, facts={**stage.plan.pinned[source.path].summary, "records": records.rows})
