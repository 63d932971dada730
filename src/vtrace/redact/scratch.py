"""Keeps the names of scratch folders out of the store's commands and file names.

Those must match from one diagnosis to the next, and must work when they are read back. So a
name's placeholder comes from its checksum, and the folder is found again by that.
"""

import getpass
import re
import zlib
from contextlib import suppress
from pathlib import Path

from vtrace.redact.people import SCRATCH_RULE
from vtrace.redact.rule import PLACEHOLDER_PREFIX, compiled, find_all, merged

_LABEL = f"{PLACEHOLDER_PREFIX}_USER_"
_MASKED_PATH = rf"(?<![\w.-])/[\w./-]*{_LABEL}\d{{6}}\b"


def without_names(text: str) -> str:
    if "scratch" not in text:
        return text
    for start, end, _ in reversed(merged(find_all((SCRATCH_RULE,), text))):
        if not text.startswith(_LABEL, start):
            text = text[:start] + _placeholder(text[start:end]) + text[end:]
    return text


def with_names(text: str) -> str:
    """A placeholder stays if this machine has no such folder, and the name is not the reader's."""
    return compiled(_MASKED_PATH).sub(_found_again, text) if _LABEL in text else text


def _placeholder(name: str) -> str:
    return f"{_LABEL}{zlib.crc32(name.encode(errors='replace')) % 10**6:06}"


def _found_again(path: re.Match[str]) -> str:
    parts = path[0].split("/")
    for index, part in enumerate(parts):
        if part.startswith(_LABEL):
            names = {name for name in _names_in(parts[:index]) if _placeholder(name) == part}
            parts[index] = names.pop() if len(names) == 1 else part
    return "/".join(parts)


def _names_in(folder: list[str]) -> list[str]:
    names = []
    with suppress(OSError, KeyError):
        names.append(getpass.getuser())
    with suppress(OSError):
        names += [entry.name for entry in Path("/", *folder).iterdir()]
    # A name goes into commands without quotes.
    return [name for name in names if compiled(r"[\w.-]+").fullmatch(name)]
