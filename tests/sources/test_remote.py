import gzip
import hashlib
import json
import re
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import polars as pl
import pytest

from corpusmill.cli import refresh
from corpusmill.config.base import Files
from corpusmill.config.sources import Extract, RecordFiles, Source
from corpusmill.core import retries
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_json
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.pinning import make_pin, pin, pin_source
from corpusmill.sources.corpora import Corpora
from corpusmill.sources.fetching import hosts, transfer
from corpusmill.sources.fetching.addresses import list_address
from corpusmill.sources.reading import read_file
from corpusmill.sources.record import Reading
from tests.object_store import object_store
from tests.servers import free_port, running
from tests.sources.reader import jsonl, write
from tests.sources.server import serving

TEXTS = [f"Document {number}" for number in range(50)]
CONTENT = jsonl(*TEXTS).encode()
COMMIT = "c" * 40


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between tries, which are recorded and not waited for."""
    recorded = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=recorded.append, time=time.time))
    return recorded


@pytest.fixture
def site():
    with serving({"/a.jsonl": CONTENT}) as site:
        yield site


class Remote:
    """A pinned source."""

    def __init__(self, folder, **keys):
        self.workspace, self.source = Workspace(folder, folder), Source(**{"keep_downloads": False} | keys)
        write_json(self.workspace.pin("web"), make_pin(self.workspace, self.source))
        self.files = pin_source(self.workspace, "web", self.source).files
        self.names = [file.name for file in self.files]

    def records(self):
        reading = Reading(self.source.layout, Extract())
        return [record for file in self.files for record in read_file(file, None, reading)]

    def texts(self):
        return [record.error or record.text for record in self.records()]


def test_a_download_waits_out_failures_and_resumes(tmp_path, site):
    remote = Remote(tmp_path, path=f"{site.url}/a.jsonl")
    assert remote.files[0].digest == f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
    site.requests.clear()
    site.faults["/a.jsonl"] = [503, 522, "drop", 503, 429, "drop"]
    assert remote.texts() == TEXTS
    half, more = len(CONTENT) // 2, len(CONTENT) // 2 + (len(CONTENT) - len(CONTENT) // 2) // 2
    ranges = [headers.get("Range") for _, _, headers in site.requests]
    assert ranges == [None] * 3 + [f"bytes={half}-"] * 3 + [f"bytes={more}-"]
    assert not any(remote.workspace.downloads.iterdir())


def test_a_host_that_ignores_ranges_or_stays_down(tmp_path, site):
    remote = Remote(tmp_path, path=f"{site.url}/a.jsonl")
    site.faults["/a.jsonl"] = ["drop", "no ranges"]
    assert remote.texts() == TEXTS
    site.faults["/a.jsonl"] = ["drop", *[503] * 7]
    with pytest.raises(BuildError, match="answers 503"):
        remote.texts()
    assert remote.texts() == TEXTS and "Range" in site.requests[-1][2]


@pytest.mark.parametrize("changed", [CONTENT.upper(), CONTENT + b"\n", CONTENT[:-9]], ids=["same size", "more", "less"])
def test_a_file_that_changed_is_refused(tmp_path, site, changed):
    remote = Remote(tmp_path, path=f"{site.url}/a.jsonl")
    site.files["/a.jsonl"] = changed
    with pytest.raises(BuildError, match=r"has changed.*corpusmill refresh"):
        remote.texts()


def test_a_kept_copy_needs_no_network_until_it_is_damaged(tmp_path, site):
    remote = Remote(tmp_path, path=f"{site.url}/a.jsonl", keep_downloads=True)
    site.requests.clear()
    assert remote.texts() == TEXTS and not site.requests
    remote.files[0].path.write_bytes(CONTENT.upper())
    assert remote.texts() == TEXTS and site.requests


def test_a_pin_answers_only_the_request_that_made_it(tmp_path, site):
    site.files |= {"/b.jsonl": CONTENT, "/c.jsonl": CONTENT}
    remote = Remote(tmp_path, path=f"{site.url}/*.jsonl", max_files=2)
    assert len(pin_source(remote.workspace, "web", remote.source.model_copy(update={"max_files": 1})).files) == 1
    for change in ({"max_files": 3}, {"path": f"{site.url}/b.jsonl"}):
        with pytest.raises(BuildError, match="corpusmill refresh web"):
            pin_source(remote.workspace, "web", remote.source.model_copy(update=change))


def test_folders_and_globs_on_the_web(tmp_path, site):
    site.files |= {"/d/x y.jsonl": CONTENT, "/d/sub/z.jsonl": CONTENT, "/d/notes.txt": b"Notes"}
    site.faults["/d/sub/"] = [503]
    assert Remote(tmp_path, path=f"{site.url}/d/").names == ["notes.txt", "sub/z.jsonl", "x y.jsonl"]
    assert Remote(tmp_path, path=f"{site.url}/d/*.jsonl").texts() == TEXTS
    assert Remote(tmp_path, path=f"{site.url}/d/**/*.jsonl").names == ["sub/z.jsonl", "x y.jsonl"]
    with pytest.raises(BuildError, match="answers 404"):
        Remote(tmp_path, path=f"{site.url}/missing.jsonl")


def test_links_of_index_pages_as_servers_write_them(tmp_path, site):
    links = ("./a.jsonl", "http_log.jsonl", "/d/b&amp;c.jsonl", "../a.jsonl", "mailto:a@b.example", "?sort=name")
    site.files |= {f"/d/{name}.jsonl": CONTENT for name in ("a", "http_log", "b&c")}
    site.files["/d/"] = "".join(f'<a href="{link}">x</a>' for link in links).encode()
    site.files |= {path.replace("/d/", "/old/"): (301, {"Location": path}, b"") for path in site.files if "/d/" in path}
    assert Remote(tmp_path, path=f"{site.url}/d/").names == ["a.jsonl", "b&c.jsonl", "http_log.jsonl"]
    assert Remote(tmp_path, path=f"{site.url}/old/").texts() == TEXTS * 3


def test_the_pause_that_a_host_asks_for(tmp_path, site):
    site.files["/busy.jsonl"] = (429, {"Retry-After": "3600"}, b"")
    with pytest.raises(BuildError, match="a pause of 3,600 s"):
        Remote(tmp_path, path=f"{site.url}/busy.jsonl")
    assert len(site.requests) == 1
    assert retries.pause_asked({"RateLimit": '"resolvers";r=0;t=55'}) == 55
    assert retries.pause_asked({"RateLimit": '"api";r=40;t=55', "Retry-After": "soon"}) == 0
    assert 58 < retries.pause_asked({"Retry-After": formatdate(time.time() + 60, usegmt=True)}) <= 60


def wet(text):
    head = "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: https://a.example/\r\nContent-Type: text/plain\r\n"
    return gzip.compress(f"{head}Content-Length: {len(text)}\r\n\r\n{text}\r\n\r\n".encode())


def common_crawl(count):
    paths = [f"crawl-data/CC-MAIN-2024-22/segments/1.0/wet/CC-MAIN-{number:05}.warc.wet.gz" for number in range(count)]
    listing = {"crawl-data/CC-MAIN-2024-22/wet.paths.gz": gzip.compress("\n".join(paths).encode())}
    return listing | {path: wet(f"Page {number}") for number, path in enumerate(paths[:3])}


def test_a_common_crawl_snapshot_by_its_id(tmp_path, site):
    etag = {"ETag": f'"{"a" * 32}-12"'}
    site.files = {f"/{path}": (200, etag, content) for path, content in common_crawl(2000).items()}
    keys = Corpora(TEMPLATE / "conf/corpora.yaml").source("CC-MAIN-2024-22/wet")
    keys["path"] = keys["path"].replace("https://data.commoncrawl.org", site.url)
    with pytest.raises(BuildError, match=r"2,000 files.*--files N"):
        Remote(tmp_path, **keys)
    remote = Remote(tmp_path, **keys, max_files=2)
    assert {method for method, path, _ in site.requests if "segments" in path} == {"HEAD"}
    assert remote.texts() == ["Page 0", "Page 1"]
    etag["ETag"] = f'"{"b" * 32}-12"'
    with pytest.raises(BuildError, match="has changed"):
        remote.texts()


@pytest.mark.parametrize(("status", "times", "least_wait"), [(503, 300, 300), (403, 12, 300)])
def test_common_crawls_refusals_are_waited_out(tmp_path, site, pauses, status, times, least_wait):
    path = "/crawl-data/CC-MAIN-2024-22/a.jsonl"
    site.files[path], site.faults[path] = CONTENT, [status] * times
    assert Remote(tmp_path, path=site.url + path).texts() == TEXTS
    assert min(pauses) >= 1 and sum(pauses) >= least_wait
    site.faults[path], site.faults["/a.jsonl"] = [403] * 15, [403]
    with pytest.raises(BuildError, match="Common Crawl's rate limit"):
        Remote(tmp_path, path=site.url + path)
    with pytest.raises(BuildError, match="needs a login"):
        Remote(tmp_path, path=f"{site.url}/a.jsonl")


def test_wikimedia_gets_a_contact_and_three_connections(tmp_path, site, monkeypatch):
    class Counting(list):
        """Holds each request until five are open, or it is clear that no more will come."""

        open_now, most, changed = 0, 0, threading.Condition()

        def append(self, request):
            with self.changed:
                super().append(request)
                self.open_now += 1
                self.most = max(self.most, self.open_now)
                self.changed.wait_for(lambda: self.open_now == 5, timeout=0.4)
                self.open_now -= 1

    monkeypatch.setattr(hosts, "_WIKIMEDIA", re.compile("127.0.0.1"))
    monkeypatch.delenv("CORPUSMILL_CONTACT", raising=False)
    with pytest.raises(BuildError, match="Set CORPUSMILL_CONTACT"):
        Remote(tmp_path, path=f"{site.url}/a.jsonl")
    assert not site.requests
    monkeypatch.setenv("CORPUSMILL_CONTACT", "李@lab.example\r\nX: y")
    site.requests = Counting()
    with ThreadPoolExecutor(5) as workers:
        list(workers.map(lambda name: transfer.fetch(f"{site.url}/a.jsonl", tmp_path / name), "abcde"))
    assert site.requests.most == 3
    assert re.fullmatch(r"corpusmill/\S+ \(\+%E6%9D%8E@lab.example%0D%0AX: y\)", site.requests[0][2]["User-Agent"])


@pytest.mark.parametrize("keep", [True, False])
def test_a_failed_add_repeats_no_download(tmp_path, site, keep):
    def fetched():
        return sorted((path, headers.get("Range")) for method, path, headers in site.requests if method == "GET")

    site.files = {f"/d/{name}.jsonl": (200, {"ETag": '"one"'}, CONTENT) for name in "ab"}
    site.faults["/d/b.jsonl"] = ["drop", 404]
    source, workspace = Source(path=f"{site.url}/d/", keep_downloads=keep), Workspace(tmp_path, tmp_path)
    with pytest.raises(BuildError, match="404"):
        make_pin(workspace, source)
    site.requests.clear()
    checksums = {file["checksum"] for file in make_pin(workspace, source)["files"]}
    assert checksums == {f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"}
    assert fetched() == [("/d/", None), ("/d/b.jsonl", f"bytes={len(CONTENT) // 2}-")]
    site.files["/d/a.jsonl"] = (200, {"ETag": '"two"'}, CONTENT.upper())
    assert len({file["checksum"] for file in make_pin(workspace, source)["files"]}) == 2


MODEL, ANY = Files(download=True, hub_files=("model.bin",)), Files(download=True)


def named(folder, address, marker=ANY):
    """The files that a key of the config gets for an address."""
    return {file.name: file.path.read_bytes() for file in pin(Workspace(folder, folder), "key", address, marker).files}


def test_a_model_may_have_any_name_and_a_folder_gives_only_its_model(tmp_path, site, hub):
    files = {"lid.176.ftz": b"small", "model.bin": b"usual", "v2/model.bin": b"second", "v2/other.bin": b"other"}
    site.files |= {f"/m/{name}": content for name, content in files.items()}
    hub("owner/lid", files, "models")
    for folder in (f"{site.url}/m/", "hf://owner/lid/", "https://huggingface.co/owner/lid/blob/main/"):
        assert named(tmp_path, f"{folder}lid.176.ftz", MODEL) == {"lid.176.ftz": b"small"}
        assert named(tmp_path, f"{folder}v2/", MODEL) == {"model.bin": b"second"}
    assert named(tmp_path, "owner/lid", MODEL) == {"model.bin": b"usual"}
    assert not any(path.endswith("other.bin") for _, path, _ in site.requests)


def test_sets_and_lists_take_the_addresses_of_sources(tmp_path, site, hub):
    files = {"a.jsonl": CONTENT, "d/b c.jsonl": CONTENT, "d/e/f.jsonl": CONTENT, "d/g.txt": b"Notes"}
    site.files |= {f"/set/{name}": content for name, content in files.items()}
    hub("owner/set", files), hub("owner/set", files, "models")
    for root in (f"{site.url}/set/", "hf://datasets/owner/set/", "hf://owner/set/"):
        for inside, count in {"": 4, "*.jsonl": 1, "d/": 3, "d/**/*.jsonl": 2, "d/e/f.jsonl": 1}.items():
            names = Remote(tmp_path, path=root + inside).names
            assert list(named(tmp_path, root + inside)) == names and len(names) == count
    with pytest.raises(BuildError, match="should be a local path, or start with"):
        named(tmp_path, "gs://bucket/a.jsonl")
    site.files["/../../up.txt"] = b"Notes"
    [file] = pin(Workspace(tmp_path, tmp_path), "key", f"{site.url}/..%2F..%2Fup.txt", ANY).files
    assert file.path.resolve().is_relative_to(tmp_path / ".corpusmill/downloads")


def test_a_clone_gets_the_pinned_bytes_or_stops(tmp_path, site, hub, monkeypatch, capsys):
    hub("owner/set", {"a.jsonl": CONTENT})
    first, clone, web = tmp_path / "first", tmp_path / "clone", f"{site.url}/a.jsonl"
    assert named(first, web) == named(first, "hf://datasets/owner/set") == {"a.jsonl": CONTENT}
    shutil.copytree(first / "pins", clone / "pins")
    site.files["/a.jsonl"] = CONTENT.upper()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    site.requests.clear()
    assert named(first, web) == named(clone, "hf://datasets/owner/set") == {"a.jsonl": CONTENT}
    assert [path for _, path, _ in site.requests] == [f"/datasets/owner/set/resolve/{COMMIT}/a.jsonl"]
    with pytest.raises(BuildError, match="has changed"):
        named(clone, web)
    write(clone / "params.yaml", f"evals: {{quiz: {{path: '{web}'}}}}")
    monkeypatch.setattr(Workspace, "find", lambda: Workspace(clone, clone))
    refresh.run(SimpleNamespace(names=["quiz"]))
    assert "evals.quiz: 1 files pinned; 0 new, 1 changed" in capsys.readouterr().out
    assert named(clone, web) == {"a.jsonl": CONTENT.upper()}


def test_the_page_of_a_file_on_github_stands_for_the_file():
    [entry] = list_address("https://github.com/owner/lists/blob/main/words/en.txt#L3")
    assert entry[:2] == ("en.txt", "https://github.com/owner/lists/raw/main/words/en.txt")
    with pytest.raises(BuildError, match="page of a folder"):
        list_address("https://github.com/owner/lists/tree/main/words")


def test_a_list_of_urls_cannot_name_a_local_file(tmp_path, site):
    site.files["/urls.txt"] = f"file://{write(tmp_path / 'a.jsonl', CONTENT)}\n".encode()
    with pytest.raises(BuildError, match="should list web addresses"):
        Remote(tmp_path, path=f"{site.url}/urls.txt", index=True)


@pytest.fixture
def hub(site, tmp_path_factory, monkeypatch):
    """Publishes a repository through the calls of the Hub's API that list and fetch files."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
    template = site.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", site.url)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    from huggingface_hub import HfFileSystem

    def publish(repo, files, kind="datasets"):
        HfFileSystem.clear_instance_cache()
        api, listed = f"/api/{kind}/{repo}", {}
        site.files[api] = site.files[f"{api}/revision/{COMMIT}"] = json.dumps({"id": repo, "sha": COMMIT}).encode()
        site.files[f"{api}/revision/main"] = site.files[api]
        for name, content in files.items():
            about = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
            site.files[f"/{kind}/{repo}/resolve/{COMMIT}/{name}".removeprefix("/models")] = (200, about, content)
            blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
            listed[name] = {"type": "file", "path": name, "size": len(content), "oid": blob}
            if not name.endswith(".txt"):
                listed[name]["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": 1, "pointerSize": 1}
        site.files[f"{api}/paths-info/{COMMIT}"] = json.dumps(list(listed.values())).encode()
        for folder in {"/".join(name.split("/")[:depth]) for name in files for depth in range(name.count("/") + 1)}:
            below = [entry for name, entry in listed.items() if name.startswith(folder)]
            site.files[f"{api}/tree/{COMMIT}/{folder}".rstrip("/")] = json.dumps(below).encode()
        for name in files:
            site.files[f"{api}/tree/{COMMIT}/{name}"] = (404, {"X-Error-Code": "EntryNotFound"}, b"")

    return publish


def test_a_hub_data_set_is_pinned_to_its_commit_and_its_token_reaches_no_file(tmp_path, site, hub):
    hub("owner/set", {"README.md": b"Card", "data/a.jsonl": CONTENT, "notes.txt": b"Notes"})
    site.faults["/api/datasets/owner/set"] = [503]
    remote = Remote(tmp_path, path="hf://datasets/owner/set", keep_downloads=True)
    assert remote.texts() == [*TEXTS, "Notes"] and f"@{COMMIT}/" in remote.files[0].url
    assert site.requests[-1][2]["Authorization"] == "Bearer hf_secret"
    assert not any(b"hf_secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_hub_address_from_a_browser_or_with_a_converted_branch(tmp_path, site, hub):
    hub("owner/set", {"data/a.jsonl": CONTENT, "notes.txt": b"Notes"})
    for revision in ("main", "refs/convert/parquet"):
        site.files[f"/api/datasets/owner/set/revision/{revision}"] = site.files["/api/datasets/owner/set"]
    for path in (
        "https://huggingface.co/datasets/owner/set/tree/main/data",
        "hf://datasets/owner/set@refs/convert/parquet/data",
        "hf://datasets/owner/set@refs%2Fconvert%2Fparquet/data",
    ):
        assert Remote(tmp_path, path=path).texts() == TEXTS


TEXT, PAGE = "The text.", {"url": "https://a.example/", "dump": "CC-MAIN-2024-10"}
# A file's place and a row's fields, as each corpus publishes them.
PUBLISHED = {
    "c4": ("en/c4-train.00000-of-01024.json.gz", {"text": TEXT, "timestamp": "2019-04-25T12:57:54Z", **PAGE}),
    "fineweb": ("sample/10BT/000_00000.parquet", {"text": TEXT, "language_score": 0.9, **PAGE}),
    "fineweb-edu": ("sample/10BT/000_00000.parquet", {"text": TEXT, "score": 3.1, "int_score": 3, **PAGE}),
    "pile": ("train/00.jsonl.zst", {"text": TEXT, "meta": {"pile_set_name": "Pile-CC"}}),
    "refinedweb": ("data/train-00000-of-05534-b8fc5348cbe605a5.parquet", {"content": TEXT, **PAGE}),
    "dolma": ("books/books-0000.json.gz", {"id": "1", "text": TEXT, "source": "gutenberg"}),
    "the-stack": (
        "data/python/data-00000-of-00144.parquet",
        {"content": TEXT, "hexsha": "a", "lang": "Python", "max_stars_count": 1, "max_stars_repo_licenses": ["MIT"]},
    ),
    "skypile": ("data/2020-40_zh_head_0000.jsonl", {"text": TEXT}),
    "mnbvc": ("wiki/20230197/0.jsonl.gz", {"文件名": "a.txt", "段落": [{"行号": 1, "内容": TEXT}]}),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_short_name_reads_its_published_layout(tmp_path, site, hub, name):
    keys, (place, row) = Corpora(TEMPLATE / "conf/corpora.yaml").source(name), PUBLISHED[name]
    pl.DataFrame([row]).write_parquet(tmp_path / "row")
    content = (tmp_path / "row").read_bytes() if place.endswith("parquet") else gzip.compress(jsonl(row).encode())
    site.files[f"/{place}"] = content
    files = {"urls/v1_7.txt": f"{site.url}/{place}\n".encode()} if keys["index"] else {place: content}
    hub("/".join(keys["path"].split("/")[3:5]), files)
    [record] = (remote := Remote(tmp_path, **keys)).records()
    assert record.text == TEXT and (record.licence or remote.source.licence)
    assert None not in (record.metadata or {}).values()


def test_a_corpus_with_no_open_download_says_what_to_do():
    corpora = Corpora(TEMPLATE / "conf/corpora.yaml")
    assert set(corpora.names) == {*PUBLISHED, "wudao", "CC-MAIN-*"}
    with pytest.raises(BuildError, match="--like wudao"):
        corpora.source("wudao")
    assert Source(path="copy", **corpora.layout("wudao")).text_field == "content"


def test_a_git_repository_is_pinned_to_its_commit(tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path / "tool.git", *arguments], text=True).strip()

    for name, content in {
        "a.py": "one = 1\n",
        "COPYING": "Apache License Version 2.0",
        ".gitattributes": "* export-ignore",
    }.items():
        write(tmp_path / "tool.git" / name, content)
    git("init", "-b", "main"), git("commit", "--allow-empty", "-m", "None"), git("branch", "draft/main")
    git("add", "."), git("commit", "-m", "One")
    daemon = f"{git('--exec-path')}/git-daemon"
    port = free_port()
    with running(daemon, "--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={tmp_path}", port=port):
        remote = Remote(tmp_path, path=f"git://127.0.0.1:{port}/tool.git@main", kind="code")
        write(tmp_path / "tool.git/a.py", "two = 2\n"), git("commit", "-am", "Two")
        assert [(record.text, record.licence) for record in remote.records() if record.text] == [
            ("one = 1\n", "Apache-2.0")
        ]
        assert named(tmp_path, f"git://127.0.0.1:{port}/tool.git@main")["a.py"] == b"two = 2\n"


@pytest.mark.heavy
def test_s3(tmp_path, monkeypatch):
    with object_store(tmp_path / "s3", monkeypatch, "commoncrawl") as server:
        transfer.s3_client.cache_clear()
        store = transfer.s3_client(False)
        store.pipe({f"commoncrawl/{path}": content for path, content in common_crawl(3).items()})
        store.pipe({"commoncrawl/d/a.jsonl": CONTENT, "commoncrawl/d/b.txt": b"Notes", "commoncrawl/d2/c.txt": b"x"})
        with store.open("commoncrawl/big.jsonl", "wb", block_size=5 << 20) as file:
            file.write(b" " * (6 << 20) + CONTENT)

        snapshot = Remote(
            tmp_path, path="s3://commoncrawl/crawl-data/CC-MAIN-2024-22/wet.paths.gz", index=True, max_files=2
        )
        assert snapshot.texts() == ["Page 0", "Page 1"]
        assert Remote(tmp_path, path="s3://commoncrawl/d").names == ["a.jsonl", "b.txt"]
        assert named(tmp_path, "s3://commoncrawl/d/*.jsonl") == {"a.jsonl": CONTENT}
        for path, method in (("d/*.jsonl", "md5"), ("big.jsonl", "etag")):
            [file] = (remote := Remote(tmp_path, path=f"s3://commoncrawl/{path}")).files
            write(file.path.with_name(f"{file.path.name}.part"), store.cat_file(file.url, end=100))
            assert file.digest.startswith(method) and remote.texts() == TEXTS
            store.pipe(file.url, store.cat_file(file.url).upper())
            with pytest.raises(BuildError, match="has changed"):
                remote.texts()
        with serving(behind=server.port) as flaky, monkeypatch.context() as patch:
            store.pipe("commoncrawl/flaky.jsonl", CONTENT)
            patch.setenv("AWS_ENDPOINT_URL", flaky.url)
            transfer.s3_client.cache_clear()
            flaky.faults["/commoncrawl/flaky.jsonl"] = faults = [503, "drop", 503, "drop"]
            assert Remote(tmp_path / "flaky", path="s3://commoncrawl/flaky.jsonl").texts() == TEXTS
            assert faults == []
            for buckets, payer in (("other", None), ("other,commoncrawl", "requester")):
                patch.setenv("CORPUSMILL_REQUESTER_PAYS", buckets)
                flaky.requests.clear()
                assert Remote(tmp_path / "paid", path="s3://commoncrawl/d/*.txt").texts() == ["Notes"]
                assert {headers.get("x-amz-request-payer") for *_, headers in flaky.requests} == {payer}
        transfer.s3_client.cache_clear()
        assert "s3cret" not in remote.workspace.pin("web").read_text()
        with pytest.raises(BuildError, match=r"does not exist|matches no file"):
            Remote(tmp_path, path="s3://no-such-bucket/a.jsonl")


def test_hidden_files_of_a_remote_set_are_listed_and_not_fetched(tmp_path, site):
    site.files |= {f"/set/{name}": CONTENT for name in ("a.jsonl", ".b.jsonl", ".DS_Store")}
    files = pin(Workspace(tmp_path, tmp_path), "evals.set.path", f"{site.url}/set/", RecordFiles(download=True)).files
    assert [(file.name, getattr(file, "error", None)) for file in files] == [("a.jsonl", None), (".b.jsonl", "hidden")]
    assert not any(path.endswith(".b.jsonl") for _, path, _ in site.requests)


def test_hidden_files_of_a_remote_source_are_counted_and_not_fetched(tmp_path, site):
    site.files |= {f"/set/{name}": CONTENT for name in ("a.jsonl", ".b.jsonl", ".DS_Store")}
    assert Remote(tmp_path, path=f"{site.url}/set/", max_files=1).texts() == [*TEXTS, "hidden"]
    assert not any(path.endswith(".b.jsonl") for _, path, _ in site.requests)
