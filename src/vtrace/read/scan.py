"""Finds the few lines that matter, so that Python never touches the rest one by one."""

from collections.abc import Iterable
from typing import Protocol

from vtrace.model.records import Line
from vtrace.read.encoding import Transcoder
from vtrace.read.lines import decode
from vtrace.read.literals import LiteralSet

MAX_LINE_BYTES = 1 << 20
# Short pastes and tables may hold no literal at all.
OPENING_LINES = 60


class Sink(Protocol):
    @property
    def wants_next_line(self) -> bool:
        """Whether a record is open, so that the next line matters whatever it holds."""

    def feed(self, line: Line) -> None: ...

    def skip(self, block: bytes, first_number: int, line_count: int) -> None:
        """Take whole lines, undecoded, that hold no literal."""


def scan_literals(literals: Iterable[str]) -> LiteralSet:
    return LiteralSet(literals)


class Scanner:
    """Feed it bytes cut anywhere, then finish. Without literals it decodes every line."""

    def __init__(self, sink: Sink, literals: LiteralSet | None) -> None:
        self.notes: list[str] = []
        self._sink = sink
        self._literals = literals
        self._transcoder = Transcoder()
        self._unfinished = b""
        self._number = 1

    def feed(self, data: bytes) -> None:
        self._take(self._transcoder.feed(data))

    def finish(self) -> None:
        self._take(self._transcoder.feed(b"", final=True))
        if self._unfinished:
            self._take(b"\n")

    def _take(self, data: bytes) -> None:
        if b"\0" in data:
            data = data.replace(b"\0", b"")
        data = self._unfinished + data
        end = data.rfind(b"\n") + 1
        self._unfinished = data[end : end + MAX_LINE_BYTES + 1]
        if end:
            self._scan(data[:end])

    def _scan(self, chunk: bytes) -> None:
        position = 0
        hits = iter(self._literals.ends_in(chunk) if self._literals else ())
        while position < len(chunk):
            if self._literals and self._number > OPENING_LINES and not self._sink.wants_next_line:
                hit = next((end for end in hits if end > position), None)
                start = len(chunk) if hit is None else chunk.rfind(b"\n", 0, hit - 1) + 1
                if start > position:
                    self._skip(chunk[position:start])
                    position = start
                if hit is None:
                    return
            end = chunk.index(b"\n", position)
            self._deliver(chunk[position:end])
            position = end + 1

    def _skip(self, block: bytes) -> None:
        line_count = len(block) - len(block.replace(b"\n", b""))
        self._sink.skip(block, self._number, line_count)
        self._number += line_count

    def _deliver(self, raw: bytes) -> None:
        if len(raw) > MAX_LINE_BYTES:
            raw = raw[:MAX_LINE_BYTES]
            if not self.notes:
                self.notes.append(f"line {self._number} is over 1 MiB; its end was skipped")
        for line in decode(raw, self._number):
            self._sink.feed(line)
        self._number += 1
