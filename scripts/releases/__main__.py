"""Usage: python -m scripts.releases DIR, where DIR/<version>/vllm is each release's source.

docs/fixes.md says how to fetch them.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from scripts.releases.extract import extract
from scripts.releases.source import Source

TABLE = Path(__file__).parents[2] / "src" / "vtrace" / "upstream" / "releases.json"


def changes_over(releases: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """For each name, its value at every release that changed it. None means removed."""
    history: dict[str, dict[str, Any]] = {}
    for name in sorted({name for entries in releases.values() for name in entries}):
        previous, history[name] = None, {}
        for version, entries in releases.items():
            if entries.get(name) != previous:
                history[name][version] = previous = entries.get(name)
    return history


def write(releases: dict[str, dict[str, dict[str, Any]]]) -> None:
    """One name a line, so that a new release makes a readable diff."""
    sections = [f'"releases": {json.dumps(list(releases))}']
    for section in next(iter(releases.values())):
        history = changes_over({version: found[section] for version, found in releases.items()})
        lines = (
            f"{json.dumps(name)}:{json.dumps(changes, separators=(',', ':'), sort_keys=False)}"
            for name, changes in history.items()
        )
        sections.append(f'"{section}": {{\n' + ",\n".join(lines) + "\n}")
    TABLE.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8")


def main(arguments: list[str]) -> int:
    packages = list(Path(arguments[0]).glob("*/vllm")) if len(arguments) == 1 else []
    if not packages:
        print(__doc__, file=sys.stderr)
        return 2
    numbered = {tuple(map(int, re.findall(r"\d+", p.parent.name)[:3])): p for p in packages}
    releases = {}
    for number, package in sorted(numbered.items()):
        version = ".".join(map(str, number))
        releases[version] = found = extract(Source(package))
        print(version, ", ".join(f"{len(entries)} {name}" for name, entries in found.items()))
    write(releases)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
