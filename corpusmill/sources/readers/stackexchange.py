"""The Posts.xml of a Stack Exchange dump. A question with its answers, best first, is one document."""

import math
import re
from collections.abc import Iterator

from corpusmill.config.licences import spdx_id
from corpusmill.core.shards import HashedFile
from corpusmill.sources.crashes import parsed
from corpusmill.sources.fields import parse_date
from corpusmill.sources.readers.html.parsing import UnreadablePage, convert_html
from corpusmill.sources.record import Reading, Record, Span
from corpusmill.sources.streams import DAMAGE, open_utf8
from corpusmill.sources.threads import threads_on_disk
from corpusmill.sources.xml_trees import elements

_SITE = re.compile(
    r"(?:[a-z\d]+\.)*(?:stackexchange|stackoverflow|stackapps|superuser|serverfault|askubuntu)\.com|mathoverflow\.net"
)
_LICENCE_SINCE = {"2018-05-02": "CC-BY-SA-4.0", "2011-04-08": "CC-BY-SA-3.0", "": "CC-BY-SA-2.5"}
_FABRICATED = 1_000_000_001  # a fake question, with a fake answer, that recent dumps add to every site

Post = dict[str, str]


def read(file: HashedFile, span: Span | None, reading: Reading) -> Iterator[Record]:
    site = match[0] if (match := _SITE.search(file.name)) else None
    with threads_on_disk(reading.scratch) as threads:
        damage = None
        try:
            with open_utf8(file.path, None) as stream:
                for row in elements(stream, b"<row", b"/>", math.inf):
                    post = {} if isinstance(row, str) else row.attrib
                    thread = _number(post, "ParentId" if post.get("PostTypeId") == "2" else "Id")
                    if post.get("PostTypeId") in ("1", "2"):
                        threads.add(thread, post)
                    else:
                        yield Record(
                            thread, error=row if isinstance(row, str) else "not_a_thread", own_id=post.get("Id")
                        )
        except DAMAGE as error:
            damage = error
        for thread, posts in threads:
            yield _thread(thread, posts, site)
    if damage:
        raise damage


def _number(post: Post, name: str) -> int:
    written = post.get(name, "")
    return int(written) if re.fullmatch("-?[0-9]{1,18}" if name == "Score" else "[0-9]{1,18}", written) else 0


def _licence(post: Post, asked: str) -> str:
    """Each post has its own. Older dumps do not state it."""
    by_date = next(name for since, name in _LICENCE_SINCE.items() if post.get("CreationDate", asked) >= since)
    return spdx_id(post.get("ContentLicense", "")) or by_date


def _thread(number: int, posts: list[Post], site: str | None) -> Record:
    record = Record(number, own_id=str(number), url=site and f"https://{site}/questions/{number}")
    if not (question := next((post for post in posts if post["PostTypeId"] == "1"), None)):
        return record._replace(error="no_question")
    if number == _FABRICATED:
        return record._replace(error="fabricated")
    return parsed(_with_text, record, question, posts)


def _with_text(record: Record, question: Post, posts: list[Post]) -> Record:
    answers = sorted(
        (post for post in posts if post["PostTypeId"] == "2"),
        key=lambda post: (
            -_number(post, "Score"),
            post.get("Id") != question.get("AcceptedAnswerId"),
            _number(post, "Id"),
        ),
    )
    title, created = question.get("Title", ""), question.get("CreationDate", "")
    try:
        bodies, omitted = zip(*(convert_html(post.get("Body", "")) for post in (question, *answers)), strict=True)
    except UnreadablePage as fault:
        return record._replace(error=fault.reason)
    tags = re.findall(r"[^<>|]+", question.get("Tags", ""))
    return record._replace(
        text=f"# {title}\n\n" + "\n\n## Answer\n\n".join(bodies),
        raw=question.get("Body", "").encode(),
        title=title or None,
        omitted=sum(omitted),
        date=parse_date(created),
        licence=" AND ".join(sorted({_licence(post, created) for post in (question, *answers)})),
        metadata={"score": _number(question, "Score"), "answers": len(answers), "tags": tags},
    )
