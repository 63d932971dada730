"""Opens the store for one transaction, and turns whatever goes wrong into a StoreError.

sqlite-utils builds and migrates the tables. Everyday statements go straight to `sqlite3`, since
importing sqlite-utils would slow every diagnosis.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vtrace.model.errors import StoreError
from vtrace.read.streams import reason_of

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"vtrc")
WAIT_SECONDS = 20.0
# Reading every page before each write is quick enough up to this size.
_CHECKED_BYTES = 16 << 20
_OWNER_ONLY = 0o600

Row = sqlite3.Row


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, *values: object) -> sqlite3.Cursor:
        cursor = self._connection.cursor()
        cursor.row_factory = Row
        return cursor.execute(sql, values)

    def row(self, sql: str, *values: object) -> Row | None:
        found: Row | None = self.rows(sql, *values).fetchone()
        return found

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self._connection.execute(sql, values)]

    def execute(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""
        return self._connection.execute(sql, values).rowcount

    def start_over(self) -> None:
        """Undo the transaction so far."""
        self._connection.execute("ROLLBACK")
        self._connection.execute("BEGIN")

    def insert(self, table: str, **columns: object) -> int:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self._connection.execute(sql, tuple(columns.values())).lastrowid or 0

    def update(self, table: str, row_id: int, **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.execute(f"UPDATE {table} SET {assignments} WHERE id = ?", *columns.values(), row_id)


def store_path(db: Path | None) -> Path:
    if chosen := db or os.environ.get("VTRACE_DB"):
        return Path(chosen).expanduser()
    from platformdirs import user_data_path

    return user_data_path("vtrace", appauthor=False) / "vtrace.db"


@contextmanager
def open_store(db: Path | None, *, write: bool = False, create: bool = False) -> Iterator[Store]:
    """One transaction, which an exception undoes. Without `create`, a missing store is empty."""
    path = store_path(db)
    try:
        with closing(_connect(path, create)) as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            version = _format_version(connection, path)
            if write and path.exists() and path.stat().st_size < _CHECKED_BYTES:
                _check_pages(connection)
            if version < FORMAT_VERSION:
                _upgrade(connection, path)
            yield Store(connection)
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError, ValidationError, UnicodeError) as error:
        raise StoreError(_explain(error, path)) from error


def _connect(path: Path, create: bool) -> sqlite3.Connection:
    if path.exists() and not path.is_file():
        raise StoreError(f"the store {path} is not a file")
    if create and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(_OWNER_ONLY)
    target = path.absolute() if path.exists() else ":memory:"
    connection = sqlite3.connect(target, timeout=WAIT_SECONDS, isolation_level=None)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    return connection


def _format_version(connection: sqlite3.Connection, path: Path) -> int:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if owner != APPLICATION_ID:
        if owner or version or connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(f"{path} is another program's database; choose a store with --db")
        if path.exists() and 0 < path.stat().st_size < 512:
            raise sqlite3.DatabaseError("file is not a database")
    if version > FORMAT_VERSION:
        raise StoreError(
            f"the store {path} is from a newer vtrace (format {version}; this one reads up to "
            f"{FORMAT_VERSION}): upgrade vtrace, or choose another store with --db"
        )
    return int(version)


def _check_pages(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it fails SQLite's check")


def _upgrade(connection: sqlite3.Connection, path: Path) -> None:
    from vtrace.store.migrations import migrate

    # A reader that began to write could be refused at once, so start again as a writer.
    connection.execute("ROLLBACK")
    connection.execute("BEGIN IMMEDIATE")
    if _format_version(connection, path) == 0 and path.exists():
        path.chmod(_OWNER_ONLY)
    migrate(connection)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _explain(error: Exception, path: Path) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return f"the store {path} is locked by another program"
    if isinstance(error, OSError):
        return f"cannot use the store {path}: {reason_of(error)}"
    reason = "a record cannot be read" if isinstance(error, ValidationError) else str(error)
    is_damage = name == "SQLITE_ERROR" or type(error) in (sqlite3.DatabaseError, ValidationError)
    if is_damage:
        return (
            f"the store {path} is damaged ({reason}) and was left untouched: "
            "move it aside to start a new one"
        )
    return f"cannot use the store {path}: {reason}"
