"""Bytes cut anywhere, to blocks of whole lines of bounded length."""

from collections.abc import Iterator

from vtrace.read.streams import CHUNK_BYTES

MAX_LINE_BYTES = 1 << 20


def count_lines(block: bytes) -> int:
    # Twice as fast as bytes.count.
    return len(block) - len(block.replace(b"\n", b""))


def long_line_note(number: int) -> str:
    return f"line {number} is over {MAX_LINE_BYTES >> 20} MiB; part of it was skipped"


class BlockCutter:
    def __init__(self) -> None:
        # Whether the first line of the latest block was shortened.
        self.has_shortened = False
        self._head = bytearray()
        self._tail = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        if b"\0" in data:
            data = data.replace(b"\0", b"")
        for start in range(0, len(data), CHUNK_BYTES):
            chunk = data[start : start + CHUNK_BYTES]
            first_end, last_end = chunk.find(b"\n"), chunk.rfind(b"\n")
            if first_end < 0:
                self._hold(chunk)
                continue
            self._hold(chunk[:first_end])
            yield _respaced(
                b"".join((self._release(), memoryview(chunk)[first_end : last_end + 1]))
            )
            self._hold(chunk[last_end + 1 :])

    def finish(self) -> Iterator[bytes]:
        if self._head:
            yield _respaced(self._release() + b"\n")

    def _hold(self, part: bytes) -> None:
        room = MAX_LINE_BYTES - len(self._head)
        self._head += part[:room]
        self._tail += part[room:]
        del self._tail[:-MAX_LINE_BYTES]

    def _release(self) -> bytes:
        self.has_shortened = bool(self._tail)
        # An error may follow hours of progress bars, which only carriage returns divide.
        _, divider, rest = self._tail.partition(b"\r")
        line = bytes(self._head + divider + rest)
        self._head, self._tail = bytearray(), bytearray()
        return line


def _respaced(block: bytes) -> bytes:
    """Browsers and chat programs paste no-break spaces. One byte is far quicker to look for."""
    return block.replace(b"\xc2\xa0", b" ") if b"\xa0" in block else block
