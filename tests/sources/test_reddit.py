"""Reddit's dumps as threads."""

import json

import pytest
from xopen import zstd

from corpusmill.config.sources import Extract, Layout, Source
from corpusmill.core.executor import Executor
from corpusmill.core.files import write_json
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pinning import make_pin, pin_source
from corpusmill.sources.profiles import guess_profile, is_reddit, read_sample
from corpusmill.sources.reading import read_source
from corpusmill.sources.record import Reading
from tests.sources.reader import jsonl, outcomes, pinned, read, tar, write
from tests.sources.server import serving


def submission(own="s1", selftext="How big?", **fields):
    usual = {
        "title": "Tanks &amp; taps",
        "author": "ada_example",
        "subreddit": "gardening",
        "created_utc": "1192450643",
    }
    return usual | {"id": own, "selftext": selftext} | fields


def comment(own, body, parent="t3_s1", **fields):
    return {"id": own, "body": body, "link_id": "t3_s1", "parent_id": parent, "author": "bob", "score": 1} | fields


def packed(*posts):
    """With the 2 GB window of the real dumps, which zstd refuses by default."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(jsonl(*posts).encode()) + compressor.flush()


FILES = {
    "RS_2020-01.zst": packed(
        submission(), submission("s2", "[removed]"), submission("s3", ""), submission("s4", author="AutoModerator")
    ),
    "RC_2020-01.zst": packed(
        comment("c1", "Small."),
        comment("c2", "Large.", score=9),
        comment("c3", "[deleted]", "t1_c2", author="[deleted]"),
        comment("c4", "Not so.", "t1_c3", author="[deleted]"),
        comment("c5", "Done.\n\n^(I'm a bot)"),
        comment("c6", "Secret", _meta={"was_deleted_later": True, "removal_type": "removed"}),
        comment("c7", "Lost", "t3_s9", link_id="t3_s9"),
        comment("c8", "Gone", "t3_s2", link_id="t3_s2"),
        {"id": "x"},
    ),
    "RC_2020-02.zst": packed(comment("c1", "Small."), comment("c9", "Why?", int("c1", 36), author="Talbot")),
}
THREAD = (
    "# Tanks & taps\n\nHow big?\n\n## Comment 1\n\nLarge.\n\n### Comment 2, replying to a missing comment\n\n"
    "Not so.\n\n## Comment 3\n\nSmall.\n\n### Comment 4, replying to 3\n\nWhy?"
)
OUTCOMES = [
    *("not_a_post", THREAD, "repeated", "deleted", "bot", "removed"),
    *("removed", "submission_left_out", "title_only", "bot", "no_submission"),
]


def test_every_post_is_in_a_thread_or_counted(tmp_path):
    for name, content in FILES.items():
        write(tmp_path / "loose" / name, content)
    assert outcomes(tmp_path / "loose", kind="reddit") == OUTCOMES
    assert outcomes(write(tmp_path / "all.tar", tar(FILES)), kind="reddit") == OUTCOMES
    records = read(tmp_path / "loose", kind="reddit")
    row = records.row(1, named=True)
    assert (row["url"], row["date"].year) == ("https://www.reddit.com/r/gardening/comments/s1/", 2007)
    assert json.loads(row["metadata"]) == {"subreddit": "gardening", "score": 0, "comments": 4, "over_18": False}
    assert "ada_example" not in str(records.rows())
    files = pinned(tmp_path / "loose")
    assert is_reddit(files) and not is_reddit(pinned(write(tmp_path / "a_comments.jsonl", jsonl({"body": "x"}))))
    assert guess_profile("talk", read_sample(files, Reading(Layout(kind="reddit"), Extract()))) == "web"


def test_remote_files_are_joined_too(tmp_path):
    workspace = Workspace(tmp_path, tmp_path)
    with serving({f"/dump/{name}": content for name, content in FILES.items()}) as site:
        source = Source(path=f"{site.url}/dump/", kind="reddit", keep_downloads=False)
        write_json(workspace.pin("far"), make_pin(workspace, source))
        files = pin_source(workspace, "far", source).files
        with Executor.temporary() as executor:
            assert THREAD in read_source(executor, "far", files, Reading(source.layout, Extract())).read()["text"]


def test_a_damaged_file_spoils_no_other(tmp_path):
    write(tmp_path / "a_comments.zst", FILES["RC_2020-01.zst"][:20]), write(tmp_path / "README.md", "About")
    write(tmp_path / "a_submissions.zst", packed(submission()))
    assert outcomes(tmp_path, kind="reddit") == ["unknown_format", "damaged_file", "# Tanks & taps\n\nHow big?"]


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("&gt; a &lt; b &amp;amp; c", "> a < b &amp; c"),
        ("Ask /u/cy or u/Cy\\_9, @bob, and ada_example.", "Ask /u/cy or [USER], [USER], and [USER]."),
        ("See [this](https://a.example/b_(c)) by https://www.reddit.com/user/someone/", "See this by [USER]"),
        ("du/dx is 5 u/ml, and `a[1](/b)` is bob", "du/dx is 5 u/ml, and `a[1](/b)` is bob"),
        ("    if a:\n        b()", "    if a:\n        b()"),
        ("Do you think I'm a bot? 你好", "Do you think I'm a bot? 你好"),
    ],
)
def test_text_is_as_shown_without_user_names(tmp_path, body, shown):
    [text] = outcomes(write(tmp_path / "a.jsonl", jsonl(comment("c1", body), submission())), kind="reddit")
    assert text.partition("## Comment 1\n\n")[2] == shown


def test_a_post_that_a_moderator_let_through_later_is_kept(tmp_path):
    restored = submission(removed_by_category="automod_filtered", _meta={"was_initially_deleted": True})
    assert outcomes(write(tmp_path / "a.jsonl", jsonl(restored)), kind="reddit") == ["# Tanks & taps\n\nHow big?"]
