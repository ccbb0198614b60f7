"""Replies by the hash of their request.

Each is committed to the workspace's journal as it arrives, so it survives a kill, a checkout or garbage collection. A
stage that succeeds also adds its new ones, as one more file, to a folder that DVC tracks; a clone reads those into its
journal. Both say which documents each request was made from.
"""

import io
import json
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes

_TABLES = """
    CREATE TABLE IF NOT EXISTS replies (key PRIMARY KEY, text, finish, prompt_tokens, reply_tokens);
    CREATE TABLE IF NOT EXISTS uses (owner, key, PRIMARY KEY (owner, key));
    CREATE TABLE IF NOT EXISTS files (name PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS origins (key, document, PRIMARY KEY (key, document)) WITHOUT ROWID;
"""
_ABOUT = b"The replies of models that this stage has used, by the hash of their request. They may have been paid for.\n"
_ROWS_PER_FILE = 10_000
_LISTED = "(SELECT value FROM json_each(?))"  # one statement for many keys, since each step waits for the GIL


class Reply(NamedTuple):
    text: str  # redacted
    finish: str  # `stop`; `cut_off`; `rejected`, where the endpoint would not answer; or a word of its own
    prompt_tokens: int
    reply_tokens: int


# The endpoint would not take the request. That cost nothing, and depends on the server, so a real reply replaces it.
REJECTION = Reply("", "rejected", 0, 0)
_ADD = """
    INSERT INTO replies VALUES (?,?,?,?,?) ON CONFLICT (key) DO UPDATE
    SET text = excluded.text, finish = excluded.finish,
        prompt_tokens = excluded.prompt_tokens, reply_tokens = excluded.reply_tokens
    WHERE finish = 'rejected' AND prompt_tokens = 0
"""
_ADD_ORIGIN = "INSERT OR IGNORE INTO origins VALUES (?,?)"
_COLUMNS = pl.Schema(
    dict.fromkeys(("key", "text", "finish"), pl.String)
    | dict.fromkeys(("prompt_tokens", "reply_tokens"), pl.Int64)
    | {"document": pl.String}  # a reply has a row for each
)


class KeySet:
    """A set of strings in a temporary file, so that memory does not grow with the number of requests."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE keys (key PRIMARY KEY) WITHOUT ROWID")
        weakref.finalize(self, self._database.close)
        self.count = 0

    def add(self, keys: Iterable[str]) -> set[str]:
        """Returns those that are new."""
        new = set(keys)
        new -= {
            key for (key,) in self._database.execute(f"SELECT key FROM keys WHERE key IN {_LISTED}", [_listed(new)])
        }
        self._database.execute(f"INSERT INTO keys SELECT * FROM {_LISTED}", [_listed(new)])
        self.count += len(new)
        return new


class Replies:
    def __init__(self, journal: Path, tracked: Path) -> None:
        """`tracked` is this stage's folder. Those of the other stages lie two levels up."""
        self._journal, self._tracked = journal, tracked
        self._owner = "/".join(tracked.parts[-2:])
        self._lock = threading.Lock()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._journal, timeout=600, check_same_thread=False)
        try:
            database.executescript(_TABLES)
        except sqlite3.DatabaseError as error:
            raise BuildError(f"{self._journal}: {error}. Move it away; data/replies refills it.") from None
        for path in self._tracked_files():
            with database:
                if database.execute("INSERT OR IGNORE INTO files VALUES (?)", [path.name]).rowcount:
                    rows = _read(path)
                    database.executemany(_ADD, rows.drop("document").iter_rows())
                    database.executemany(_ADD_ORIGIN, rows.select("key", "document").drop_nulls().iter_rows())
        return database

    def load(self) -> None:
        """Read the tracked folders into the journal now. Otherwise that happens on first use."""
        _ = self._database

    def find(self, keys: Iterable[str]) -> dict[str, Reply]:
        with self._lock, self._database as database:
            rows = database.execute(f"SELECT * FROM replies WHERE key IN {_LISTED}", [_listed(keys)])
            found = {row[0]: Reply(*row[1:]) for row in rows}
            self._note_uses(found)
        return found

    def add(self, replies: Mapping[str, Reply]) -> None:
        """If two builds sent the same request at once, both use the first reply."""
        with self._lock, self._database as database:
            database.executemany(_ADD, ((key, *reply) for key, reply in replies.items()))
            self._note_uses(replies)

    def _note_uses(self, keys: Iterable[str]) -> None:
        self._database.execute(f"INSERT OR IGNORE INTO uses SELECT ?, * FROM {_LISTED}", [self._owner, _listed(keys)])

    def note_origins(self, origins: Iterable[tuple[str, str]]) -> None:
        """Each is the key of a request, and the id of a document that it was made from."""
        with self._lock, self._database as database:
            database.executemany(_ADD_ORIGIN, origins)

    def forget(self, documents: Iterable[str]) -> int:
        """Erase the replies made from these documents, in every stage and under any parameters. Returns how many."""
        query = f"SELECT DISTINCT key FROM origins JOIN replies USING (key) WHERE document IN {_LISTED}"
        with self._lock, self._database as database:
            keys = [key for (key,) in database.execute(query, [_listed(documents)])]
            for path in self._tracked_files() if keys else []:  # first, so that a kill leaves them to be found again
                rows = _read(path)
                if len(left := rows.filter(~pl.col("key").is_in(keys))) < len(rows):
                    _write(path.parent, left)
                    path.unlink()
            for table in ("replies", "uses", "origins"):
                database.execute(f"DELETE FROM {table} WHERE key IN {_LISTED}", [_listed(keys)])
        if keys:
            self._database.execute("VACUUM")  # free pages would still hold the text
        return len(keys)

    def _tracked_files(self) -> list[Path]:
        return sorted(self._tracked.parents[1].glob("*/*/*.parquet"))

    def track(self) -> None:
        """Update the folder to hold every reply that this stage has ever used, under any parameters."""
        write_bytes(self._tracked / "README", _ABOUT)  # DVC warns of an empty output
        if not self._journal.exists():
            return
        present = KeySet()
        for path in self._tracked.glob("*.parquet"):
            present.add(map(_identity, _read(path).iter_rows()))
        query = """
            SELECT replies.*, document FROM uses JOIN replies USING (key) LEFT JOIN origins USING (key)
            WHERE owner = ? ORDER BY uses.key, document
        """
        cursor = self._database.execute(query, [self._owner])
        while batch := cursor.fetchmany(_ROWS_PER_FILE):
            new = present.add(map(_identity, batch))
            _write(self._tracked, pl.DataFrame([row for row in batch if _identity(row) in new], _COLUMNS, orient="row"))


def _listed(keys: Iterable[str]) -> str:
    return json.dumps(list(keys))


def _identity(row: tuple[object, ...]) -> str:
    return f"{row[0]} {row[1:-1] == REJECTION} {row[-1]}"


def _write(folder: Path, rows: pl.DataFrame) -> None:
    if not rows.is_empty():
        rows.write_parquet(content := io.BytesIO(), statistics=False)
        write_bytes(folder / f"{fingerprint.of_bytes(content.getbuffer())}.parquet", content.getbuffer())


def _read(path: Path) -> pl.DataFrame:
    if fingerprint.of_bytes(content := path.read_bytes()) != path.stem:
        raise BuildError(f"{path} is damaged. Delete it; the journal or `dvc pull` brings its replies back.")
    rows = pl.read_parquet(content)
    return rows if "document" in rows else rows.with_columns(document=pl.lit(None, pl.String))  # from 0.2.0
