"""One source's raw files -> records."""

from corpusmill.build.stage import Stage
from corpusmill.sources.faults import describe_faults
from corpusmill.sources.pieces import cut_pieces
from corpusmill.sources.reading import read_piece, split_file
from corpusmill.sources.record import SPAN_BYTES, Reading
from corpusmill.tables.records import RECORDS, SPANS


def run(stage: Stage) -> None:
    [(name, source)] = stage.config.sources.items()
    files = stage.files(source.path)
    reading = Reading(source.layout, stage.config.extract)

    large = [file for file in files if file.size > SPAN_BYTES // 4]
    [spans] = stage.map(split_file, large, into=[SPANS], reading=reading)
    pieces = cut_pieces(name, files, spans.read(), stage.earlier(read_piece, RECORDS, reading=reading))
    [records] = stage.map(read_piece, pieces, into=[RECORDS], reading=reading)

    for line in describe_faults(name, records.scan()):
        print(line)
    stage.publish(records, facts={**stage.plan.pinned[source.path].summary, "records": records.rows})
