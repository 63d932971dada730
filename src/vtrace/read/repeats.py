"""Access lines with an error status: a busy log has too many to decode, so they are tallied."""

import re
from collections.abc import Iterator

from vtrace.read.blocks import count_lines

_MAX_KINDS = 1000
_MAX_LINE_BYTES = 1000
_ERROR_ACCESS = re.compile(rb' - \\*"[A-Z]+ \S+ HTTP/[\d.]+\\*" [45]\d\d')
_PID = re.compile(rb'p(?:id=|rocess\\*": ?)\d+')

# A line without its digits, and the digits that matter: the process and the status.
_Kind = tuple[bytes, bytes | None, bytes]


class Repeats:
    def __init__(self) -> None:
        self.known: set[_Kind] = set()
        self._tally: dict[_Kind, tuple[int, int, bytes]] = {}

    def learn(self, raw: bytes) -> None:
        """Take a decoded line. Any but an error's access line may have begun another run."""
        if len(raw) < _MAX_LINE_BYTES and _ERROR_ACCESS.search(raw):
            if len(self.known) < _MAX_KINDS:
                self.known.add(_kind_of(raw))
        else:
            self.known.clear()

    def count(self, block: bytes, start: int, end: int) -> bool:
        """Whether this line is like one that was just decoded."""
        if (
            not self.known
            or end - start >= _MAX_LINE_BYTES
            or block.rfind(b"HTTP/", start, end) < 0
        ):
            return False
        raw = block[start:end]
        kind = _kind_of(raw)
        if kind not in self.known:
            return False
        self._tally[kind] = (end, self._tally.get(kind, (0, 0))[1] + 1, raw)
        return True

    def take_tally(self, block: bytes, end: int) -> Iterator[tuple[bytes, int, int]]:
        """Of each kind: its last line, how many lines before `end` that is, and its count."""
        tally, self._tally = self._tally, {}
        for offset, count, raw in sorted(tally.values()):
            yield raw, count_lines(block[offset:end]), count


def _kind_of(raw: bytes) -> _Kind:
    pid, status = _PID.search(raw), raw.rfind(b"HTTP/")
    return raw.translate(None, b"0123456789"), pid and pid[0], raw[status : status + 16]
