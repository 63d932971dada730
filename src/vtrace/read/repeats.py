"""Access lines with an error status: a busy log has too many to decode, so they are counted."""

import re
from dataclasses import dataclass

from vtrace.read.blocks import count_lines

_MAX_KINDS = 1000
_MAX_LINE_BYTES = 1000
_ERROR_ACCESS = re.compile(rb' - \\*"[A-Z]+ \S+ HTTP/[\d.]+\\*" [45]\d\d')

# A line without its digits, and the digits that matter: the process and the status.
_Kind = tuple[bytes, bytes, bytes]


@dataclass(slots=True)
class Tally:
    """Lines of one kind, and the last of them."""

    count: int = 0
    raw: bytes = b""
    number: int = 0


class Repeats:
    def __init__(self) -> None:
        self.known: set[_Kind] = set()
        self.tallies: dict[_Kind, Tally] = {}
        self._unnumbered: dict[_Kind, int] = {}

    def learn(self, raw: bytes) -> None:
        """Take a decoded line. Any but an error's access line may have begun another run."""
        if len(raw) < _MAX_LINE_BYTES and _ERROR_ACCESS.search(raw):
            if len(self.known) < _MAX_KINDS:
                self.known.add(_kind_of(raw))
        else:
            self.known.clear()

    def count(self, block: bytes, start: int, end: int) -> bool:
        """Whether this line is like one that was just decoded."""
        if not self.known or end - start >= _MAX_LINE_BYTES:
            return False
        raw = block[start:end]
        if (kind := _kind_of(raw)) not in self.known:
            return False
        tally = self.tallies.get(kind) or self.tallies.setdefault(kind, Tally())
        tally.count += 1
        tally.raw, self._unnumbered[kind] = raw, end
        return True

    def number(self, block: bytes, offset: int, number: int) -> None:
        """The line at this offset, below those just counted, has this number."""
        while self._unnumbered:
            kind, end = self._unnumbered.popitem()
            self.tallies[kind].number = number - count_lines(block[end:offset])

    def take(self) -> list[Tally]:
        tallies, self.tallies = self.tallies, {}
        return sorted(tallies.values(), key=lambda tally: tally.number)


def _kind_of(raw: bytes) -> _Kind:
    process = raw.partition(b"pid=")[2][:7] or raw.partition(b'"process"')[2][:9]
    status = raw.rfind(b"HTTP/")
    return raw.translate(None, b"0123456789"), process, raw[status : status + 16]
