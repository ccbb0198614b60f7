"""Lists the files of a remote source with their sizes and checksums. A build only reads the result, its pin."""

import gzip
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

import fsspec
from fsspec.utils import glob_translate

from corpusmill.build.paths import Workspace
from corpusmill.build.pinning import download_path, is_excluded, listing_request
from corpusmill.build.transfer import PassingError, checksum_of, fetch, git, request, retrying, s3, s3_errors
from corpusmill.config.sources import Source
from corpusmill.errors import BuildError

_MANY_FILES = 1000  # more than this are fetched only by a user who says how many
_MOST_DEPTH = 8
_REPOSITORY = re.compile(
    r"(?P<url>.+\.git|git://[^@]+|https://(?:github|gitlab|gitee)\.com/[^/@]+/[^/@]+)/?(?:@(?P<revision>\w[\w./-]*))?"
)
_HUB = re.compile(r"hf://datasets/(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/?(?P<inside>.*)")
_PARTS_ETAG = re.compile(r'"([0-9a-f]{32}-\d+)"')  # S3's hash of the hashes of a file's parts


class Entry(NamedTuple):
    name: str
    url: str
    size: int | None = None
    checksum: str | None = None


def make_pin(workspace: Workspace, source: Source) -> dict[str, Any]:
    """A file whose host publishes no checksum is fetched now, and the build uses that copy."""
    found = _read_index(source.path) if source.index else sorted(_list(source.path))
    entries = [entry for entry in found if not is_excluded(entry.name, source)]
    if not entries:
        raise BuildError(f"{source.path} matches no file.")
    if len(entries) > _MANY_FILES and not source.max_files:
        raise BuildError(f"{source.path} has {len(entries):,} files. Say how many to take: --files N, or `max_files`.")
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(partial(_with_checksum, workspace, source), entries[: source.max_files]))
    return {"of": listing_request(source), "available": len(entries), "files": [file._asdict() for file in files]}


def _list(path: str) -> Iterator[Entry]:
    if path.startswith("hf://"):
        return _list_hub(path)
    if path.startswith("s3://"):
        return _list_s3(path)
    if repository := _REPOSITORY.fullmatch(path):
        return _list_repository(repository["url"], repository["revision"] or "HEAD")
    if path.endswith("/") or "*" in urlsplit(path).path:
        return _list_web(path)
    return iter([Entry(unquote(urlsplit(path).path.rpartition("/")[2]) or "file", path)])


def _matching(pattern: str, paths: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each path that `pattern` names, or that lies below one, with its name from the pattern's fixed folder."""
    pattern = pattern.rstrip("/")
    folder, matches = _fixed_part(pattern), re.compile(f"(?:{glob_translate(pattern)[:-2]})(?:/.+)?").fullmatch
    for path in filter(matches, paths):
        name = path[len(folder) :].lstrip("/") or path.rpartition("/")[2]
        if not path.endswith("/") and not any(part.startswith(".") for part in name.split("/")):
            yield path, name


def _fixed_part(pattern: str) -> str:
    return re.sub(r"/[^/]*[*?\[].*", "", pattern.rstrip("/"))


def _list_hub(path: str) -> Iterator[Entry]:
    from huggingface_hub import HfApi, HfFileSystem, constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    if not (match := _HUB.fullmatch(path)):
        raise BuildError(f"{path} should have the form hf://datasets/OWNER/NAME[@REVISION][/FOLDER OR GLOB].")

    def attempt() -> tuple[str, dict[str, Any]]:
        try:
            commit = HfApi().dataset_info(match["repo"], revision=match["revision"], expand=["sha"]).sha
            pattern = f"datasets/{match['repo']}@{commit}/{match['inside']}"
            return pattern, dict(HfFileSystem().find(_fixed_part(pattern), detail=True))  # type: ignore[arg-type]
        except Exception as error:  # the client has several families of errors
            status = getattr(getattr(error, "response", None), "status_code", 503)
            if (status == 429 or status >= 500) and not isinstance(error, FileNotFoundError | ValueError):
                raise PassingError(str(error)) from None
            raise BuildError(f"{path} cannot be listed. If it needs a login, set HF_TOKEN.\n{error}") from None

    pattern, files = retrying(path, attempt)
    for inside, name in _matching(pattern, files):
        info = files[inside]
        checksum = f"sha256:{info['lfs'].sha256}" if info["lfs"] else f"git-blob:{info['blob_id']}"
        if "*" in checksum:  # masked
            raise BuildError(f"{path} is gated. Accept its terms on the Hub, and set HF_TOKEN.")
        if match["inside"] or name != "README.md":  # the data set's card
            yield Entry(name, f"hf://{quote(inside, '/@')}", info["size"], checksum)


def _list_s3(path: str) -> Iterator[Entry]:
    def attempt() -> tuple[list[tuple[str, str]], dict[str, Any], bool]:
        with s3_errors(path):
            pattern = path.removeprefix("s3://")
            files = s3().find(_fixed_part(pattern), detail=True)
            if not (found := list(_matching(pattern, files))):
                return found, files, False
            bucket, _, key = found[0][0].partition("/")
            encryption = s3().call_s3("head_object", Bucket=bucket, Key=key).get("ServerSideEncryption", "")
            return found, files, "kms" in encryption

    found, files, is_opaque = retrying(path, attempt)
    for key, name in found:
        etag = files[key]["ETag"].strip('"')  # the MD5 of a file, unless it was sent in parts or encrypted with KMS
        method = "md5" if re.fullmatch("[0-9a-f]{32}", etag) and not is_opaque else "etag"
        yield Entry(name, f"s3://{key}", files[key]["size"], f"{method}:{etag}")


def _list_web(path: str) -> Iterator[Entry]:
    """From index pages. fsspec's own walk would skip a folder whose page fails, so the walk is here."""
    import aiohttp

    web = fsspec.filesystem("http", simple_links=False, client_kwargs={"trust_env": True})

    def links(folder: str) -> list[str]:
        try:
            return [urljoin(folder, link) for link in web.ls(folder, detail=False)]
        except FileNotFoundError:
            raise BuildError(f"{folder} has no index page. Name a file, or a list of URLs with --index.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            if 400 <= getattr(error, "status", 0) < 429:
                raise BuildError(f"{folder} cannot be listed: {error}") from None
            raise PassingError(str(error)) from None

    root = f"{_fixed_part(path)}/"
    is_deep = "**" in path or path.endswith(("/", "*"))
    files: dict[str, str] = {}
    folders = {root}
    for _ in range(_MOST_DEPTH if is_deep else path.count("/") - root.count("/") + 1):
        below = {
            link
            for folder in folders
            for link in retrying(folder, partial(links, folder))
            if link.startswith(folder) and link != folder and not re.search("[?#]|:", link[len(folder) :])
        }
        folders = {link for link in below if link.endswith("/")}
        files |= {unquote(link): link for link in below - folders}
    return (Entry(name, files[link]) for link, name in _matching(unquote(path), files))


def _list_repository(url: str, revision: str) -> Iterator[Entry]:
    if not re.fullmatch("[0-9a-f]{40}", revision):
        if not (lines := git(url, "ls-remote", "--", url, revision).splitlines()):
            raise BuildError(f"{url} has no branch or tag '{revision}'.")
        revision = lines[0].split()[0]
    yield Entry(f"{url.rpartition('/')[2].removesuffix('.git')}.tar", url, None, f"commit:{revision}")


def _read_index(path: str) -> list[Entry]:
    """URLs, one to a line. Common Crawl's lists hold paths from the root of their host or bucket."""
    with tempfile.TemporaryDirectory() as folder:
        if len(lists := list(_list(path))) != 1:
            raise BuildError(f"{path} should be one list of URLs, but matches {len(lists)} files.")
        fetch(lists[0].url, copy := Path(folder, "index"))
        content = copy.read_bytes()
    lines = (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).decode("utf-8-sig", "replace")
    root = path.partition("crawl-data/")[0] if "/crawl-data/" in path else f"{path.rpartition('/')[0]}/"
    entries: dict[str, Entry] = {}
    for line in dict.fromkeys(filter(None, map(str.strip, lines.splitlines()))):
        url = line if "://" in line else root + line
        if not url.startswith(("https://", "http://", *(["s3://"] if path.startswith("s3://") else []))) or " " in url:
            raise BuildError(f"{path} should list web addresses, one to a line, but has: {line[:200]}")
        name = unquote(urlsplit(url).path).lstrip("/")
        name = f"{len(entries)}/{name}" if name in entries else name
        entries[name] = Entry(name, url)
    return list(entries.values())


def _with_checksum(workspace: Workspace, source: Source, entry: Entry) -> Entry:
    if entry.size is not None:
        return entry
    if entry.url.startswith("s3://"):
        if not (found := list(_list_s3(entry.url))):
            raise BuildError(f"{entry.url} does not exist.")
        return found[0]._replace(name=entry.name)

    def head() -> Any:
        with request("HEAD", entry.url, allow=(403, 405, 501)) as response:
            return response.headers if response.ok else {}

    if not entry.checksum:
        headers = retrying(entry.url, head)
        if (etag := _PARTS_ETAG.fullmatch(headers.get("ETag", ""))) and "Content-Length" in headers:
            return entry._replace(size=int(headers["Content-Length"]), checksum=f"etag:{etag[1]}")
    workspace.downloads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.downloads) as folder:
        fetch(entry.url, copy := Path(folder, "file"), None, entry.checksum)
        checksum, size = entry.checksum or checksum_of(copy), copy.stat().st_size
        if source.keep_downloads:
            copy.replace(download_path(workspace, entry.name, checksum))
    return entry._replace(size=size, checksum=checksum)
