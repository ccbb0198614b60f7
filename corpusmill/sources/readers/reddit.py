"""Reddit's dumps, as Pushshift and Arctic Shift publish them. A submission with its comments is one document.

Submissions and comments lie in separate files, and a thread may go on in a later month, so all files are read together.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from numpy import base_repr

from corpusmill.core.shards import HashedFile
from corpusmill.sources.fetching.transfer import fetched
from corpusmill.sources.fields import parse_date
from corpusmill.sources.kinds import kind_of
from corpusmill.sources.readers import jsonl
from corpusmill.sources.record import Bundle, Reading, Record, Role, Row, Span, Wanted
from corpusmill.sources.streams import DAMAGE, reason_for_damage
from corpusmill.sources.threads import Threads, threads_on_disk

_OF_ONE_SUBREDDIT = re.compile(r"([A-Za-z_]+)_(?:submissions|comments)\.zst")
_NOT_A_DUMP = re.compile(r"\.(?:torrent|sha\d*(?:sums?)?|md5)$|(?:^|/)(?:readme|license|sha\d*sums)$", re.I)
_ID = re.compile(r"(?:t[13]_)?([0-9a-z]{1,12})")
_BOT_NAME = re.compile(
    r"(?:[-_](?i:bot)|[a-z\d]B(?:ot|OT))[-_\d]*$|^(?i:bot)[-_]|-ModTeam$"
    r"|^(?i:AutoModerator|autotldr|autowikibot|TotesMessenger|sneakpeekbot|haikusbot|VisualMod|SaveVideo)$"
)
_BOT_NOTICE = re.compile(
    r"^\W*(?:beep\W+b\w+p\W+)?i(?:['’]m| am) a bot\b|this action was performed automatically", re.I | re.M
)
_TAKEN_DOWN = re.compile(r"\s*\\?\[ ?(deleted|removed)(?: by [\w ]+?)?(?: in response[^\]]*)? ?\\?\]\s*", re.I)
_USER = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?reddit\.com/(?:u|user)/|(?<![\w/])(?:\\?/)?(?:u\\?/|r/u_)|(?<![\w/])/(?:U|user)/)"
    r"(?!\d+\b)(?:[A-Za-z\d-]|\\?_){3,20}(?:/[\w/?=&-]*)?"
)
_WORD = re.compile(r"@?(?:[A-Za-z\d-]|\\?_){3,}")
_LINK = re.compile(r"(`+)(?s:.*?)\1|(!?)\[([^\[\]\n]*)\]\((?:https?://|/|giphy\||emote\|)(?:[^()\n]|\([^()\n]*\))*\)")


class Post(NamedTuple):
    id: str
    parent: str | None  # the comment that it answers; empty if it answers the submission; None for the submission
    error: str | None
    text: str
    author: str  # only so that mentions of it can be removed
    score: int
    file: str
    line: int
    about: dict[str, Any]  # of a submission


class _Dump(Bundle):
    """Only stands for its `others`. They may be remote, and each is fetched and checked by itself."""

    url = None


def is_dump(file: HashedFile) -> bool:
    with suppress(*DAMAGE):
        for row in islice(_rows(file, None), 5) if kind_of(file.name) in (None, "jsonl") else ():
            if not isinstance(row, Record) and isinstance(post := row[1], dict):
                return "text" not in post and any(
                    names <= post.keys() for names in ({"id", "link_id", "body"}, {"id", "title", "selftext"})
                )
    return False


def gather(files: Sequence[HashedFile]) -> Iterator[HashedFile]:
    """The two files of one subreddit are a task of their own. All other files are one task."""
    groups = defaultdict(list)
    for file in files:
        if (kind := kind_of(file.name)) == "archive":
            yield file
        elif kind not in (None, "jsonl") or _NOT_A_DUMP.search(file.name):
            yield Bundle.of(file, error="unknown_format")
        else:
            named = _OF_ONE_SUBREDDIT.fullmatch(file.name.rpartition("/")[2])
            groups[named[1] if named else ""].append(file)
    for name in [name for name, group in groups.items() if name and len(group) == 1]:
        groups[""] += groups.pop(name)
    yield from (_Dump.of(group[0], *group) for group in groups.values())


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    """With a `span`, only that many records of each file are read, as a sample."""
    with threads_on_disk(reading.scratch) as threads:
        for part in getattr(file, "others", None) or [file]:
            with fetched(part):
                yield from _store(part, islice(_rows(part, reading.layout.encoding), span and span.end), threads)
        for _, rows in threads:
            posts = [Post(*row) for row in rows]
            if not span or any(post.parent is None for post in posts):
                yield from _thread(posts)


def _rows(file: HashedFile, encoding: str | None) -> Iterator[Row]:
    return jsonl.rows(file, Wanted(lambda name: Role.MAIN if name in ("body", "title") else Role.NONE, encoding))


def _store(file: HashedFile, rows: Iterator[Row], threads: Threads) -> Iterator[Record]:
    """Yields what is no post."""
    line = 0
    try:
        for row in rows:
            line = row[0]
            if isinstance(row, Record):
                yield row._replace(file=file.name)
            elif found := isinstance(row[1], dict) and _post(row[1], file.name, line):
                threads.add(int(found[0], 36), list(found[1]))
            else:
                yield Record(line, error="not_a_post", raw=ascii(row[1]).encode(), file=file.name)
    except DAMAGE as error:
        yield Record(line + 1, error=reason_for_damage(error), own_id=file.digest, file=file.name)


def _post(fields: dict[str, Any], file: str, line: int) -> tuple[str, Post] | None:
    """With the id of its thread."""
    own, author = _id(fields.get("id")), _string(fields.get("author"))
    parent, about = None, dict[str, Any]()
    if "link_id" in fields:
        thread, text = _id(fields["link_id"]), _string(fields.get("body"))
        parent = _id(fields.get("parent_id"))
        parent = "" if parent == thread and not str(fields.get("parent_id")).startswith("t1_") else parent
    else:
        thread, text = own if "title" in fields else "", _string(fields.get("selftext"))
        about = {name: _string(fields.get(name)) for name in ("title", "subreddit", "created_utc")}
        about["over_18"] = fields.get("over_18") in (True, "true")
    if not (own and thread):
        return None
    error = _fault(fields, author, text) or _fault({}, "", about.get("title", ""))
    score = int(written) if re.fullmatch("-?[0-9]{1,9}", written := str(fields.get("score"))) else 0
    return thread, Post(own, parent, error, "" if error else text, author, score, file, line, about)


def _id(value: object) -> str:
    """Some months have ids as numbers."""
    written = base_repr(value, 36).lower() if isinstance(value, int) else value
    return found[1] if isinstance(written, str) and (found := _ID.fullmatch(written)) else ""


def _string(value: object) -> str:
    return "" if value is None else str(value).encode(errors="replace").decode()


def _fault(fields: dict[str, Any], author: str, text: str) -> str | None:
    if gone := _TAKEN_DOWN.fullmatch(text):
        return gone[1].lower()
    later = fields["_meta"] if isinstance(fields.get("_meta"), dict) else {}  # from Arctic Shift's second visit
    # The text of a post that came back is restored, but its other fields are those of the first visit.
    removal = None if later.get("was_initially_deleted") else fields.get("removed_by_category")
    if later.get("was_deleted_later"):
        removal = later.get("removal_type") or "deleted"
    if removal and removal != "null":
        return "deleted" if removal in ("deleted", "author") else "removed"
    may_be_notice = "bot" in text or "automatically" in text
    is_bot = _BOT_NAME.search(author) or (may_be_notice and _BOT_NOTICE.search(text.replace("^", "")))
    return "bot" if is_bot else None


def _thread(posts: list[Post]) -> Iterator[Record]:
    """The document, then a record for each post that is not in it."""
    # Of the copies of a post, one that was taken down counts, then the latest by its file's name.
    posts.sort(key=lambda post: (bool(post.error), post.file, post.line))
    latest = {(post.parent is None, post.id): post for post in posts}
    submission = next((post for post in latest.values() if post.parent is None), None)
    comments = {post.id: post for post in latest.values() if post.parent is not None}
    written: dict[str, int] = {}
    if submission:
        yield _document(submission, comments, written)
    lost = "no_submission" if not submission else "submission_left_out" if submission.error else "no_text"
    for post in posts:
        is_copy = latest[post.parent is None, post.id] is not post
        if is_copy or (post.parent is not None and post.id not in written):
            own_id = f"{'t3' if post.parent is None else 't1'}_{post.id}"
            yield Record(post.line, error="repeated" if is_copy else post.error or lost, own_id=own_id, file=post.file)


def _document(submission: Post, comments: dict[str, Post], numbers: dict[str, int]) -> Record:
    """Fills in `numbers`, for each comment that is written."""
    about = submission.about
    subreddit = None if about["subreddit"].startswith("u_") else about["subreddit"] or None  # a user's own page
    url = f"https://www.reddit.com{f'/r/{subreddit}' if subreddit else ''}/comments/{submission.id}/"
    record = Record(
        submission.line, error=submission.error, own_id=f"t3_{submission.id}", url=url, file=submission.file
    )
    if submission.error:
        return record
    authors = {post.author.lower() for post in (submission, *comments.values())}
    title = " ".join(_as_shown(about["title"], authors).split())
    blocks = [_as_shown(submission.text, authors)]
    for comment in _in_reading_order(comments):
        if text := _as_shown(comment.text, authors):
            numbers[comment.id] = number = len(numbers) + 1
            target = numbers.get(comment.parent or "", "a missing comment")
            blocks += [
                f"### Comment {number}, replying to {target}" if comment.parent else f"## Comment {number}",
                text,
            ]
    if not any(blocks):
        return record._replace(error="title_only")
    return record._replace(
        text="\n\n".join(filter(None, [title and f"# {title}", *blocks])),
        raw=f"{about['title']}\n{submission.text}".encode(),
        title=title or None,
        date=parse_date(about["created_utc"]),
        metadata={
            "subreddit": subreddit,
            "score": submission.score,
            "comments": len(numbers),
            "over_18": about["over_18"],
        },
    )


def _in_reading_order(comments: dict[str, Post]) -> Iterator[Post]:
    """Each comment before its replies, and the highest score first."""
    replies = defaultdict(list)
    for comment in sorted(comments.values(), key=lambda post: (post.score, -int(post.id, 36))):
        replies[comment.parent if comment.parent in comments else ""].append(comment)
    waiting = replies[""]
    while waiting:
        yield (comment := waiting.pop())
        waiting += replies[comment.id]


def _as_shown(text: str, authors: set[str]) -> str:
    """A post's Markdown without the escapes of the dump, the targets of links, or user names."""

    def unnamed(word: re.Match[str]) -> str:
        name = word[0].replace("\\", "").lower()
        is_no_word = name[0] == "@" or "_" in name or (len(name) > 7 and not name.replace("-", "").isalpha())
        return "[USER]" if is_no_word and name.lstrip("@") in authors else word[0]

    text = text.replace("\r\n", "\n").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    text = text.replace("&#x200B;", "").replace("&nbsp;", " ")
    if "](" in text:
        text = _LINK.sub(lambda link: link[0] if link[1] else "" if link[2] else link[3], text)
    text = _USER.sub("[USER]", text) if "/" in text else text
    return (_WORD.sub(unnamed, text) if re.search(r"[@_]|[A-Za-z-]\d|\d[A-Za-z]", text) else text).strip("\n").rstrip()
