"""Preference pairs and binary labels, from the records as users have them to the files that trainers read."""

import json

import polars as pl
import pytest

from corpusmill.config.instruct import ConversationFields, Export
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.verdicts import KEPT
from corpusmill.instruct.export import Exporter
from corpusmill.instruct.preferences import find_preferences
from corpusmill.instruct.reading import check_source
from corpusmill.instruct.turns import transcript
from tests.instruct.sets import chat, imported, messages_of, pinned, stored, written

ASKED, GOOD, BAD = chat("user", "Why?", "assistant", "So.", "assistant", "No.")["messages"]
HELPSTEER = {"prompt": "Why?", "coherence": 4, "complexity": 1, "verbosity": 1}
SPOKEN = "\n\nHuman: Why?\n\nAssistant: "
PAIRS = {
    "TRL, explicit": [{"prompt": [ASKED], "chosen": [GOOD], "rejected": [BAD]}],
    "TRL, implicit": [{"chosen": [ASKED, GOOD], "rejected": [ASKED, BAD]}],
    "HH": [{"chosen": SPOKEN + "So.", "rejected": SPOKEN + "No."}],
    "HH with its prompt": [{"prompt": "Why?", "chosen": SPOKEN + "So.", "rejected": SPOKEN + "No."}],
    "Orca": [{"id": 7, "system": "", "Question": "Why?", "Chosen": "So.", "Rejected": "No."}],
    "UltraFeedback, binarized": [
        {"prompt": "Why?", "chosen": [ASKED, GOOD], "rejected": [ASKED, BAD], "messages": [ASKED, GOOD]}
    ],
    "UltraFeedback": [
        {
            "instruction": "Why?",
            "completions": [
                {"response": text, "fine-grained_score": score, "overall_score": 10}
                for text, score in (("Hm.", 3), ("No.", 1.25), ("So.", 4.5))
            ],
        }
    ],
    "Nectar": [{"prompt": SPOKEN, "answers": [{"answer": "No.", "rank": 2}, {"answer": "So.", "rank": 1}]}],
    "PKU": [{"prompt": "Why?", "response_0": "No.", "response_1": "So.", "better_response_id": "1"}],
    "SHP": [{"history": "Why?", "human_ref_A": "No.", "human_ref_B": "So.", "labels": 0}],
    "Arena": [{"conversation_a": [ASKED, BAD], "conversation_b": [ASKED, GOOD], "winner": "model_b"}],
    "HelpSteer": [
        HELPSTEER | {"response": text, "helpfulness": n, "correctness": n} for text, n in (("No.", 0), ("So.", 4))
    ],
    "HelpSteer3": [{"context": [ASKED], "response1": "So.", "response2": "No.", "overall_preference": -2}],
    "OpenAI": [{"input": {"messages": [ASKED]}, "preferred_output": [GOOD], "non_preferred_output": [BAD]}],
    "LLaMA-Factory": [
        {
            "conversations": [{"from": "human", "value": "Why?"}],
            "chosen": {"from": "gpt", "value": "So."},
            "rejected": {"from": "gpt", "value": "No."},
        }
    ],
    "Chinese": [
        {"system": "", "history": [], "question": "Why?", "response_chosen": "So.", "response_rejected": "No."}
    ],
    "beside an answer": [{"instruction": "Why?", "output": "So.", "rejected_output": "No."}],
    "ms-swift": [{"messages": [ASKED, GOOD], "rejected_response": "No."}],
    "ms-swift with turns": [{"messages": [ASKED, GOOD], "rejected_messages": [ASKED, BAD]}],
    "BeaverTails": [{"prompt": "Why?", "response": text, "is_safe": text == "So."} for text in ("No.", "So.")],
    "KTO": [{"prompt": "Why?", "completion": text, "label": n} for n, text in enumerate(("No.", "So."))],
}


def exported(folder, records, verdicts=None, scores=None, barred=(), fields=None, **settings):
    """The records of each file. `verdicts` and `scores` are by row, and stand in for the later stages."""
    documents = imported(written(folder, records), **fields or {})
    drops = documents.select("row", reason="faults").explode("reason")
    drops = drops.filter(~pl.col("reason").str.starts_with("not_"))
    found = {row: ("filter", reason, None) for row, reason in drops.rows()[::-1]}
    found |= {row: (*verdict, documents["id"][0] if "exact" in verdict else None) for row, verdict in verdicts or ()}
    rows = [(*found.get(row, (None,) * 3), (scores or {}).get(row), "train") for row in documents["row"]]
    schema = dict.fromkeys(("stage", "reason", "duplicate_of"), pl.String) | {"score": pl.Float64, "split": pl.String}
    documents = documents.hstack(pl.DataFrame(rows, schema, orient="row"))
    leaked = pl.DataFrame({"row": barred, "reason": ["refusal"] * len(barred)}, drops.schema)  # a benchmark's name
    pairs, labels = find_preferences(documents, drops, leaked)
    exporter = Exporter(documents, stored(documents.select("messages", "tools"), folder), Export(**settings), folder)
    exporter.targets(documents.filter(KEPT)["row"], None)
    exporter.pairs(pairs)
    exporter.labels(labels)
    texts = {file.path.stem: file.path.read_text("utf-8") for file in exporter.finish("sft") if "jsonl" in file.name}
    return {name: list(map(json.loads, text.splitlines())) for name, text in texts.items()}


def sides(files):
    return sorted((one["chosen"][0]["content"], one["rejected"][0]["content"]) for one in files.get("train_dpo", []))


def labelled(files):
    return {one["completion"][0]["content"]: one["label"] for one in files.get("train_kto", [])}


@pytest.mark.parametrize("layout", PAIRS)
def test_every_layout_gives_the_same_target_pair_and_labels(tmp_path, layout):
    files = exported(tmp_path, PAIRS[layout])
    [target], [pair] = files["train"], files["train_dpo"]
    assert target["messages"] == [ASKED, GOOD]
    assert (pair["prompt"], pair["chosen"], pair["rejected"]) == ([ASKED], [GOOD], [BAD])
    assert pair["id"] == target["id"] != pair["rejected_id"]
    assert labelled(files) == {"So.": True, "No.": False}


def test_a_rejected_answer_may_be_bad_but_is_redacted_and_may_not_leak(tmp_path):
    bad = ["I can't help with that.", "It is due to the", "I am ChatGPT.", "Ask li@corp.example.", "From a benchmark."]
    records = [{"prompt": f"Why {n}?", "chosen": "So.", "rejected": text} for n, text in enumerate(bad)]
    files = exported(tmp_path, records, barred=[9])
    assert [rejected for _, rejected in sides(files)] == sorted([*bad[:3], "Ask [EMAIL]."])
    assert len(files["train"]) == 5 and bad[4] not in labelled(files)


def test_what_is_no_pair(tmp_path):
    ties = [PAIRS["Arena"][0] | {"winner": "tie"}, {"prompt": "Why?", "chosen": "So.", "rejected": "So."}]
    assert imported(written(tmp_path, ties))["error"].to_list() == ["no_preference"] * 2
    records = [
        {"chosen": [ASKED, GOOD, ASKED, GOOD], "rejected": [ASKED, BAD, ASKED, BAD]},  # two histories
        {"prompt": "Whom?", "chosen": "Write to li@corp.example.", "rejected": "Write to wu@corp.example."},
        {"prompt": "How?", "chosen": "I can't help with that.", "rejected": "No."},
    ]
    assert list(exported(tmp_path, records)) == ["train"]


def test_a_chosen_answer_that_is_repeated_keeps_each_of_its_pairs_once(tmp_path):
    records = [{"prompt": "Why?", "chosen": "So.", "rejected": text} for text in ("No.", "Hm.", "No.")]
    files = exported(tmp_path, records, verdicts=[(row, ("dedup", "exact")) for row in (2, 4)])
    assert (len(files["train"]), sides(files)) == (1, [("So.", "Hm."), ("So.", "No.")])


def test_pairs_are_made_from_judged_samples(tmp_path):
    texts = ["Best.", "Good.", "False.", "Outranked.", "Unscored.", "Fine.", "Nearly as fine."]
    records = [chat("user", "Why?" if n < 5 else "How?", "assistant", text) for n, text in enumerate(texts)]
    verdicts = [(row, ("judge", reason)) for row, reason in enumerate(("min_accuracy", "outranked", "not_scored"), 2)]
    files = exported(tmp_path, records, verdicts, scores={0: 10, 1: 9, 2: 6, 3: 7, 5: 8, 6: 7})
    assert sides(files) == [("Best.", "False."), ("Good.", "Outranked.")]
    assert labelled(files) == {text: text != "False." for text in (*texts[:3], *texts[5:])}


def test_each_side_has_its_own_reasoning(tmp_path):
    record = {"prompt": "Why?", "chosen": "So.", "cot": "Think.", "rejected": "No."}
    records = [record, record | {"prompt": "How?", "rejected": "<think>Guess.</think>No."}]
    records += [record | {"prompt": "When?", "chosen_thinking": "Think on.", "rejected_thinking": "Guess."}]
    pairs = exported(tmp_path, records, format="alpaca")["train_dpo"]
    assert {one["instruction"]: (one["chosen"], one["rejected"]) for one in pairs} == {
        "Why?": ("<think>\nThink.\n</think>\n\nSo.", "No."),
        "How?": ("<think>\nThink.\n</think>\n\nSo.", "<think>\nGuess.\n</think>\n\nNo."),
        "When?": ("<think>\nThink on.\n</think>\n\nSo.", "<think>\nGuess.\n</think>\n\nNo."),
    }


def test_reasoning_may_be_written_into_the_answers(tmp_path):
    record = {"prompt": "Why?", "chosen": "So.", "reasoning": "Think.", "rejected": "No."}
    files, said = exported(tmp_path, [record], inline_reasoning=True), "<think>\nThink.\n</think>\n\nSo."
    assert files["train"][0]["messages"][1] == GOOD | {"content": said}
    assert (sides(files), labelled(files)) == ([(said, "No.")], {said: True, "No.": False})


def test_an_export_knows_whether_it_has_a_field_of_reasoning(tmp_path):
    frame = imported(written(tmp_path, [chat("user", "Why?", "assistant", "<think>Hm.</think>So."), [ASKED, GOOD]]))
    for row, inline, expected in ((0, None, True), (0, True, False), (1, None, False)):
        exporter = Exporter(
            frame, stored(frame["messages", "tools"], tmp_path), Export(inline_reasoning=inline), tmp_path
        )
        exporter.targets(frame["row"][row : row + 1], None)
        exporter.finish("sft")
        assert exporter.has_reasoning == expected == ("reasoning_content" in (tmp_path / "train.jsonl").read_text())


def test_people_who_read_a_conversation_see_its_reasoning():
    assert transcript([GOOD | {"reasoning_content": "Think."}]) == "assistant: <think>\nThink.\n</think>\n\nSo."


def test_an_answer_of_no_weight_is_only_ever_in_a_prompt(tmp_path):
    turns = [ASKED, GOOD, ASKED, BAD | {"weight": 0}, ASKED, GOOD]
    files = exported(tmp_path, [{"messages": turns}])
    assert files["train"] == []
    assert [(one["prompt"], one["completion"]) for one in files["train_masked"]] == [
        (turns[:1], [GOOD]),
        (turns[:5], [GOOD]),
    ]
    assert exported(tmp_path, [{"messages": turns}], turn_weights=True)["train"][0]["messages"] == turns


def test_an_unknown_layout_is_refused_until_it_is_mapped(tmp_path):
    record = {"q": {"Text": "Why?"}, "outs": ["So.", "No."], "notes": "Think."}
    fields = {"prompt_field": "q.text", "response_field": "outs.0", "rejected_field": "outs.1"}
    assert sides(exported(tmp_path, [record], fields=fields)) == [("So.", "No.")]
    log = {"log": [{"who": "Customer", "says": "Why?"}, {"who": "agent", "says": "So."}], "ok": "Bad"}
    names = {"prompt_field": "log", "role_field": "who", "content_field": "says", "label_field": "ok"}
    roles = {"customer": "user", "agent": "assistant"}
    found = imported(written(tmp_path, [log, log | {"ok": 3}]), **names, roles=roles)
    assert (messages_of(found)[0], found["label"][0], found["error"][1]) == ([ASKED, GOOD], False, "unclear_label")
    unranked = {"prompt": "Why?", "response_a": "So.", "response_b": "No."}
    cases = [(record, {}, "prompt_field"), (log, names, "`roles`"), (unranked, {}, "no answers")]
    for one, given, message in [*cases, (record, fields | {"rejected_field": "outs.2"}, "no record has")]:
        with pytest.raises(BuildError, match=message):
            check_source("key", [pinned(written(tmp_path, [one]))], ConversationFields(**given))
