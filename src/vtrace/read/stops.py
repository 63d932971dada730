"""Finds the lines that their envelope forbids the scan to pass over."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from vtrace.read.blocks import count_lines
from vtrace.read.layer import Envelope

if TYPE_CHECKING:
    import hyperscan


def stops_in(block: bytes, envelopes: Iterable[Envelope]) -> list[int]:
    """Where each such line starts, ascending, and last the block's end."""
    offsets: list[int] = []
    for envelope in envelopes:
        if envelope.stops:
            _database_of(envelope).scan(block, lambda _id, _start, end, *_: offsets.append(end - 1))
        if envelope.labels:
            offsets.extend(_label_changes(block, re.compile(envelope.labels)))
    return [*sorted({block.rfind(b"\n", 0, offset) + 1 for offset in offsets}), len(block)]


@cache
def _database_of(envelope: Envelope) -> "hyperscan.Database":
    import hyperscan

    database = hyperscan.Database()
    database.compile(expressions=list(envelope.stops), ids=list(range(len(envelope.stops))))
    return database


def _label_changes(block: bytes, pattern: re.Pattern[bytes]) -> Iterator[int]:
    # With a line feed in front, a match that starts at one has the offset of its own line.
    lines = b"\n" + block
    first = pattern.search(lines)
    if first and first[0].startswith(b"\n") and lines.count(first[0]) == count_lines(block):
        yield first.start()
        return
    latest: dict[bytes, bytes] = {}
    for found in pattern.finditer(lines):
        name, value = found.groups()
        if latest.get(name) != value:
            latest[name] = value
            yield found.start()
