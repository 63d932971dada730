"""Which signatures each literal belongs to, so that a signature is parsed only when needed.

The wheel's build hook runs this file too, so it imports only the standard library.
"""

import contextlib
import json
import os
import tomllib
import zlib
from pathlib import Path
from typing import Any, TypedDict, cast

SHIPPED_INDEX = "index.json"
_CACHED_INDEX = ".index.json"


class Index(TypedDict):
    files: dict[str, str]
    aliases: dict[str, str]
    literals: dict[str, list[str]]
    findings: dict[str, list[str]]
    clues: list[str]


def empty_index() -> Index:
    return Index(files={}, aliases={}, literals={}, findings={}, clues=[])


def add_to_index(index: Index, file: str, signature: dict[str, Any]) -> None:
    name = signature["id"]
    index["files"][name] = file
    index["aliases"].update(dict.fromkeys(signature.get("aliases", ()), name))
    clues = [clue["literal"] for clue in signature.get("context", ())]
    for matcher in signature["match"]:
        if "literal" in matcher:
            names = index["literals"].setdefault(matcher["literal"], [])
        else:
            names = index["findings"].setdefault(matcher["finding"], [])
        if name not in names:
            names.append(name)
        if "nearby" in matcher:
            clues.append(matcher["nearby"]["literal"])
    for part in (signature, *signature.get("fix", ()), *signature.get("possible", ())):
        when = part.get("when", {})
        clues += (*when.get("nearby", ()), *when.get("not_nearby", ()))
    index["clues"] += clues


def build_index(folder: Path) -> Index:
    index = empty_index()
    for path in sorted(folder.rglob("*.toml")):
        try:
            signature = tomllib.loads(path.read_text(encoding="utf-8"))
            add_to_index(index, path.relative_to(folder).as_posix(), signature)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path}: cannot be indexed: {error!r}") from error
    for path in sorted(_features_beside(folder).glob("*.toml")):
        feature = tomllib.loads(path.read_text(encoding="utf-8"))
        signs = (*feature.get("on", ()), *feature.get("off", ()))
        index["clues"] += [sign["line"]["literal"] for sign in signs if "line" in sign]
    return index


def _features_beside(folder: Path) -> Path:
    return folder.with_name("features")


def load_index(folder: Path) -> Index:
    """A wheel ships its index. In a checkout it is cached until a file changes."""
    with contextlib.suppress(OSError):
        return cast(Index, json.loads((folder / SHIPPED_INDEX).read_bytes()))
    cache, stamp = folder / _CACHED_INDEX, _stamp(folder)
    with contextlib.suppress(OSError, ValueError):
        cached_stamp, cached = json.loads(cache.read_bytes())
        if cached_stamp == stamp:
            return cast(Index, cached)
    index = build_index(folder)
    with contextlib.suppress(OSError):
        draft = cache.with_name(f"{_CACHED_INDEX}.{os.getpid()}")
        draft.write_text(json.dumps([stamp, index]), encoding="utf-8")
        draft.replace(cache)
    return index


def _stamp(folder: Path) -> int:
    files = []
    for parent, _, names in (*os.walk(folder), *os.walk(_features_beside(folder))):
        for name in names:
            if name.endswith(".toml"):
                status = os.stat(f"{parent}/{name}")  # noqa: PTH116 (pathlib is five times slower)
                files.append(f"{parent}/{name} {status.st_mtime_ns} {status.st_size}")
    return zlib.crc32("\n".join(sorted(files)).encode(errors="replace"))
