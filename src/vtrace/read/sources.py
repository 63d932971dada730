"""Paths to streams of bytes."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

CHUNK_BYTES = 1 << 20


class UnreadableError(Exception):
    """One input cannot be read. The message says why."""


@dataclass
class Source:
    name: str
    chunks: Iterator[bytes]
    member: str | None = None
    # Why it was read only in part; filled while the chunks are consumed.
    notes: list[str] = field(default_factory=list)


def open_sources(path: str) -> Iterator[Source]:
    """The inputs at a path. Each must be read before the next is asked for."""
    yield Source(path, _read(path))


def _read(path: str) -> Iterator[bytes]:
    try:
        if path == "-":
            yield from iter(partial(sys.stdin.buffer.read, CHUNK_BYTES), b"")
            return
        with Path(path).open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")
    except OSError as error:
        raise UnreadableError((error.strerror or str(error)).lower()) from error
