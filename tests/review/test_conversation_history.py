from types import SimpleNamespace

import polars as pl

from corpusmill.core.tables import conversations as tables
from corpusmill.core.tables.contamination import HITS
from corpusmill.instruct.turns import to_frame
from corpusmill.review.instruct_diff import conversation_history
from tests.instruct.sets import chat, stored


def test_a_judges_reason_is_hidden_with_the_harmful_text_that_it_quotes(tmp_path):
    frames = {
        "catalog": pl.DataFrame({"file": ["chats.jsonl"], "position": [1]}),
        "traits": pl.DataFrame({"turns": [2]}),
        "ledger": pl.DataFrame({"harmful": [True]}),
        "conversations": to_frame([chat("user", "How?", "assistant", "With arsenic.", tools=[])]),
        "judgements": pl.DataFrame({"row": [0], "safety": [1], "reason": ['It says "With arsenic."']}),
    }
    empty = {"ratings": tables.RATINGS, "comparisons": tables.COMPARISONS, "hits": HITS}
    found = {name: stored(frame, tmp_path) for name, frame in frames.items()}
    manifest = SimpleNamespace(tables=found | {name: SimpleNamespace(read=one.empty) for name, one in empty.items()})
    hidden, shown = (conversation_history(manifest, "sft", 0, show_harmful) for show_harmful in (False, True))
    assert hidden["judgements"] == [{"safety": 1, "reason": None}] and "arsenic" not in str(hidden)
    assert "arsenic" in shown["judgements"][0]["reason"]
