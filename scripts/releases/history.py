"""A section of the table: each name's value at every release that changed it."""

import json
from pathlib import Path
from typing import Any


class History:
    def __init__(self) -> None:
        self.changes: dict[str, dict[str, Any]] = {}
        self.latest: dict[str, Any] = {}

    def add(self, version: str, entries: dict[str, Any]) -> None:
        """Releases come oldest first. None marks a name that was removed."""
        for name in self.latest.keys() | entries.keys():
            if entries.get(name) != self.latest.get(name):
                self.changes.setdefault(name, {})[version] = entries.get(name)
        self.latest = entries


def write_section(path: Path, entries: dict[str, Any]) -> None:
    """One name a line: a new release makes a readable diff, and a reader can decode one name."""
    lines = (
        f"{json.dumps(name)}:{json.dumps(entries[name], separators=(',', ':'))}"
        for name in sorted(entries)
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
