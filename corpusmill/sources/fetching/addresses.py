"""Lists the files that an address on the web, the Hub, S3 or a git host names."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from fsspec.utils import glob_translate

from corpusmill.core.errors import BuildError
from corpusmill.sources.fetching.hosts import retrying
from corpusmill.sources.fetching.listing import is_litter
from corpusmill.sources.fetching.transfer import checksum_of, fetch_start, git, request, s3, s3_errors

MANY_FILES = 1000  # to fetch more than this, the user must give a number
_MAX_DEPTH = 8  # of folders on the web, where links can form a cycle
_MAX_LIST_BYTES = 32 << 20  # the list of a Common Crawl snapshot has 11 MB
_REPOSITORY = re.compile(
    r"(?P<url>.+\.git|git://[^@]+|https://(?:github|gitlab|gitee)\.com/[^/@]+/[^/@]+)/?(?:@(?P<revision>\w[\w./-]*))?"
)
_HUB = ("hf://", "https://huggingface.co/", "https://hf.co/")
_CODE_PAGE = re.compile(r"(https://(?:(?:github|gitee)\.com/[^/]+/[^/]+|gitlab\.com/.+?/-))/(blob|tree)/([^?#]+).*")


class Entry(NamedTuple):
    name: str
    url: str
    size: int | None = None
    checksum: str | None = None


def list_address(path: str) -> Iterator[Entry]:
    """The files at an address. For a page of the Hub or a git host, those are the files that the page shows."""
    if _is_on_hub(path):
        return _list_hub(path)
    if path.startswith("s3://"):
        return _list_s3(path)
    if repository := _REPOSITORY.fullmatch(path):
        return _list_repository(repository["url"], repository["revision"] or "HEAD")
    if not path.startswith(("https://", "http://")):
        raise BuildError(f"'{path}' should be a local path, or start with https://, http://, s3://, hf:// or git://.")
    if page := _CODE_PAGE.fullmatch(path):
        if page[2] == "tree":
            raise BuildError(f"{path} is the page of a folder. Name one file in it, or the whole repository.")
        path = f"{page[1]}/raw/{page[3]}"
    if path.endswith("/") or "*" in urlsplit(path).path:
        return _list_web(path)
    return iter([Entry(unquote(urlsplit(path).path.rpartition("/")[2]) or "file", path)])


def _is_on_hub(path: str) -> bool:
    return path.startswith(_HUB) and not path.startswith("https://huggingface.co/api/")


def _matching(pattern: str, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each path that matches `pattern` or lies below a match, with its name relative to the pattern's base folder."""
    pattern = pattern.rstrip("/") or "*"
    folder, matches = _fixed_part(pattern), re.compile(f"(?:{glob_translate(pattern)[:-2]})(?:/.+)?").fullmatch
    for path in filter(matches, paths):
        name = path[len(folder) :].lstrip("/") or path.rpartition("/")[2]
        if not path.endswith("/") and not any(map(is_litter, name.split("/"))):
            yield path, name


def _fixed_part(pattern: str) -> str:
    return re.sub(r"(?:^|/)[^/]*[*?\[].*", "", pattern.rstrip("/"))


def _list_hub(path: str) -> Iterator[Entry]:
    from corpusmill.sources.fetching import hub

    place = hub.parse(path)
    commit, files = hub.list_files(place, _fixed_part(place.path_in_repo))
    for inside, name in _matching(place.path_in_repo, files):
        info = files[inside]
        checksum = f"sha256:{info.lfs.sha256}" if info.lfs else f"git-blob:{info.blob_id}"
        if "*" in checksum:  # masked
            raise BuildError(f"{path} is gated. Accept its terms on the Hub, and set HF_TOKEN.")
        if place.path_in_repo or name != "README.md":  # the repository's card
            yield Entry(name, hub.file_address(place, commit, inside), info.size, checksum)


def list_download(path: str, model_files: Sequence[str]) -> Iterator[Entry]:
    """As `list_address`. Hub models go through the Hub client's cache, which other programs share."""
    if not _is_on_hub(path):
        yield from list_address(path)
        return
    from corpusmill.sources.fetching import hub

    if not model_files and not hub.is_offline():
        yield from _list_hub(path)
        return
    place = hub.parse(path)
    inside = place.path_in_repo
    named = inside.replace("**/", "*")  # the client's `*` also matches a slash
    patterns = [named, *(f"{named}/{name}".lstrip("/") for name in model_files or "*")]
    folder = hub.snapshot(place, patterns)
    cached = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    for found, name in _matching(inside, cached):
        if any(fnmatchcase(found, pattern) for pattern in patterns) and (inside or name != "README.md"):
            file = folder / found
            yield Entry(name, hub.file_address(place, folder.name, found), file.stat().st_size, checksum_of(file))


def _list_s3(path: str) -> Iterator[Entry]:
    pattern = path.removeprefix("s3://")

    def attempt() -> Any:
        with s3_errors(path):
            return s3(path).find(_fixed_part(pattern), detail=True)

    return (Entry(name, f"s3://{key}") for key, name in _matching(pattern, retrying(path, attempt)))


def _list_web(path: str) -> Iterator[Entry]:
    """Reads index pages. fsspec would skip a folder whose page fails, and files that are linked as `./NAME`."""
    root = f"{_fixed_part(path)}/"
    is_deep = "**" in path or path.endswith(("/", "*"))
    files: dict[str, str] = {}
    folders = {root}
    for _ in range(_MAX_DEPTH if is_deep else path.count("/") - root.count("/") + 1):
        below = {link for folder in folders for link in retrying(folder, partial(_links_below, folder))}
        folders = {link for link in below if link.endswith("/")}
        files |= {unquote(link): link for link in below - folders}
    if is_deep and folders:
        raise BuildError(f"{min(folders)} lies {_MAX_DEPTH} folders deep. Name a folder nearer to the files.")
    return (Entry(name, files[link]) for link, name in _matching(unquote(path), files))


def _links_below(folder: str) -> list[str]:
    from selectolax.lexbor import LexborHTMLParser

    with request("GET", folder, allow=(404,)) as response:
        if not response.ok:
            raise BuildError(f"{folder} has no index page. Name a file, or a list of URLs with --index.")
        page = _within_limit(folder, response.raw.read(_MAX_LIST_BYTES + 1, decode_content=True))
    # If the page redirects, such as to https, its links are still placed below the folder that was named.
    base = urljoin(response.url, ".")
    links = (urljoin(base, link.attributes["href"]) for link in LexborHTMLParser(page).css("a[href]"))
    inside = (link.removeprefix(base) for link in links if link.startswith(base))
    return [folder + name for name in inside if name and not re.search("[?#]", name)]


def _within_limit(url: str, content: bytes) -> bytes:
    if len(content) > _MAX_LIST_BYTES:
        raise BuildError(f"{url} has over {_MAX_LIST_BYTES >> 20} MB, the most for a list of files. Name a part of it.")
    return content


def _list_repository(url: str, revision: str) -> Iterator[Entry]:
    if not re.fullmatch("[0-9a-f]{40}", revision):
        # A pattern matches the end of any name: `main` would also find the branch `draft/main`.
        lines = git(url, "ls-remote", "--", url, revision).splitlines()
        commits = {name: commit for commit, name in map(str.split, lines)}
        names = (prefix + revision for prefix in ("", "refs/", "refs/tags/", "refs/heads/"))
        if not (commit := next(filter(None, map(commits.get, names)), None)):
            raise BuildError(f"{url} has no branch or tag '{revision}'. A commit needs all 40 digits.")
        revision = commit
    yield Entry(f"{url.rpartition('/')[2].removesuffix('.git')}.tar", url, None, f"commit:{revision}")


def read_index(path: str) -> list[Entry]:
    """URLs, one to a line. Common Crawl's lists hold paths from the root of their host or bucket."""
    with tempfile.TemporaryDirectory() as folder:
        if len(lists := list(list_address(path))) != 1:
            raise BuildError(f"{path} should be one list of URLs, but matches {len(lists)} files.")
        fetch_start(lists[0].url, copy := Path(folder, "index"), _MAX_LIST_BYTES + 1)
        content = _within_limit(path, copy.read_bytes())
        try:
            if content.startswith(b"\x1f\x8b"):
                with gzip.open(copy) as unpacked:
                    content = _within_limit(path, unpacked.read(_MAX_LIST_BYTES + 1))
        except (OSError, EOFError, zlib.error) as error:
            raise BuildError(f"{path} is damaged: {error}") from None
    lines = content.decode("utf-8-sig", "replace")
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
