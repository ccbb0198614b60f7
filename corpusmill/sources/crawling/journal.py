"""What a crawl has found and fetched, and its WARC files. A killed crawl resumes without losing or repeating a page."""

import io
import os
import sqlite3
from collections.abc import Iterable
from http.client import responses
from itertools import count
from pathlib import Path
from typing import NamedTuple

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import BufferWARCWriter

from corpusmill.core.errors import BuildError

_FILE_BYTES = 100 << 20
_TABLES = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS links (url PRIMARY KEY, depth, is_sitemap, state DEFAULT 'waiting', tries DEFAULT 0);
    CREATE INDEX IF NOT EXISTS waiting ON links (state, depth);
    CREATE TABLE IF NOT EXISTS files (name PRIMARY KEY, size, page_bytes);
    UPDATE links SET state = 'waiting', tries = 0 WHERE state IN ('failed', 'out of scope', 'past the limit');
"""


class Link(NamedTuple):
    url: str
    depth: int
    is_sitemap: bool = False
    tries: int = 0


class Journal:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._database = sqlite3.connect(folder / ".crawl.sqlite", timeout=0)  # hidden, so that no build reads it
        try:
            self._database.executescript(_TABLES)
        except sqlite3.OperationalError:
            raise BuildError(f"Another crawl is writing to {folder}.") from None
        for name, size in self._database.execute("SELECT name, size FROM files"):
            if (folder / name).exists() and (folder / name).stat().st_size > size:
                os.truncate(folder / name, size) if size else (folder / name).unlink()
        self._current: Path | None = None  # each run starts a file, so that those already built stay as they are
        self.pages = self.counts().get("stored", 0)
        self.page_bytes = int(self._database.execute("SELECT total(page_bytes) FROM files").fetchone()[0])

    def counts(self) -> dict[str, int]:
        """The number of links in each state, and of sitemaps that were not read."""
        label = "state || CASE WHEN is_sitemap THEN ' (sitemap)' ELSE '' END"
        return dict(self._database.execute(f"SELECT {label}, count(*) FROM links WHERE state != 'read' GROUP BY 1"))

    def add(self, links: Iterable[Link], state: str = "waiting") -> None:
        """A link that was skipped without a request is queued again if it is later found as a link to follow."""
        self._database.executemany(
            "INSERT INTO links (url, depth, is_sitemap, state) VALUES (?, ?, ?, ?) ON CONFLICT (url) DO UPDATE SET "
            "depth = CASE WHEN excluded.state != 'waiting' THEN depth "
            "WHEN tries = 0 AND state != 'waiting' THEN excluded.depth ELSE min(depth, excluded.depth) END, "
            "state = CASE WHEN tries = 0 AND excluded.state = 'waiting' THEN 'waiting' ELSE state END",
            ((*link[:3], state) for link in links),
        )

    def waiting(self, deepest: int, most: int) -> list[Link]:
        """Only the links of the lowest depth, so that a page's depth is its shortest path from a seed."""
        query = f"SELECT {', '.join(Link._fields)} FROM links WHERE state = ? AND depth <= ? ORDER BY depth LIMIT ?"
        links = [Link(*row) for row in self._database.execute(query, ("waiting", deepest, most))]
        return [link for link in links if link.depth == links[0].depth]

    def settle(self, link: Link, state: str) -> None:
        """Records the outcome, and commits it with the links and records that it gave."""
        with self._database:
            self._database.execute("UPDATE links SET state = ?, tries = tries + 1 WHERE url = ?", (state, link.url))
        self.pages += state == "stored"

    def write(self, url: str, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        """The body is stored as decoded, and the headers say so."""
        writer = BufferWARCWriter(gzip=True, warc_version="1.1")
        if not self._current or self._current.stat().st_size > _FILE_BYTES:
            self._current = self._new_file()
            about = {"software": "corpusmill", "format": "WARC File Format 1.1", "robots": "obey"}
            writer.write_record(writer.create_warcinfo_record(self._current.name, about))
        kept = [
            header
            for header in headers
            if header[0].lower() not in ("transfer-encoding", "content-length", "set-cookie")
        ]
        head = StatusAndHeaders(
            f"{status} {responses.get(status, '')}", [*kept, ("Content-Length", str(len(body)))], "HTTP/1.1"
        )
        writer.write_record(writer.create_warc_record(url, "response", io.BytesIO(body), len(body), http_headers=head))
        with self._current.open("ab") as file:
            file.write(writer.get_contents())
            change = "UPDATE files SET size = ?, page_bytes = page_bytes + ? WHERE name = ?"
            self._database.execute(change, (file.tell(), len(body), self._current.name))
        self.page_bytes += len(body)

    def _new_file(self) -> Path:
        taken = {name for (name,) in self._database.execute("SELECT name FROM files")}
        names = (f"crawl-{number:05}.warc.gz" for number in count())
        path = self._folder / next(name for name in names if name not in taken and not (self._folder / name).exists())
        with self._database:
            self._database.execute("INSERT INTO files VALUES (?, 0, 0)", (path.name,))
        return path

    def close(self) -> None:
        self._database.commit()
        self._database.close()
