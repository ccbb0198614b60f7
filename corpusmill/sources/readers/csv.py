"""CSV and TSV, with any of the usual separators, and with or without title rows above the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from statistics import median

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.sources.fields import to_records, wanted_by
from corpusmill.sources.record import MAX_DOCUMENT_BYTES, Reading, Record, Role, Row, Span, Wanted, name_cells
from corpusmill.sources.streams import HEAD_BYTES, as_text, is_valid, open_utf8

_SEPARATORS = ",\t;|"
_ONE_COLUMN = "\x1f"
_HEAD_ROWS = 50
_MAX_CELLS = 1_000_000  # in a row
_MAX_PASSES = 10  # over each line
_SENTENCE = re.compile(r"\A.{41}|\w{3}[.!](?: |\Z)|[?？。，]|_{3}", re.DOTALL)

Line = tuple[int, list[str]]  # its number and cells

csv.field_size_limit(MAX_DOCUMENT_BYTES)


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    return to_records(rows(file, wanted_by(reading.layout)), file.name, span, reading.layout)


def rows(file: HashedFile, wanted: Wanted) -> Iterator[Row]:
    """Each row under the header, by the names of its columns."""
    separator, (line, header) = _find_layout(file, wanted)
    if not all(map(is_valid, header)) and not any(map(wanted.role_of, header)):
        yield Record(line, error="invalid_encoding", own_id=file.digest)
        return
    names = list(name_cells(header, header))
    with as_text(open_utf8(file.path, wanted.encoding), newline="") as stream:
        found = _cells(islice(_lines(stream), line - 1, None), separator, line, len(header) or None)
        for row in islice(found, bool(header), None):
            if isinstance(row, Record):
                yield row
            elif not header:
                yield row[0], name_cells(row[1])
            elif row[1][1:] != header[1:] or row[1][0].lstrip("\ufeff") != header[0]:  # joined files repeat it
                yield row[0], dict(zip(names, row[1], strict=False))


def _find_layout(file: HashedFile, wanted: Wanted) -> tuple[str, Line]:
    """The separator and the header, which has no cells where the columns are numbered."""
    heads = _heads(file, wanted)
    separators = sorted(_SEPARATORS, key=lambda separator: _agreement(heads[separator]), reverse=True)
    is_table = _agreement(heads[separators[0]])[0] >= len(heads[separators[0]]) / 2 > 0
    best = separators[0] if is_table else _ONE_COLUMN

    if wanted.header_row:
        firsts = [(one, row) for one in separators for row in heads[one][:1] if row[0] == wanted.header_row]
        if not firsts:
            raise BuildError(f"{file.name}: `header_row` is {wanted.header_row}, but that line holds no names.")
        return next((one for one in firsts if len(one[1][1]) > 1), (_ONE_COLUMN, firsts[0][1]))
    if wanted.header_row is None:
        for separator in [best] if is_table else [best, *separators]:
            if header := _find_header(heads[separator], file.name, wanted):
                return separator if len(header[1]) > 1 else _ONE_COLUMN, header
        if heads[best] and not wanted.every_field:  # the caller refuses it, and lists these names
            return best, max(heads[best][:5], key=lambda row: _filled(row[1][1:]))
    widths = [len(cells) for _, cells in heads[best]]
    are_sentences = best == "," and len(set(widths)) > 1 and median(widths) < 4  # few commas, and not always as many
    return _ONE_COLUMN if are_sentences else best, (1, [])


def _find_header(head: list[Line], file: str, wanted: Wanted) -> Line | None:
    """Of the rows before the data that name the main field, the one with the most known names, then the widest."""
    candidates: list[Line] = []
    widest = 0
    for line, cells in head:
        has_sentence = any(map(_SENTENCE.search, cells))
        is_data = has_sentence or any(map(str.isdigit, cells))
        # The first row of its width may have a year or a survey's question as a name, unless it may be an item.
        may_be_header = not is_data or (_filled(cells) > widest and not (has_sentence and wanted.every_field))
        if may_be_header and _rank(cells, wanted)[0] >= Role.FALLBACK:
            candidates.append((line, cells))
        elif is_data and candidates and _filled(cells) > 1:
            break
        if (widest := max(widest, _filled(cells))) > 2 and wanted.every_field:
            break
    if not candidates:
        return None
    line, names = header = max(candidates, key=lambda row: _rank(row[1], wanted))

    # A narrower row above it is a title. One that is as wide may be the real header, or a record.
    role, known, width = _rank(names, wanted)
    rivals = [row for row in head if row[0] < line and _filled(row[1]) >= width]
    if not rivals or (width == 1 and role == Role.MAIN and not wanted.every_field):
        return header
    column = list(map(wanted.role_of, names)).index(role)
    sentences = [number for number, cells in head if any(map(_SENTENCE.search, cells[column : column + 1]))]
    is_contested = any(row[0] in sentences or _rank(row[1], wanted)[0] >= role for row in rivals)
    if not is_contested and (wanted.is_named or known or any(number > line for number in sentences)):
        return header
    if wanted.every_field:
        return None
    either = " or ".join(f"line {number} {', '.join(cells)[:60]!r}" for number, cells in (rivals[0], header))
    raise BuildError(f"{file}: either {either} could be the header. Give its line as `header_row` (--header-row).")


def _rank(cells: list[str], wanted: Wanted) -> tuple[Role, int, int]:
    roles = [wanted.role_of(cell) for cell in cells if len(cell) < 200]
    return max(roles, default=Role.NONE), roles.count(Role.KNOWN), _filled(cells)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _heads(file: HashedFile, wanted: Wanted) -> dict[str, list[Line]]:
    """The first rows, from `header_row` on, as each separator would cut them."""
    first = wanted.header_row or 1
    with as_text(open_utf8(file.path, wanted.encoding), newline="") as stream:
        for _ in islice(_lines(stream), first - 1):
            pass
        lines = io.StringIO(stream.read(HEAD_BYTES), newline="").readlines()
    heads = {}
    for separator in _SEPARATORS + _ONE_COLUMN:
        found = islice(_cells(lines, separator, first, check=lambda _: True), _HEAD_ROWS)
        heads[separator] = [row for row in found if not isinstance(row, Record)]
    return heads


def _agreement(head: list[Line]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _lines(stream: io.TextIOWrapper) -> Iterator[str]:
    """Of a line that is too long, only the start."""
    while line := stream.readline(MAX_DOCUMENT_BYTES + 2):
        yield line
        while line and not line.endswith(("\n", "\r")):
            line = stream.readline(1 << 20)


def _is_too_large(line: str, row_size: int, separator: str) -> bool:
    return row_size > MAX_DOCUMENT_BYTES or line.count(separator) >= _MAX_CELLS


def _is_unquoted(lines: list[str], cells: list[str], width: int | None) -> bool:
    """Whether the quotes that joined these TSV lines are really text, because each line is a whole row."""
    tabs = lines[0].count("\t")
    if len(lines) == 1:
        return len(cells) < tabs + 1 == width
    if tabs < max(1, len(cells) - 1) or any('""' in line for line in lines):  # a writer that quotes doubles them
        return False
    first, *later = (line.split("\t") for line in lines if line.strip())
    alike = (len(row) == len(first) and row[0] and (row[0].isdigit() or not first[0].isdigit()) for row in later)
    return 2 * sum(map(bool, alike)) > len(later)


def _cells(
    lines: Iterable[str],
    separator: str,
    number: int = 1,
    width: int | None = None,
    check: Callable[[str], bool] = is_valid,
) -> Iterator[Row]:
    """A stray quote would swallow later lines, so a broken row loses only its first, and the rest are read again."""
    lines, taken, returned = iter(lines), list[str](), list[str]()

    size = read_again = furthest = 0

    def feed() -> Iterator[str]:
        nonlocal size
        while line := returned.pop() if returned else next(lines, ""):
            taken.append(line)
            if (size := size + len(line)) >= _MAX_CELLS and _is_too_large(line, size, separator):
                raise csv.Error
            yield line

    def fits(cells: list[str]) -> bool:
        """Too many cells mean a separator that was not quoted. Empty ones at the end mean nothing."""
        return width is None or not any(cells[width:])

    def new_reader() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=separator != "\t")

    reader = new_reader()
    while True:
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or not fits(cells) or (separator == "\t" and _is_unquoted(taken, cells, width)):
            read_again, furthest = read_again + len(taken), max(furthest, number + len(taken))
            if read_again > _MAX_PASSES * furthest + 10_000:
                raise EOFError("row after row opens a quote that is never closed")
            returned += reversed(taken[1:])
            del taken[1:]
            reader = new_reader()
            if _is_too_large(taken[0], len(taken[0]), separator):
                yield Record(number, error="too_large", raw=taken.pop()[:1024].encode(errors="surrogateescape"))
                number, size = number + 1, 0
                continue
            cells = taken[0].rstrip("\r\n").split(separator)
            if separator != "\t" or not fits(cells):  # TSV is often written with no quoting at all
                cells = None
        written = "".join(taken)
        if cells is None or not check(written):
            error = "invalid_row" if cells is None else "invalid_encoding"
            yield Record(number, error=error, raw=written.strip().encode(errors="surrogateescape"))
        elif any(map(str.strip, cells)):
            yield number, [cell.replace("\r\n", "\n") for cell in cells] if len(taken) > 1 else cells
        number, size = number + len(taken), 0
        taken.clear()
