"""A takedown, and then a search for the text in every file of the workspace and the remote but the raw data."""

import io
import shutil

import polars as pl
import pytest
from huggingface_hub import hf_hub_download

from corpusmill.prepare.tokens.codecs import TokenizerChoice, load_codec
from tests.prose import documents
from tests.tokens.vocabularies import pinned
from tests.workspace import Workspace

pytestmark = pytest.mark.heavy

TEXTS = documents(60, sentences=20)
MARKS = ["Zebulon Quackenbush", "Ottoline Fairweather", "Barnaby Thistlewood", "Persephone Winterbottom"]
BY_URL, BY_ID, BY_DOMAIN, LATER = (
    f"{text} It was {mark} who did it. {text[:60]}" for text, mark in zip(TEXTS, MARKS, strict=False)
)


def holders(folder, mark):
    """The files that have these words as text or as tokens."""
    gpt2 = TokenizerChoice(None, (pinned(hf_hub_download("openai-community/gpt2", "tokenizer.json")),), None)
    forms = [mark.encode(), load_codec(gpt2).encode(f" {mark}").astype("<u2").tobytes()]
    found = []
    for path in folder.rglob("*"):
        if path.is_file() and path.relative_to(folder).parts[0] != "raw":
            content = path.read_bytes()
            if content.startswith(b"PAR1"):
                pl.read_parquet(content).write_ipc(plain := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
                content = plain.getvalue()
            found += [path] if any(form in content for form in forms) else []
    return found


def taken_down(workspace):
    return sorted(workspace.documents().filter(reason="takedown", stage="extract", text="")["url"])


def test_a_takedown_reaches_copies_later_builds_the_remote_and_a_clone(workspace, tmp_path):
    remote = tmp_path / "remote"
    pages = [{"url": f"https://site{number}.org/", "text": text} for number, text in enumerate(TEXTS[4:])]
    workspace.write_jsonl("raw/web/a.jsonl", pages)
    workspace.corpusmill("add", "web", "raw/web", "--profile", "prose")
    workspace.set({"perplexity.text": ["raw/web"]})
    workspace.dvc("remote", "add", "--default", "shared", remote)
    workspace.dvc("repro")
    workspace.commit("Before it came")
    workspace.dvc("push")
    innocent = (workspace.root / "data/dataset/train.bin").read_bytes()

    listed = [
        {"url": "https://a.org/story", "title": MARKS[0], "text": BY_URL},
        {"url": "https://b.org/mirror", "text": BY_URL.replace(" the ", " a ", 1)},
        {"url": "https://c.org/comments", "text": f"{BY_URL}\n\n{documents(1, seed=9, sentences=20)[0]}"},
        {"url": "https://d.org/", "id": "post-7", "text": BY_ID},
        {"url": "https://news.e.org/1", "text": BY_DOMAIN},
    ]
    workspace.write_jsonl("raw/web/b.jsonl", listed)
    workspace.dvc("repro")
    workspace.commit("With it")
    workspace.dvc("push")
    assert len(holders(remote, MARKS[0])) >= 3  # the text, its tokens and the dataset
    clone = Workspace(tmp_path / "clone")
    workspace.run("git", "clone", ".", clone.root)
    clone.dvc("pull", "--allow-missing")

    (requests := tmp_path / "requests.txt").write_text("e.org\nhttps://f.org/later\nnonsense\n")
    said = " ".join(
        workspace.corpusmill("takedown", "HTTP://www.A.org/story/?utm_source=x", "post-7", requests).split()
    )
    assert "this URL matched 1 record, with 1 copy" in said
    assert "post-7: this id matched 1 record" in said
    assert "e.org: this domain matched 1 record" in said
    assert "f.org/later: matched nothing" in said
    assert "nonsense: matched nothing" in said
    assert taken_down(workspace) == sorted(page["url"] for page in listed)
    assert workspace.documents()["kept"].sum() == len(pages)
    assert not any(holders(workspace.root / "data", mark) for mark in MARKS)
    [written] = (workspace.root / "takedowns").iterdir()
    assert "org" not in [word for line in written.read_text().splitlines() for word in line.split(".")]

    later = [
        {"url": "https://g.org/repost", "text": f"Reposted. {BY_ID}"},
        {"url": "https://f.org/later", "text": LATER},
        {"url": "https://h.org/its-copy", "text": f"{LATER} The end."},
    ]
    workspace.write_jsonl("raw/more.jsonl", later)
    workspace.corpusmill("add", "more", "raw/more.jsonl", "--profile", "prose")
    workspace.dvc("repro")
    assert taken_down(workspace) == sorted(page["url"] for page in listed + later)

    assert "Nothing was removed" in workspace.corpusmill("takedown", "--purge", fails=True)
    assert holders(remote, MARKS[0])
    said = workspace.corpusmill("takedown", "--purge", "--yes")
    assert all(name in said for name in ("With it", "b.jsonl", "more.jsonl"))
    assert "Before it came" not in said
    assert "a.jsonl" not in said
    workspace.commit("Take down")
    workspace.dvc("push")
    assert [path for mark in MARKS for place in (workspace.root, remote) for path in holders(place, mark)] == []
    assert all(mark not in workspace.run("git", "log", "--all", "--patch") for mark in MARKS)
    workspace.corpusmill("verify")

    clone.run("git", "pull")
    clone.dvc("pull", "--allow-missing")
    clone.corpusmill("takedown", "--purge", "--yes")
    assert [path for mark in MARKS for path in holders(clone.root, mark)] == []
    clone.run("git", "checkout", "HEAD~2")
    clone.dvc("pull", "--allow-missing")
    assert (clone.root / "data/dataset/train.bin").read_bytes() == innocent

    shutil.rmtree(workspace.root / "takedowns")  # no cached shard may keep a document out
    workspace.dvc("repro", "retention")
    assert taken_down(workspace) == []
