"""Finds the lines that their envelope forbids the scan to pass over."""

import re
from collections.abc import Iterable, Iterator

from vtrace.read.blocks import count_lines
from vtrace.read.layer import Envelope


def stops_in(block: bytes, envelopes: Iterable[Envelope]) -> list[int]:
    """Where each such line starts, ascending, and last the block's end."""
    offsets: list[int] = []
    for envelope in envelopes:
        for pattern in envelope.stops:
            offsets += (found.start() for found in re.finditer(pattern, block))
        if envelope.labels:
            offsets += _label_changes(block, re.compile(envelope.labels))
    return [*sorted({block.rfind(b"\n", 0, offset) + 1 for offset in offsets}), len(block)]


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
