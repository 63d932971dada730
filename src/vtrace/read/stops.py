"""Finds the lines in an envelope that the scan must not skip, and where the replica changes."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

from vtrace.read.blocks import count_lines
from vtrace.read.engine import Engine
from vtrace.read.layer import Envelope


class Stops:
    """Offsets of line starts in one block, ascending. Each list ends with the block's end."""

    def __init__(
        self, block: bytes, envelopes: Iterable[Envelope], *, is_deep: bool = False
    ) -> None:
        """Deep in a large input, split lines are looked for only where a line is long enough."""
        self._block = block
        marks: list[int] = []
        labels: list[tuple[int, object, bytes]] = []
        for envelope in envelopes:
            if envelope.stops and (not is_deep or _may_be_split(block, envelope.split_bytes)):
                marks += (end for end, _ in _engine_of(envelope).hits_in(block))
            if envelope.labels:
                labels += _labels_in(block, envelope.labels)
        self.forced = [*sorted({block.rfind(b"\n", 0, end - 1) + 1 for end in marks}), len(block)]
        self._label_at: dict[int, object] = {}
        latest: dict[object, bytes] = {}
        for offset, name, value in sorted(labels, key=lambda label: label[0]):
            latest[name] = value
            self._label_at[block.rfind(b"\n", 0, offset) + 1] = frozenset(latest.items())
        self.turns = [*self._label_at, len(block)]

    def by_replica(self, edges: list[int]) -> Iterator[tuple[int, bytes]]:
        """Each replica's lines between turns, after how many lines they begin.

        The lines of the others are left in as blank ones, so that the numbering holds.
        """
        found: dict[object, tuple[int, int, list[bytes]]] = {}
        passed = 0
        for start, end in pairwise(edges):
            label, lines = self._label_at[start], self._block[start:end]
            first, reached, parts = found.pop(label, (passed, passed, []))
            parts += b"\n" * (passed - reached), lines
            passed += lines.count(b"\n")
            found[label] = first, passed, parts
        return ((first, b"".join(parts)) for first, _, parts in found.values())


def _may_be_split(block: bytes, split_bytes: int) -> bool:
    step = split_bytes // 2
    return not step or any(
        block.find(b"\n", start, start + step) < 0 for start in range(0, len(block), step)
    )


@cache
def _engine_of(envelope: Envelope) -> Engine:
    return Engine(list(envelope.stops), literal=False)


def _labels_in(block: bytes, pattern: bytes) -> Iterator[tuple[int, object, bytes]]:
    """Each label that differs from the last of its name."""
    # With a line feed in front, a match that starts at one has the offset of its own line.
    lines = b"\n" + block
    latest: dict[bytes, bytes] = {}
    for found in re.finditer(pattern, lines):
        name, value = found.groups()
        if latest.get(name) != value:
            yield found.start(), (pattern, name), value
            if not latest and not name and lines.count(found[0]) == count_lines(block):
                return
            latest[name] = value
