"""A page's own metadata: title, date, canonical URL and licence. The same for every extractor."""

import datetime
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from corpusmill.config.licences import spdx_id
from corpusmill.sources import opt_out

_TITLE_NAMES = ("og:title", "twitter:title", "citation_title", "dc.title")
_DATE_NAMES = (
    *("article:published_time", "datepublished", "og:published_time", "citation_publication_date", "citation_date"),
    *("pubdate", "publishdate", "publish_date", "publish-date", "parsely-pub-date", "sailthru.date", "dcterms.issued"),
    *("dc.date.issued", "dcterms.created", "dc.date", "dcterms.date", "date"),
)
_LICENCE_NAMES = ("license", "dc.rights", "dcterms.license", "dcterms.rights")
_WISH_ATTRIBUTES = frozenset(("name", "property", "http-equiv"))
_MAX_LINKS = 50  # to licences; judging one reads all the text around it
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)")
_LINKED_DATA_DATE = re.compile(r'"datePublished"\s*:\s*"([^"]{8,40})"')
_LINKED_DATA_TYPE = re.compile(r'"@type"\s*:[\s\[]*"(\w+)')
_COMMONS_ID = re.compile(r"CC[-0][A-Z\d.-]+")
_CREDIT = re.compile(r"caption|credit|photo|image|attribution", re.I)
_CREDIT_TEXT = re.compile(
    r"\b(?:photo|image|picture|foto|bild|flickr|wikimedia commons|icons?\b|music)|图片|照片", re.I
)


class Metadata(NamedTuple):
    title: str | None = None
    published: datetime.date | None = None
    canonical_url: str | None = None
    licence: str | None = None
    summary: str = ""
    kinds: str = ""  # its Open Graph and schema.org types, and the software that made it
    opts_out: bool = False  # of training


def read_metadata(tree: LexborHTMLParser, url: str | None) -> Metadata:
    stated: dict[str, str] = {}
    kinds: list[str] = []
    marks: list[str] = []
    other_marks: list[str] = []
    wishes: list[tuple[str, str]] = []
    links = 0
    for node in tree.css('meta, link, title, time, script, a[href*="creativecommons.org/"]'):
        tag, attributes = node.tag, node.attributes
        if tag == "meta":
            name = attributes.get("property") or attributes.get("name") or attributes.get("itemprop")
            if name and (content := attributes.get("content")):
                stated.setdefault(name.strip().lower(), content)
            for key in attributes.keys() & _WISH_ATTRIBUTES:
                if (name := (attributes[key] or "").strip().lower()) in opt_out.NAMES:
                    wishes.append((name, attributes.get("content") or ""))
        elif tag == "time":
            if "pubdate" in attributes or attributes.get("itemprop") == "datePublished":
                stated.setdefault("datepublished", attributes.get("datetime") or "")
            stated.setdefault("<time>", attributes.get("datetime") or "")
        elif tag == "title":
            stated.setdefault("<title>", node.text())
        elif tag == "script":
            if found := _LINKED_DATA_DATE.search(linked_data := node.text()):
                stated.setdefault("datepublished", found[1])
            kinds += _LINKED_DATA_TYPE.findall(linked_data)
        else:
            relations, target = (attributes.get("rel") or "").lower().split(), attributes.get("href") or ""
            if tag == "link" and "canonical" in relations:
                stated.setdefault("<canonical>", target)
            elif tag == "link" and "license" in relations:
                stated.setdefault("license", target)
            elif tag == "a" and (links := links + 1) <= _MAX_LINKS and not _credits_a_picture(node):
                (marks if "license" in relations else other_marks).append(target)

    titles = (" ".join(stated.get(name, "").split()) for name in (*_TITLE_NAMES, "<title>"))
    dates = map(_date, [*(stated.get(name) for name in _DATE_NAMES), url, stated.get("<time>")])
    own_marks = [stated.get(name, "") for name in _LICENCE_NAMES]
    return Metadata(
        next((title[:1000] for title in titles if title), None),
        next(filter(None, dates), None),
        _absolute(stated.get("<canonical>"), url),
        _licence(own_marks) or _licence(marks) or _licence(other_marks),
        stated.get("description") or stated.get("og:description") or "",
        " ".join([*dict.fromkeys(kinds), stated.get("og:type", ""), stated.get("generator", "")]).lower(),
        "noai" in opt_out.wishes_of(wishes),
    )


def _credits_a_picture(link: LexborNode) -> bool:
    """The licence of a borrowed photograph is not that of the text around it."""
    if (parent := link.parent) and len(text := parent.text()) < 400 and _CREDIT_TEXT.search(text):
        return True
    for _ in range(3):
        if parent is None or parent.tag == "body":
            break
        if parent.tag == "figure" or _CREDIT.search(f"{parent.tag} {parent.attributes.get('class')}"):
            return True
        parent = parent.parent
    return False


def _date(value: str | None) -> datetime.date | None:
    """Only with the year first: 01/02/2024 could be either of two days."""
    if value and (found := _DATE.search(value)):
        with suppress(ValueError):
            return datetime.date(*map(int, found.groups()))
    return None


def _absolute(target: str | None, url: str | None) -> str | None:
    with suppress(ValueError):
        if target and (joined := urljoin(url or "", target.strip())).startswith(("http://", "https://")):
            return joined
    return None


def _licence(targets: list[str]) -> str | None:
    """The SPDX identifier that the links agree on. A page that links to several licences is only about them."""
    names = {name for target in targets if target and _COMMONS_ID.fullmatch(name := spdx_id(target[:200]) or "")}
    return names.pop() if len(names) == 1 else None
