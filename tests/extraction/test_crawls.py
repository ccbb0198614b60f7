import datetime
import gzip
import hashlib
import json
import lzma
import random
import zlib
from collections import Counter

import pytest

from benchmarks.pages import real_pages
from corpusmill.sources.readers import warc
from corpusmill.sources.readers.html.charsets import to_utf8
from corpusmill.sources.readers.html.extraction import extract_html
from corpusmill.sources.responses import parse_response
from corpusmill.sources.warc_entries import Archive
from tests.extraction.crawls import PARAGRAPHS, entry, pack, page, pinned, read, reading, response

both_forms = pytest.mark.parametrize("name", ["crawl.warc", "crawl.warc.gz"])


def outcomes(records):
    return [record.error or record.url[-1] for record in records]


@pytest.mark.parametrize(
    ("opening", "error"),
    [
        ('<?xml version="1.0"?>\n<feed xmlns="http://www.w3.org/2005/Atom">', "not_html"),
        ('\ufeff<?xml version="1.0"?><?xml-stylesheet href="a.xsl"?><!-- made by <b> -->\n<rss>', "not_html"),
        ("<urlset>", "not_html"),
        ('<?xml version="1.0"?><!-- <rss> --><html>', None),
        ("<feed-reader>", None),
    ],
)
def test_a_feed_that_is_labelled_as_html_is_not_a_page(tmp_path, opening, error):
    body = f"{opening}<content><![CDATA[<p>{PARAGRAPHS[0]}</p><p>{PARAGRAPHS[1]}</p>]]></content>"
    [record] = read(tmp_path / "crawl.warc", entry(1, response(body.encode())))
    assert record.error == error


@both_forms
def test_each_fetch_is_a_record_with_text_or_a_reason(tmp_path, name):
    parts = pack(
        [
            entry(0, b"software: test", "warcinfo"),
            entry(1),
            entry(2, b"GET / HTTP/1.1\r\n\r\n", "request"),
            entry(3, response(page(), status="301 Moved")),
            entry(4, response(page(), status="404 Not Found")),
            entry(5, response(b"PK", content_type="application/zip")),
            entry(6, response(b""), "revisit"),
            entry(7, page().encode(), "resource", "text/html"),
            entry(8, "Plain wörds".encode(), "conversion", "text/plain"),
            entry(9, response(bytes(range(256)))),
        ],
        name,
    )
    records = read(tmp_path / name, b"".join(parts))
    assert outcomes(records) == ["1", "redirect", "http_error", "not_html", "revisit", "7", "8", "binary_content"]
    first = records[0]
    assert (first.position, first.own_id, first.snapshot) == (len(parts[0]), "<urn:test:1>", True)
    assert (first.date, first.title) == (datetime.datetime(2024, 5, 6, 7, 8, 9), "The last ferry")
    assert PARAGRAPHS[1] in first.text and "Privacy" not in first.text
    assert records[6].text == "Plain wörds"


@pytest.mark.parametrize(("name", "compress"), [("a.warc.gz", gzip.compress), ("a.warc.xz", lzma.compress)])
def test_a_file_compressed_as_a_whole_reads_like_a_plain_one(tmp_path, name, compress):
    content = b"".join(map(entry, range(3)))
    assert read(tmp_path / name, compress(content)) == read(tmp_path / "a.warc", content)


@both_forms
@pytest.mark.parametrize("kept", [3, 12, 40, 300, -20])
def test_a_cut_file_keeps_earlier_records_and_reports_the_damage(tmp_path, name, kept):
    *whole, last = pack([entry(number) for number in range(3)], name)
    assert outcomes(read(tmp_path / name, b"".join(whole) + last[:kept])) == ["0", "1", "damaged_record"]


@both_forms
@pytest.mark.parametrize("error", [-200, -2, 50, 2000, 10**15])
def test_a_wrong_length_costs_one_record(tmp_path, name, error):
    parts = pack([entry(number, length_error=error * (number == 1)) for number in range(5)], name)
    assert outcomes(read(tmp_path / name, b"".join(parts))) == ["0", "damaged_record", "2", "3", "4"]


@both_forms
def test_junk_between_records_is_reported_and_costs_none(tmp_path, name):
    first, second = pack([entry(0), entry(1)], name)
    assert outcomes(read(tmp_path / name, first + b"junk\n" * 40 + second)) == ["0", "damaged_record", "1"]


@both_forms
def test_spans_give_the_records_of_the_whole_file(tmp_path, name, monkeypatch):
    monkeypatch.setattr(warc, "SPAN_BYTES", 20_000)
    noise = random.Random(0).randbytes
    pictures = [entry(number, response(noise(3000), content_type="image/png")) for number in range(100, 180)]
    pages = [entry(number, length_error=90 * (number % 5 == 3)) for number in range(80)]
    parts = pack([one for pair in zip(pages, pictures, strict=True) for one in pair], name)
    crawled = entry(99, response(b"".join(pack(pictures, name)), content_type="application/warc"))
    parts.insert(50, gzip.compress(crawled, 0) if name.endswith(".gz") else crawled)
    assert b"".join(pack(pictures, name))[9000:19_000] in parts[50]  # its entries show through
    whole = read(tmp_path / name, b"".join(parts))
    file = pinned(tmp_path / name)
    spans = list(warc.split(file, reading()))
    assert len(spans) > 4
    assert [record for span in spans for record in warc.read(file, span, reading())] == whole


def chunked(body):
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:70], body[70:], b""))


@pytest.mark.parametrize(
    ("encode", "headers"),
    [
        (chunked, ["Transfer-Encoding: chunked"]),
        (lambda body: chunked(gzip.compress(body)), ["transfer-encoding: Chunked", "Content-Encoding: x-gzip"]),
        (zlib.compress, ["Content-Encoding: deflate"]),
        (lambda body: zlib.compress(body, wbits=-15), ["Content-Encoding: deflate"]),
        *((bytes, [f"Content-Encoding: {name}", "Transfer-Encoding: chunked"]) for name in ("gzip", "br", "zstd")),
    ],
)
def test_bodies_are_decoded_unless_the_crawler_did_it(encode, headers):
    body = page().encode()
    assert parse_response(response(encode(body), *headers), 1 << 20).body == body


def test_a_compression_bomb_is_too_large(tmp_path):
    bomb = response(gzip.compress(b"<p>" + b" " * (40 << 20), 1), "Content-Encoding: gzip")
    assert outcomes(read(tmp_path / "a.warc", entry(0, bomb) + entry(1))) == ["page_too_large", "1"]


CHINESE = "渡轮每天往返两次，到了冬天常常停航。岛上的居民按照船期安排生活，家家都备着过冬的粮食。" * 4
RUSSIAN = "Паром ходил на остров дважды в день, а зимой часто не ходил совсем. " * 4


@pytest.mark.parametrize(
    ("text", "encoding", "header", "meta"),
    [
        (CHINESE + "𠀀", "gb18030", "gb2312", None),
        (CHINESE, "gbk", "utf-8", None),
        (CHINESE, "gbk", "iso-8859-1", "gbk"),
        (CHINESE, "gbk", "iso-8859-1", None),
        (CHINESE, "utf-8", "gbk", "gbk"),
        (CHINESE, "utf-16", None, None),
        ("島へのフェリーは一日二便でした。", "iso-2022-jp", None, None),
        (RUSSIAN, "cp1251", None, None),
        (RUSSIAN, "koi8-r", "nonsense", "koi8-r"),
        ("Die Fähre fuhr zweimal täglich – “früher”.", "cp1252", "iso-8859-1", None),
        ("Die Fähre fuhr zweimal täglich über den Fluß.", "cp1252", "utf-8", "utf-8"),
    ],
)
def test_wrong_and_missing_charsets(text, encoding, header, meta):
    html = page(head=f'<meta charset="{meta}">' if meta else "", paragraphs=[text])
    assert to_utf8(html.encode(encoding), header).decode() == html


def test_one_bad_byte_does_not_change_the_encoding():
    assert to_utf8(b"\xff" + CHINESE.encode()[:-1]).decode() == f"\ufffd{CHINESE[:-1]}\ufffd"


def test_reencoded_pages_decode_to_their_originals(real_data):
    gold = map(json.loads, (real_data / "formats/reencoded.gold.jsonl").read_text().splitlines())
    for found, wanted in zip(
        Archive(real_data / "formats/reencoded.warc.gz").entries(0, 1e9, 1 << 24), gold, strict=True
    ):
        _, content_type, body = parse_response(found.block, 1 << 24)
        html = to_utf8(body, content_type.partition("charset=")[2])
        assert hashlib.sha256(html).hexdigest() == wanted["sha256_utf8"], wanted


FORMATS = {
    "aut/example.arc.gz": {None: 94, "not_html": 120, "not_a_page": 38, "http_error": 40, "redirect": 7},
    "aut/issue-493.warc": {None: 4, "not_html": 5, "revisit": 5, "redirect": 1},
    "cc-2024/whirlwind.warc.gz": {None: 1},
    "cc-2024/whirlwind.warc.wet.gz": {None: 1},
    "dolma/sample-0000.warc.gz": {None: 22, "not_a_page": 2},
    "resiliparse/clipped.warc.gz": {"damaged_record": 1},
    "resiliparse/clueweb-quirk.warc.gz": {None: 29},
    "resiliparse/warcfile.warc.gz": {None: 16},
    "warcio/example-bad-non-chunked.warc.gz": {None: 1, "revisit": 1},
    "warcio/example-iana.org-chunked.warc": {None: 1},
    "warcio/example-resource.warc.gz": {None: 1},
    "warcio/example-trunc.warc": {"damaged_record": 1},
    "warcio/example-wget-bad-target-uri.warc.gz": {None: 1, "not_a_page": 2},
    "warcio/example.arc": {None: 1},
    "warcio/example.arc.gz": {None: 1},
    "warcio/example.warc": {None: 1, "revisit": 1},
    "warcio/example.warc.gz": {None: 1, "revisit": 1},
}


@pytest.mark.parametrize(("name", "counts"), FORMATS.items())
def test_real_archives(real_data, name, counts):
    records = read(real_data / "formats" / name)
    assert Counter(record.error for record in records) == counts
    for record in records:
        assert not record.url.startswith("<") and record.text.count("\ufffd") < 5
        if record.url == "http://example.com/" and not record.error:
            assert "illustrative examples" in record.text


def test_reencoded_pages_give_the_text_of_their_originals(real_data):
    gold = list(map(json.loads, (real_data / "formats/reencoded.gold.jsonl").read_text().splitlines()))
    wanted = {line["original_url"] for line in gold}
    originals = {real.url: extract_html(real.content) for real in real_pages() if real.url in wanted}
    texts = [record.text for record in read(real_data / "formats/reencoded.warc.gz")]
    assert texts == [originals[line["original_url"]] for line in gold]
    assert all(texts)
