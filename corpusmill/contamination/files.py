"""The rows of an evaluation set's files. Any damage is refused: an item that is not read would not be looked for."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from corpusmill.config.sources import TABLE_KINDS
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.sources.kinds import ending_of, identify
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Record, Role, Row, Wanted, name_cells
from corpusmill.sources.rows import read_rows, refuse_faults
from corpusmill.sources.streams import DAMAGE, as_text, is_valid, open_utf8

# What is published beside the items. MMLU's auxiliary_train is 100,000 questions from other sets, for training.
_NOT_ITEMS = re.compile(
    r"(?i)(^|/)(auxiliary_train[/-]|(dataset_infos?|dataset_dict|state)\.json$|eval\.yaml$"
    r"|(readme|licen[cs]e|copying|notice|changelog|citation|contributing|requirements|makefile)"
    r"([-_][a-z]{2})?(\.(txt|md|rst))?$)"
)
_OTHER_ENDINGS = re.compile(r"png|jpe?g|gif|svg|webp|wav|mp[34]|flac|bib|cff|ipynb|lock|toml")
_DESCRIPTION = re.compile(r"(?i)(^|/)(meta|metadata|info|config|manifest)\.json$")


def read_file(file: HashedFile, wanted: Wanted) -> Iterator[tuple[int, Any]] | None:
    """Each row with its line or row number. None for a file that holds no items, such as a README."""
    error, ending = getattr(file, "error", None), ending_of(file.name)
    kind = identify(file)
    is_state = file.name.endswith("state.json") and kind in TABLE_KINDS  # not the one that `datasets` saves
    if (_NOT_ITEMS.search(file.name) and not is_state) or kind == "code" or _OTHER_ENDINGS.fullmatch(ending):
        return None
    if kind not in TABLE_KINDS and ending != "txt" and not error:
        advice = "Save it as CSV" if ending in ("xlsx", "xls", "ods") else "Convert it"
        raise BuildError(
            f"{file.name} is not a table (JSONL, JSON, CSV, TSV, Parquet, Arrow, or an archive of them) or .txt file. "
            f"{advice}, or if it holds no items, list it in the set's `exclude` (--exclude)."
        )
    if error == "hidden" and kind not in (*TABLE_KINDS, "archive") and ending != "txt":
        return None
    rows = refuse_faults(file.name, read_rows(file, wanted) if error or kind in TABLE_KINDS else _lines(file, wanted))
    head = list(islice(rows, 2))
    is_one_object = len(head) == 1 and isinstance(head[0][1], dict)
    if _DESCRIPTION.search(file.name) and is_one_object and Role.MAIN not in map(wanted.role_of, head[0][1]):
        return None
    return ((number, name_cells(row) if _is_cells(row) else row) for number, row in chain(head, rows))


def _is_cells(row: Any) -> bool:
    return isinstance(row, list) and not any(isinstance(cell, dict) for cell in row)


def _lines(file: HashedFile, wanted: Wanted) -> Iterator[Row]:
    try:
        with as_text(open_utf8(file.path, wanted.encoding)) as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_DOCUMENT_BYTES), ""), 1):
                yield (number, line) if is_valid(line) else Record(number, error="invalid_encoding")
    except DAMAGE as error:
        raise BuildError(f"{file.name} is damaged: {error}") from None
