"""Passes over the starts of a long crash loop that differ only in their numbers."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from operator import ne
from typing import NamedTuple

from vtrace.read.literals import ZEROS

# A run is only passed over between two that are parsed, which then stand for it.
PARSED_BEFORE = PARSED_AFTER = 2
_IDS = rb"0x[0a-f]+|\b(?=[a-f-]*0)[0a-f][0a-f-]{7,}\b|/tmp/[^\s'\":]+| *0+"
_TIMES_AND_PIDS = (
    rb"(?:\d{4}-)?\d\d-\d\d[ T]\d\d:[\d:.,]+|\d+ \d\d:\d\d:\d\d|pid=\d+|\[\d+\]:|^\[ *[\d.]+\]"
)


class Loop(NamedTuple):
    """The last finished run went like earlier ones, and any more like it need only be counted."""

    # The first line of the run after it, and its own count of lines.
    next_start: int
    length: int
    # Its lines that state the version and the launch, counted from its first line.
    launch_lines: tuple[int, ...]


def count_alike(lines: list[bytes], start: int, loop: Loop) -> int:
    """How many runs in a row, from this index on, are like the first of them."""
    runs = (
        lines[at : at + loop.length]
        for at in range(start, len(lines) - loop.length + 1, loop.length)
    )
    first = next(runs, [])
    shapes, launch, count = _shapes_of(first), _launch_of(first, loop), 1
    for run in runs:
        if _launch_of(run, loop) != launch or any(_differences(shapes, _shapes_of(run))):
            break
        count += 1
    return count


def _shapes_of(run: list[bytes]) -> list[bytes]:
    return b"\n".join(run).translate(ZEROS).split(b"\n")


def _launch_of(run: list[bytes], loop: Loop) -> list[bytes]:
    return [re.sub(_TIMES_AND_PIDS, b"", run[index]) for index in loop.launch_lines if run]


def _differences(shapes: list[bytes], others: list[bytes]) -> Iterator[bool]:
    for one, other in compress(zip(shapes, others, strict=True), map(ne, shapes, others)):
        yield _words_of(one) != _words_of(other)


@lru_cache(maxsize=1024)
def _words_of(shape: bytes) -> bytes:
    return re.sub(_IDS, b"0", shape)
