"""Finds the lines in an envelope that the scan must not skip, and each line's replica."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator
from functools import cache
from itertools import accumulate

from vtrace.read.blocks import count_lines
from vtrace.read.engine import Engine
from vtrace.read.layer import Envelope


class Stops:
    """Takes and gives offsets of line starts in one block."""

    def __init__(
        self, block: bytes, envelopes: Iterable[Envelope], *, is_deep: bool = False
    ) -> None:
        """Deep in a large input, split lines are looked for only where a line is long enough."""
        self._block = block
        marks: list[int] = []
        patterns = []
        for envelope in envelopes:
            if envelope.stops and (not is_deep or _may_be_split(block, envelope.split_bytes)):
                marks += (end for end, _ in _engine_of(envelope).hits_in(block))
            if envelope.labels:
                patterns.append(envelope.labels)
        self._forced = [*sorted({block.rfind(b"\n", 0, end - 1) + 1 for end in marks}), len(block)]
        # Each line's label, or one for all lines. It is None above the block's first label.
        self._labels: list[object] = _labels_in(block, patterns) if patterns else [None]
        self.is_mixed = len(self._labels) > 1
        self._lines = block.splitlines(keepends=True) if self.is_mixed else [block]
        if len(self._lines) != len(self._labels):
            self._lines = [line + b"\n" for line in block.split(b"\n")[:-1]]
        self._starts = list(accumulate(map(len, self._lines), initial=0))
        self._distinct = set(self._labels) - {None}
        self._next_new = 0

    def label_at(self, start: int) -> object:
        return self._labels[bisect_left(self._starts, start) if self.is_mixed else 0]

    def next_stop(self, start: int, known: Container[object]) -> int:
        """The next line that must be opened, such as the first one with a label not yet known."""
        forced = self._forced[bisect_left(self._forced, start)]
        if not self._distinct:
            return forced
        if not (new := {label for label in self._distinct if label not in known}):
            self._distinct.clear()
            return forced
        if not self.is_mixed:
            return start
        index = max(self._next_new, bisect_left(self._starts, start))
        while index < len(self._labels) and self._labels[index] not in new:
            index += 1
        self._next_new = index
        return min(forced, self._starts[index])

    def by_label(self, start: int, end: int) -> Iterator[tuple[object, int, bytes]]:
        """Each label's lines, and how many lines come before them. The last line's comes last.

        The lines of the others are left in as blank ones, so that the numbering holds.
        """
        if not self.is_mixed:
            yield self._labels[0], 0, self._block[start:end]
            return
        first, last = bisect_left(self._starts, start), bisect_left(self._starts, end)
        labels, lines = self._labels[first:last], self._lines[first:last]
        last_of = dict(zip(labels, range(len(labels)), strict=True))
        parts = {label: [b"\n"] * (index + 1) for label, index in last_of.items()}
        for index, label in enumerate(labels):
            parts[label][index] = lines[index]
        for label in sorted(last_of, key=last_of.__getitem__):
            before = labels.index(label)
            yield label, before, b"".join(parts[label][before:])


def _may_be_split(block: bytes, split_bytes: int) -> bool:
    step = split_bytes // 2
    return not step or any(
        block.find(b"\n", start, start + step) < 0 for start in range(0, len(block), step)
    )


@cache
def _engine_of(envelope: Envelope) -> Engine:
    return Engine(list(envelope.stops), literal=False)


def _labels_in(block: bytes, patterns: list[bytes]) -> list[object]:
    # With a line feed in front, a match that starts at one has the offset of its own line.
    text, line_count = b"\n" + block, count_lines(block)
    first = re.search(patterns[0], text) if len(patterns) == 1 else None
    # A label with no name starts its line, so a line has at most one.
    if first and not first[1]:
        if text.count(first[0]) == line_count:
            return [first[2]]
        values = re.findall(patterns[0].replace(b"()", b"", 1), text)
        if len(values) == line_count:
            return values
    changes = sorted(change for pattern in patterns for change in _changes_in(text, pattern))
    labels: list[object] = []
    latest: dict[object, bytes] = {}
    label: object = None
    passed = 0
    for offset, name, value in changes:
        labels += [label] * block.count(b"\n", passed, offset)
        passed, latest[name] = offset, value
        label = frozenset(latest.items())
    labels += [label] * (line_count - len(labels))
    return labels[:1] if labels.count(label) == line_count else labels


def _changes_in(text: bytes, pattern: bytes) -> Iterator[tuple[int, tuple[bytes, bytes], bytes]]:
    """Each label that differs from the last of its name."""
    latest: dict[bytes, bytes] = {}
    for found in re.finditer(pattern, text):
        name, value = found.groups()
        if latest.get(name) != value:
            yield found.start(), (pattern, name), value
            latest[name] = value
