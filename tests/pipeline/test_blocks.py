import polars as pl
import pytest

from corpusmill.core.blocks import aligned_blocks, fold, numbered_scans, rows_by_block, sums
from corpusmill.core.engine import LocalEngine
from corpusmill.core.shards import Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.verdicts import VERDICTS, add_verdicts
from corpusmill.pipeline.store import Store


def stored(folder, column, parts):
    return Shards("t", [Store(folder).put_table(pl.DataFrame({column: part}, {column: pl.UInt32})) for part in parts])


@pytest.mark.parametrize("parts", [[[]], [[0, 3, 4], [], [4, 4], [4, 13]], [[9]], [[1], [2], [12, 99]]])
def test_each_block_gets_its_own_rows_of_a_sparse_table(tmp_path, parts):
    expected = [[row for part in parts for row in part if min(row // 4, 3) == block] for block in range(4)]
    found = rows_by_block(stored(tmp_path, "row", parts), range(0, 16, 4))
    assert [rows.read()["row"].to_list() for rows in found] == expected


@pytest.mark.parametrize("most", [1, 2, 512])
def test_a_fold_gives_the_sums_of_the_whole_table(tmp_path, monkeypatch, most):
    monkeypatch.setattr("corpusmill.core.shards.BLOCK_ROWS", 2)
    monkeypatch.setattr("corpusmill.core.blocks._MAX_SUMMARIES", most)
    blocks = aligned_blocks(stored(tmp_path, "key", [[7, 5, 7], [5, 7]]), stored(tmp_path, "n", [[1], [2, 3, 4, 5]]))
    shuffle = Shuffle(LocalEngine(1), tmp_path)
    found = fold(shuffle, lambda block: {"all": block}, blocks, reducers={"all": sums("row", "n")})
    assert found["all"].rows() == [(4, 5, 6), (6, 7, 9)]


@pytest.mark.heavy
def test_rows_past_32_bits_keep_their_numbers_in_scans_blocks_and_verdicts(tmp_path):
    store, before = Store(tmp_path), 260 << 24
    zeros, last = (
        store.put_table(pl.select(n=pl.repeat(n, rows, dtype=pl.Int8))) for n, rows in ((0, 1 << 24), (1, 1))
    )
    table = Shards("t", [*[zeros] * 260, last])
    assert pl.concat(numbered_scans(table)).filter(n=1).collect().rows() == [(before, 1)]
    block = aligned_blocks(table)[-1].read()
    assert block.rows() == [(before, 1)]
    earlier = block.select("row").hstack(VERDICTS.empty().clear(1))
    assert add_verdicts(earlier, "filter", block.select("row", reason=pl.lit("short")))["reason"].to_list() == ["short"]
