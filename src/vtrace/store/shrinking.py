"""Gives the space of deleted rows back to the disk."""

import sqlite3
from contextlib import closing
from pathlib import Path

from vtrace.model.errors import StoreError
from vtrace.store.database import WAIT_SECONDS, store_path


def shrink(chosen: Path | None) -> int:
    """Returns how many bytes were freed. Call it outside a transaction."""
    path = store_path(chosen)
    if not path.is_file():
        return 0
    try:
        size = path.stat().st_size
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as connection:
            connection.execute("VACUUM")
        return max(size - path.stat().st_size, 0)
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"the store {path} was pruned, but cannot be shrunk: {error}") from error
