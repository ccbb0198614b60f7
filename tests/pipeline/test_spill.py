import polars as pl
import pytest

from corpusmill.core import shuffle as spill
from corpusmill.core.engine import LocalEngine
from corpusmill.core.errors import BuildError
from corpusmill.core.shuffle import Shuffle

PARTS = 11


class Repeating(LocalEngine):
    """Runs each task again, as a cluster may: once before its result is used, and once after."""

    def _finish(self, tasks):
        for index, task in enumerate(tasks):
            task()
            yield index, task()
            task()


def deal(spill, first):
    rows = pl.select(row=pl.int_range(first, first + 7))
    spill.scatter("rows", rows.with_columns(part=pl.col("row") ** 2 % PARTS))  # some parts get none


@pytest.mark.parametrize(("fan_out", "batch_bytes"), [(128, 1 << 20), (3, 1 << 20), (3, 100), (1, 1)])
@pytest.mark.parametrize("engine", [LocalEngine, Repeating])
def test_each_part_has_its_rows_once_and_in_order(tmp_path, monkeypatch, engine, fan_out, batch_bytes):
    monkeypatch.setattr(spill, "FAN_OUT", fan_out)
    monkeypatch.setattr(spill, "_BATCH_BYTES", batch_bytes)
    partitions = Shuffle(engine(1), tmp_path).spread(deal, range(0, 280, 7))
    for part in range(PARTS):
        assert partitions.part("rows", part).to_dict(as_series=False) == {
            "row": [row for row in range(280) if row**2 % PARTS == part]
        }
        partitions.discard("rows", part)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"rows", ".sizes"}  # no rows


def test_a_task_that_fails_half_way_leaves_nothing_that_is_read(tmp_path):
    class Retrying(LocalEngine):
        def _finish(self, tasks):
            with pytest.raises(IndexError):
                tasks[0]()
            fuse.append(None)
            return super()._finish(tasks)

    def write(spill, first):
        spill.add("values", first)
        fuse.pop()

    fuse = []
    assert list(Shuffle(Retrying(1), tmp_path).spread(write, [5]).values("values")) == [5]


@pytest.mark.parametrize("fan_out", [128, 3])
@pytest.mark.parametrize("damage", [lambda content: None, lambda content: b"", lambda content: content[:-9]])
def test_losing_any_file_is_an_error_or_changes_nothing(tmp_path, monkeypatch, fan_out, damage):
    monkeypatch.setattr(spill, "FAN_OUT", fan_out)
    partitions = Shuffle(LocalEngine(1), tmp_path).spread(deal, range(0, 28, 7))
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        path.unlink() if damage(content) is None else path.write_bytes(damage(content))
        try:
            assert sum(partitions.part("rows", part).height for part in range(PARTS)) == 28
        except BuildError as error:
            assert "went missing" in str(error)
        path.write_bytes(content)


def test_a_partition_that_is_lost_between_two_writes_is_an_error(tmp_path):
    def write(spill, first):
        spill.add("values", first)
        (spill.folder / "values").unlink()
        spill.add("values", first)

    with pytest.raises(BuildError, match="went missing"):
        Shuffle(LocalEngine(1), tmp_path).spread(write, [5])


def test_a_partition_holds_only_its_own_nested_text(tmp_path):
    rows = pl.DataFrame({"turns": [[{"content": f"{row} " * 300}] for row in range(200)], "part": [0, 1, 2, 3] * 50})
    writer = spill.PartitionWriter(tmp_path)
    writer.split("rows", rows)
    assert sum(writer.sizes.values()) < 1.5 * rows.estimated_size()
    assert next(writer.values("rows-1")).equals(rows.filter(part=1).drop("part"))
