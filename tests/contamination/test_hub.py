import json

from tests import prose


def test_a_data_set_of_the_hub_is_read_from_its_folder(workspace, tmp_path, monkeypatch):
    """The real client, offline, on a cache laid out as it leaves one."""
    repository, commit = tmp_path / "hub/datasets--owner--quiz", "c" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    for split, count in {"test": 3, "train": 5}.items():
        (folder := repository / "snapshots" / commit / split).mkdir(parents=True)
        items = (json.dumps({"question": text, "answer": "4"}) for text in prose.documents(count, sentences=2))
        (folder / "items.jsonl").write_text("\n".join(items))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "3 items" in workspace.corpusmill("add", "quiz", "hf://datasets/owner/quiz/test", "--kind", "eval")
    assert "fetching it failed" in workspace.corpusmill(
        "add", "no", "hf://datasets/owner/no", "--kind", "eval", fails=True
    )
