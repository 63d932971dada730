"""Keeps a run's last lines as they came, so that only those need be decoded at its end."""

from collections import deque
from collections.abc import Iterable
from io import BytesIO
from itertools import islice
from typing import NamedTuple

from vtrace.read.blocks import count_lines

TAIL_LINES = 2000
_MARGIN_LINES = 200
_MAX_BYTES = 8 << 20


class Stretch(NamedTuple):
    """Lines in a row."""

    data: bytes
    first: int
    lines: int
    # Whether it is the text of one entry, without envelope, header and line feed.
    is_decoded: bool = False

    def between(self, start: int, stop: int) -> Iterable[tuple[int, bytes]]:
        """Its lines that are numbered from `start` to before `stop`, with their numbers."""
        start, stop = max(start, self.first), min(stop, self.first + self.lines)
        if start >= stop:
            return ()
        file, number = BytesIO(self.data), self.first
        # Counting lines is much faster than reading them, so jump to a little above the first.
        guess = len(self.data) * max(start - self.first - _MARGIN_LINES, 0) // self.lines
        offset = self.data.rfind(b"\n", 0, guess) + 1
        if offset and (passed := count_lines(self.data, 0, offset)) <= start - self.first:
            file.seek(offset)
            number += passed
        return enumerate(islice(file, start - number, stop - number), start)


class LastLines:
    def __init__(self) -> None:
        self.stretches: deque[Stretch] = deque()
        self._size = 0

    def add(self, stretch: Stretch) -> None:
        kept, oldest_needed = self.stretches, stretch.first + stretch.lines - TAIL_LINES
        kept.append(stretch)
        self._size += len(stretch.data)
        while len(kept) > 1 and (
            kept[0].first + kept[0].lines <= oldest_needed or self._size > _MAX_BYTES
        ):
            self._size -= len(kept.popleft().data)
