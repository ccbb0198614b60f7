import re

import pytest

from corpusmill.config.sources import Extract, Layout
from corpusmill.review.estimate import sample_source
from corpusmill.sources.record import Reading
from tests.tokens.vocabularies import pinned


def test_a_few_pieces_stand_for_the_whole_source(tmp_path):
    line = '{"text": "%s"}\n' % ("word " * 400)
    sizes = [600] * 20 + [20_000]  # the last is cut into spans
    for number, lines in enumerate(sizes):
        (tmp_path / f"{number:02}.jsonl").write_text(line * lines)
    sample = sample_source("web", [pinned(p) for p in sorted(tmp_path.iterdir())], Reading(Layout(), Extract()), 2e6)
    assert sample.all_records == pytest.approx(sum(sizes), rel=0.15)
    assert sample.text_bytes == pytest.approx(2000 * sample.all_records)
    assert sample.records["raw_bytes"].sum() == pytest.approx(2e6, rel=0.2)


@pytest.mark.heavy
@pytest.mark.thorough
def test_the_estimate_of_a_small_corpus_is_its_build_and_changes_nothing(built):
    printed = built.corpusmill("estimate")
    tokens = built.documents().filter(kept=True, source="web")["tokens"].sum()
    records, retention, estimated = re.search(r"web .*B +(\d+) +(\d+)% +([\d,]+)", printed).groups()
    assert (records, retention) == ("125", "100")
    assert int(estimated.replace(",", "")) == pytest.approx(tokens, rel=0.005)
    assert re.search(r"numbers .* 0% +0", printed)
    assert built.run("git", "status", "--porcelain") == ""
