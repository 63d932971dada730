"""Keeps what was read from a file, as most files are the same from one release to the next."""

import hashlib
import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any


def digest_of(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:24]


class Cache:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path)
        self._database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value)")

    def get(self, key: str, compute: Callable[[], Any]) -> Any:
        """`key` must cover the input and the code that reads it."""
        row = self._database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()
        if row is None:
            row = (json.dumps(compute()),)
            self._database.execute("INSERT INTO results VALUES (?, ?)", [key, *row])
        return json.loads(row[0])

    def save(self) -> None:
        self._database.commit()
