"""Counts the lines that are like one that was just parsed, and keeps the last of each kind."""

from collections import Counter
from typing import NamedTuple

from vtrace.read.blocks import count_lines
from vtrace.read.kinds import Kind

_MAX_KINDS = 900


class Tally(NamedTuple):
    number: int
    # Its offset in its block, which orders the parts of one line.
    offset: int
    raw: bytes
    times: int


class Repeats:
    def __init__(self) -> None:
        self.known: set[Kind] = set()
        self.total = 0
        self._counts: Counter[Kind] = Counter()
        self._last: dict[Kind, tuple[int, int, bytes]] = {}
        self._unnumbered: dict[Kind, int] = {}

    def __bool__(self) -> bool:
        return bool(self._last)

    def learn(self, kind: Kind) -> None:
        if len(self.known) >= _MAX_KINDS:
            self.known.clear()
        self.known.add(kind)

    def add(self, kinds: list[Kind], ends: list[int]) -> None:
        """Count these lines, which end at these offsets. `number` must follow."""
        self.total += len(kinds)
        self._counts.update(kinds)
        self._unnumbered.update(zip(kinds, ends, strict=True))

    def number(self, block: bytes, offset: int, number: int, *, at_returns: bool) -> None:
        """The line at this offset, below those just added, has this number."""
        if not self._unnumbered:
            return
        for kind, end in sorted(self._unnumbered.items(), key=lambda item: -item[1]):
            number -= count_lines(block[end - 1 : offset])
            offset = end - 1
            start = block.rfind(b"\n", 0, offset) + 1
            if at_returns:
                start = max(start, block.rfind(b"\r", start, offset - 1) + 1)
            self._last[kind] = number, offset, block[start:offset]
        self._unnumbered.clear()

    def take(self) -> list[Tally]:
        tallies = sorted(Tally(*last, self._counts[kind]) for kind, last in self._last.items())
        self._last.clear()
        self._counts.clear()
        return tallies
