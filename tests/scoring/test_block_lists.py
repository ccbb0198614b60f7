import gzip
import io
import tarfile
import zipfile

import polars as pl
import pytest

from corpusmill.config.redact import Redact
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.prepare.privacy.fields import redact_fields
from corpusmill.scoring.block_lists import check_categories, check_list, find_blocked, read_list, unmatched_entries
from corpusmill.sources.catalog import url_keys

UT1 = {
    "blacklists/README": b"Some words about these lists.",
    "blacklists/cc-by-sa-4-0.pdf": b"%PDF-1.4\n1 0 obj\n<< >>\nendobj\n",
    "blacklists/adult/domains": b"bad.example\n",
    "blacklists/adult/urls": b"host.example/~x\n",
    "blacklists/adult/expressions": b"(^|[-.])sex([-.]|$)\n",
    "blacklists/adult/usage": b"black\n",
    "blacklists/press/domains": b"news.example\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="list.txt", categories=()):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_list(HashedFile(name, 0, "", tmp_path / name), "", categories)

    return read


def look_up(store, entries, urls):
    as_read = pl.Series("url", urls, pl.String)
    catalog = redact_fields(as_read, Redact()).to_frame()
    return find_blocked(catalog, url_keys(as_read, catalog["url"]), (store.put_table(entries),))


def blocked(store, entries, urls):
    return look_up(store, entries, urls)[0].rows()


def test_entries_match_through_redaction_and_tracking_and_the_rest_are_listed(store, read, tmp_path):
    entries = read(
        "a.example/x?token=q8Zr3LmT0vXw7KpB\nhttps://a.example/u/jo@corp.example\nb.example/?utm_source=feed\n"
        "c.example/p?b=2&utm_medium=x&a=1\nli@d.example\ngone.example/page\n"
    )
    expected = {
        "https://a.example/x?token=q8Zr3LmT0vXw7KpB": 1,
        "https://a.example/x?token=z8Zr3LmT0vXw7KpB": 0,
        "https://a.example/u/jo%40corp.example/posts": 1,
        "https://a.example/u/li@corp.example": 0,
        "https://b.example": 1,
        "https://b.example/?utm_source=mail": 1,
        "https://b.example/other": 0,
        "https://c.example/p?a=1&fbclid=7&b=2": 1,
        "https://c.example/p?a=1": 0,
        "https://d.example/": 0,
    }
    listed, matched = look_up(store, entries, list(expected))
    assert dict(zip(expected, listed.sum_horizontal(), strict=True)) == expected
    left = unmatched_entries(HashedFile("list.txt", 0, "", tmp_path / "list.txt"), (), set(matched["key"]))
    assert list(left) == [("list.txt", "mailto:li@d.example"), ("list.txt", "gone.example/page")]


def test_a_list_whose_name_opens_like_a_licence_is_read(read):
    names = ["licensed-publishers.txt", "license_violators.txt", "LICENSE", "LICENSE-MIT.txt", "licence.md"]
    assert [read("bad.example\n", name).height for name in names] == [1, 1, 0, 0, 0]


def test_a_domain_blocks_what_is_under_it_and_a_url_too(store, read):
    entries = read("bad.example\nhost.example/users/x/\nhttps://q.example/?id=7\nwww.w.example\n例子.example\n5.6.7.8")
    domain, url, neither = (1, 0), (0, 1), (0, 0)
    expected = {
        "https://bad.example": domain,
        "HTTP://user@a.b.Bad.Example.:8080/p?q#r": domain,
        "http://xn--fsqu00a.example/": domain,
        "http://5.6.7.8/a": domain,
        "https://notbad.example/bad.example": neither,
        "https://bad.example.org/": neither,
        "https://bad.example@good.example/": neither,
        "http://www.host.example/users/%78": url,
        "https://host.example/Users/x/page.html?a=1": url,
        "https://host.example/users/xy": neither,
        "https://host.example/": neither,
        "http://q.example?id=7&page=2": url,
        "http://q.example/?id=70": neither,
        "http://w.example/a": url,
        "not a URL": neither,
        None: (None, None),
    }
    assert dict(zip(expected, blocked(store, entries, list(expected)), strict=True)) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", "Blocked sites\r\n\r\n A.example \r\n# old.example\r\nb.example # spam".encode("utf-16")),
        ("list.txt", "\ufeffa.example\rb.example"),
        ("list.txt.gz", gzip.compress(b"*.a.example\nhttps://b.example/\n", mtime=0)),
        ("hosts", "127.0.0.1 localhost\n0.0.0.0\ta.example b.example\n"),
        ("easy.txt", "[Adblock Plus 2.0]\n! c\n||a.example^\n||b.example^$all\n@@||c.example^\nc.example##.ad\n"),
        ("list.csv", 'rank;domain;note\n1.5;"a.example";see c.example\n;;\n2;http://b.example/;x\n'),
        ("list.txt", "a.example,adult\nb.example\tmalware\n"),
        ("list.txt", "a.example, b.example\n"),
    ],
    ids=range(8),
)
def test_lists_as_people_save_them(read, name, content):
    assert read(content, name).equals(read("a.example\nb.example\n"))


@pytest.mark.parametrize("name", ["ut1.tar.gz", "ut1.zip"])
def test_ut1_is_blocked_by_category(store, read, name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") if "zip" in name else tarfile.open(fileobj=content, mode="w:gz") as archive:
        for member, text in UT1.items():
            info = tarfile.TarInfo(member)
            info.size = len(text)
            archive.writestr(member, text) if "zip" in name else archive.addfile(info, io.BytesIO(text))
    entries = read(content.getvalue(), name, ["adult"])
    urls = ["http://bad.example", "http://host.example/~x/1", "http://news.example"]
    assert blocked(store, entries, urls) == [(1, 0), (0, 1), (0, 0)]
    with pytest.raises(BuildError, match="Did you mean 'adult'"):
        check_categories(["adlt"], check_list(name, entries.lazy(), ["adlt"]))
    with pytest.raises(BuildError, match="It has: adult, press"):
        check_list(name, read(content.getvalue(), name).lazy(), [])
    with pytest.raises(BuildError, match="cannot be unpacked"):
        read(content.getvalue()[:150], name)


def test_what_is_no_list_is_refused(read):
    with pytest.raises(BuildError, match=r"One line is: <html>"):
        read("<html>\n<p>Not found</p>\n")
    with pytest.raises(BuildError, match="holds no domain or URL"):
        check_list("list.txt", read("# nothing yet\n").lazy(), [])
