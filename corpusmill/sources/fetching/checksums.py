"""Finds the size and checksum of each remote file. One whose host publishes no checksum is fetched, and kept."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import orjson

from corpusmill.core import fingerprint
from corpusmill.core.files import write_bytes
from corpusmill.sources.fetching.addresses import Entry
from corpusmill.sources.fetching.hosts import CONNECTIONS, retrying
from corpusmill.sources.fetching.transfer import (
    PinnedFile,
    checksum_of,
    download_path,
    fetch,
    request,
    s3,
    s3_errors,
    version_of,
)

_PARTS_ETAG = re.compile(r'"([0-9a-f]{32}-\d+)"')  # S3's hash of the hashes of a file's parts


def with_checksums(downloads: Path, entries: Sequence[Entry], keep: bool = True) -> list[PinnedFile]:
    """The entries as a pin holds them."""
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return [
            cast(PinnedFile, entry._asdict()) for entry in pool.map(partial(_with_checksum, downloads, keep), entries)
        ]


def _with_checksum(downloads: Path, keep: bool, entry: Entry) -> Entry:
    if entry.size is not None:
        return entry
    if entry.url.startswith("s3://"):
        return retrying(entry.url, partial(_described_by_s3, entry))
    headers = {} if entry.checksum else retrying(entry.url, partial(_head, entry.url))
    if (etag := _PARTS_ETAG.fullmatch(headers.get("ETag", ""))) and "Content-Length" in headers:
        return entry._replace(size=int(headers["Content-Length"]), checksum=f"etag:{etag[1]}")

    # A file is fetched once for each version that its host reports, so a failed `add` or a `refresh` repeats no work.
    version = version_of(headers)
    key = fingerprint.of_value([*entry, version, headers.get("Content-Length")])
    memo = downloads / "checksums" / f"{key}.json"
    with suppress(FileNotFoundError, ValueError):
        return Entry(*orjson.loads(memo.read_bytes()))
    copy = downloads / key
    copy.unlink(missing_ok=True)
    fetch(entry.url, copy, None, entry.checksum, version)
    checksum = entry.checksum or checksum_of(copy)
    entry = entry._replace(size=copy.stat().st_size, checksum=checksum)
    if keep:
        copy.replace(download_path(downloads, entry.name, checksum))
    else:
        copy.unlink()
    if version:
        write_bytes(memo, orjson.dumps(list(entry)))
    return entry


def _head(url: str) -> Mapping[str, str]:
    with request("HEAD", url, allow=(403, 405, 501)) as response:
        return response.headers if response.ok else {}


def _described_by_s3(entry: Entry) -> Entry:
    """An ETag is the file's MD5, unless that was sent in parts, is encrypted with KMS or lies in a directory bucket."""
    bucket, _, key = entry.url.removeprefix("s3://").partition("/")
    with s3_errors(entry.url):
        store = s3(entry.url)
        head = store.call_s3("head_object", Bucket=bucket, Key=key, **store.req_kw)
    etag = head["ETag"].strip('"')
    is_opaque = "kms" in head.get("ServerSideEncryption", "") or bucket.endswith("--x-s3")
    method = "md5" if re.fullmatch("[0-9a-f]{32}", etag) and not is_opaque else "etag"
    return entry._replace(size=head["ContentLength"], checksum=f"{method}:{etag}")
