"""Copies one remote file to disk: with retries, resumption and a checksum."""

import errno
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError, require
from corpusmill.core.files import keep_to_named_hosts
from corpusmill.core.retries import TransientError, pause_asked
from corpusmill.core.shards import HashedFile
from corpusmill.sources.fetching import hosts
from corpusmill.sources.fetching.hosts import retrying

_BLOCK_BYTES = 1 << 20
_VERIFIED = 1_000_000_000  # the modification time that marks a verified copy; any later write changes it


class PinnedFile(TypedDict):
    name: str
    url: str
    size: int
    checksum: str
    withheld: NotRequired[str]  # only on disk: the key of the real name and URL, where these two are redacted


@dataclass(frozen=True)
class RemoteFile(HashedFile):
    """Its `digest` is a checksum such as `sha256:...`, and its `path` exists only inside `fetched`."""

    url: str = field(compare=False)
    keep: bool = field(compare=False)


class ChangedError(BuildError):
    def __init__(self, url: str) -> None:
        super().__init__(
            f"{url} is not the file that was pinned: it has changed. To build from what the host has now, run "
            "`corpusmill refresh` and commit pins/."
        )


def download_path(downloads: Path, name: str, checksum: str) -> Path:
    return downloads / fingerprint.of_value([name, checksum])


@contextmanager
def fetched(file: HashedFile) -> Iterator[None]:
    if not isinstance(file, RemoteFile):
        yield
        return
    fetch(file.url, file.path, file.size, file.digest)
    try:
        yield
    finally:
        if not file.keep:
            file.path.unlink(missing_ok=True)


def fetch(url: str, target: Path, size: int | None = None, checksum: str | None = None, version: str = "") -> None:
    """`version` is the host's ETag or date for the file. It lets a download with no checksum resume in a later run."""
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f"{target.name}.part")
    with part.open("ab", buffering=0) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another source, or another build, may want the same file
        if target.exists() and target.stat().st_mtime == _VERIFIED:
            part.unlink(missing_ok=True)
            return
        if not (part.exists() and os.path.samestat(part.stat(), os.fstat(lock.fileno()))):
            fetch(url, target, size, checksum, version)  # the task that held the lock has used and discarded it
            return
        if checksum and checksum.startswith("commit:"):
            _export_commit(url, checksum.removeprefix("commit:"), part)
        else:
            if checksum and url.startswith("hf://"):
                _copy_from_hub_cache(url, part)
            # Resume an earlier run's download only if a checksum or the host's version can validate it.
            for is_fresh in (False, True) if (checksum or version) and part.stat().st_size else (True,):
                if is_fresh:
                    lock.truncate(0)
                _complete(url, part, size, checksum, version)
                if size in (None, part.stat().st_size) and _matches(part, checksum):
                    break
            else:
                part.unlink()
                raise ChangedError(url)
        os.utime(part, (_VERIFIED, _VERIFIED))
        part.replace(target)


def _copy_from_hub_cache(url: str, part: Path) -> None:
    from corpusmill.sources.fetching import hub

    if copy := hub.cached_copy(url):
        shutil.copyfile(copy, part)


def fetch_start(url: str, target: Path, size: int) -> None:
    """All of a file, or at least `size` bytes of a larger one."""
    target.touch()
    _complete(url, target, size, None)


def checksum_of(path: Path, method: str = "sha256") -> str:
    digest = hashlib.new("sha1" if method == "git-blob" else method, usedforsecurity=False)
    digest.update(b"blob %d\0" % path.stat().st_size if method == "git-blob" else b"")
    with path.open("rb") as file:
        return f"{method}:{hashlib.file_digest(file, lambda: digest).hexdigest()}"


def _matches(path: Path, checksum: str | None) -> bool:
    """An `etag` cannot be computed from the bytes, so it is compared with what the host sends."""
    return not checksum or checksum.startswith("etag:") or checksum_of(path, checksum.partition(":")[0]) == checksum


def _complete(url: str, part: Path, size: int | None, checksum: str | None, version: str = "") -> None:
    """Stops once it has more than `size`, so a host cannot fill the disk."""
    from tqdm import tqdm

    etag = checksum.removeprefix("etag:") if checksum and checksum.startswith("etag:") else None
    seen = {"If-Range": version} if version else {}

    def attempt() -> None:
        with part.open("ab", buffering=0) as file:
            if size and file.tell() >= size:
                return
            blocks = _from_s3(url, file, etag) if url.startswith("s3://") else _from_web(url, file, etag, seen)
            for block in blocks:
                bar.update(file.write(block))
                if size is not None and file.tell() > size:
                    return

    name = url.rpartition("/")[2][:40]
    with tqdm(
        desc=name, total=size, initial=part.stat().st_size, unit="B", unit_scale=True, delay=3, disable=None
    ) as bar:
        retrying(url, attempt, lambda: part.stat().st_size)


@contextmanager
def request(method: str, url: str, headers: dict[str, str] | None = None, allow: tuple[int, ...] = ()) -> Iterator[Any]:
    """A response whose body is not read yet. Credentials come from ~/.netrc, or for the Hub from HF_TOKEN."""
    import requests
    import urllib3

    headers = {"Accept-Encoding": "identity", "User-Agent": hosts.user_agent(hosts.contact()), **(headers or {})}
    address = url
    if url.startswith("hf://"):
        from corpusmill.sources.fetching import hub

        address, login_header = hub.web_request(url)
        headers |= login_header
    try:
        with (
            hosts.permission_to_connect(address),
            requests.request(method, address, headers=headers, stream=True, timeout=60) as response,
        ):
            answer = f"the host answers {response.status_code} {response.reason}"
            hosts.check_transient(url, response.status_code, answer, pause_asked(response.headers))
            if not response.ok and response.status_code not in allow:
                login = "set HF_TOKEN and accept its terms" if url.startswith("hf://") else "put it in ~/.netrc"
                advice = f" If it needs a login, {login}." if response.status_code in (401, 403) else ""
                raise BuildError(f"{url} cannot be fetched: {answer}.{advice}")
            yield response
    except (requests.exceptions.SSLError, requests.TooManyRedirects, ValueError) as error:
        raise BuildError(f"{url} cannot be fetched: {error}") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise TransientError(f"the connection failed ({type(error).__name__})") from None


def _from_web(url: str, file: Any, etag: str | None, seen: dict[str, str]) -> Iterator[bytes]:
    """`seen` holds the version being downloaded. If the file has changed since, the host sends it from the start."""
    with request("GET", url, {"Range": f"bytes={file.tell()}-", **seen} if file.tell() else {}, (416,)) as response:
        if response.status_code == 416:
            return
        if etag and response.headers.get("ETag", "").strip('"') != etag:
            raise ChangedError(url)
        if version := version_of(response.headers):
            seen["If-Range"] = version
        if response.status_code != 206:
            file.truncate(0)
            file.seek(0)
        yield from iter(lambda: response.raw.read1(_BLOCK_BYTES, decode_content=False), b"")


def version_of(headers: Mapping[str, str]) -> str:
    """The value for `If-Range`, which takes no weak tag."""
    return tag if (tag := headers.get("ETag", "")).startswith('"') else headers.get("Last-Modified", "")


def s3(url: str) -> Any:
    return s3_client(hosts.is_paid_by_requester(url))


@cache
def s3_client(requester_pays: bool) -> Any:
    """Signs requests if the environment or ~/.aws has credentials, and reads public buckets if not."""
    keep_to_named_hosts()
    require("An s3:// address", "s3", "s3fs")
    import botocore.session
    import s3fs

    anonymous = botocore.session.get_session().get_credentials() is None
    return s3fs.S3FileSystem(
        anon=anonymous, requester_pays=requester_pays, use_listings_cache=False, skip_instance_cache=True
    )


@contextmanager
def s3_errors(url: str) -> Iterator[None]:
    try:
        yield
    except BuildError:
        raise
    except FileNotFoundError:
        raise BuildError(f"{url} does not exist.") from None
    except PermissionError as error:
        advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        if not hosts.is_paid_by_requester(url):
            advice += (
                f" If the bucket charges its readers, agree to pay with CORPUSMILL_REQUESTER_PAYS={url.split('/')[2]}."
            )
        raise BuildError(f"{url}: {error}. {advice}") from None
    except Exception as error:  # s3fs, botocore and aiohttp each have their own families of errors
        cause = f"{type(error).__name__}: {error}"
        if getattr(error, "errno", None) == errno.EBUSY:  # how s3fs reports 503 Slow Down
            hosts.check_transient(url, 503, cause)
        raise TransientError(cause) from None


def _from_s3(url: str, file: Any, etag: str | None) -> Iterator[bytes]:
    with s3_errors(url), s3(url).open(url, cache_type="none") as source:
        if etag and source.details["ETag"].strip('"') != etag:
            raise ChangedError(url)
        source.seek(file.tell())
        yield from iter(lambda: source.read(16 * _BLOCK_BYTES), b"")


def git(url: str, *arguments: object) -> str:
    """Runs a git command that contacts `url`."""

    def attempt() -> str:
        environment = os.environ | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        done = subprocess.run(["git", *map(str, arguments)], env=environment, capture_output=True, text=True)
        if done.returncode and re.search(r"error: (?:429|50\d)|early EOF|RPC failed|reset by peer", done.stderr):
            raise TransientError(done.stderr.strip())
        if done.returncode:
            raise BuildError(f"{url} cannot be fetched: {done.stderr.strip()}")
        return done.stdout

    return retrying(url, attempt)


def _export_commit(url: str, commit: str, target: Path) -> None:
    """As a tar file, so that nothing of the repository is ever checked out or run."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        git(url, "init", "--bare", "--quiet", folder)
        Path(folder, "info").mkdir(exist_ok=True)
        Path(folder, "info", "attributes").write_text("* -export-ignore -export-subst -filter\n")
        git(url, "-C", folder, "fetch", "--depth=1", "--", url, commit)
        git(url, "-C", folder, "archive", "--format=tar", f"--output={target.absolute()}", commit)
