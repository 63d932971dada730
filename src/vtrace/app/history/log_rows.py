"""Any line of a log at once, however large the log: an index of its blocks, read on demand."""

import re
import tempfile
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, Protocol

from vtrace.app.history.excerpts import line_text, text_chunks

_BLOCK_BYTES = 256 << 10
# A block holds whole lines, so one with no line feed for a long way is read only this far.
_MAX_BLOCK_BYTES = 16 << 20
_CACHED_BLOCKS = 8
_PROCESS = re.compile(r"\(([\w\- =.:]{1,60}?) pid=(?=\d)|\[(rank\d+)\]")
_PLACEHOLDER = re.compile(r"REDACTED_[A-Z]+(?:_\d+)?")
_COMPARED_LENGTH = 200

Line = tuple[int, str]


class Rows(Protocol):
    """Some of a log's lines, in order."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int) -> Line: ...


def row_at(rows: Rows, number: int) -> int:
    """The row of a line or, where it is left out, the next."""
    row = bisect_left(range(len(rows)), number, key=lambda row: rows[row][0])
    return max(0, min(row, len(rows) - 1))


def processes_in(lines: list[Line]) -> dict[str, str]:
    """Each process that printed one of these lines, with the text that marks its lines."""
    found = (process for _, text in lines for process in _PROCESS.finditer(text, 0, 200))
    return dict(sorted((process[1] or process[2], process[0]) for process in found))


def still_reads(stored: str, current: str) -> bool:
    """Whether a line is the one that was stored, but for what was masked."""
    pieces = _PLACEHOLDER.split(stored.partition("\n")[0])
    return all(piece[:_COMPARED_LENGTH] in current for piece in pieces)


class LogFile:
    """Rows for every line. One thread may `build` it while another reads what it has so far."""

    def __init__(self, path: str, member: str | None) -> None:
        self._path, self._member = path, member
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        # Where each block ends, in bytes and in lines.
        self._offsets, self.line_counts = [0], [0]
        self.lines_of = lru_cache(_CACHED_BLOCKS)(self._split)

    def build(self) -> Iterator[None]:
        """Yields after each block. Raises OSError or UnreadableError."""
        chunks = text_chunks(self._path, self._member)
        head = next(chunks, b"")
        is_plain = self._open(head)
        size = 0
        for chunk in chain([head], chunks):
            if self._file and not is_plain:
                with self._lock:
                    self._file.seek(size)
                    self._file.write(chunk)
            for start in range(0, len(chunk), _BLOCK_BYTES):
                end = chunk.rfind(b"\n", start, start + _BLOCK_BYTES) + 1
                if end:
                    self._add(size + end, chunk.count(b"\n", start, end))
                    yield
            size += len(chunk)
        if size > self._offsets[-1]:
            self._add(size, 1)

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file = None

    def block(self, index: int) -> bytes:
        start, end = self._offsets[index : index + 2]
        with self._lock:
            if self._file is None:
                return b""
            self._file.seek(start)
            return self._file.read(min(end - start, _MAX_BLOCK_BYTES))

    def __len__(self) -> int:
        return self.line_counts[-1]

    def __getitem__(self, row: int) -> Line:
        index = bisect_right(self.line_counts, row) - 1
        lines, position = self.lines_of(index), row - self.line_counts[index]
        # The file may have been cut short since it was indexed.
        return row + 1, line_text(lines[position], row + 1) if position < len(lines) else ""

    def _open(self, head: bytes) -> bool:
        """Plain text is read where it lies; anything else, from a private copy in plain text."""
        file = Path(self._path).open("rb")  # noqa: SIM115
        if is_plain := bool(head) and file.read(len(head)) == head:
            self._file = file
        else:
            file.close()
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        return is_plain

    def _add(self, offset: int, lines: int) -> None:
        self._offsets.append(offset)
        self.line_counts.append(self.line_counts[-1] + lines)

    def _split(self, index: int) -> list[bytes]:
        return self.block(index).split(b"\n")


class MatchingRows:
    """The lines of a built LogFile that hold some text, whatever its case."""

    def __init__(self, file: LogFile, text: str) -> None:
        self._file, self._needle = file, text.encode(errors="replace").lower()
        self._counts = [0]
        self._rows_of = lru_cache(_CACHED_BLOCKS)(self._find)

    def build(self) -> Iterator[None]:
        once_a_line = re.compile(re.escape(self._needle) + rb"[^\n]*")
        for index in range(len(self._file.line_counts) - 1):
            matches = once_a_line.subn(b"", self._file.block(index).lower())[1]
            self._counts.append(self._counts[-1] + matches)
            yield

    def __len__(self) -> int:
        return self._counts[-1]

    def __getitem__(self, row: int) -> Line:
        index = bisect_right(self._counts, row) - 1
        rows, position = self._rows_of(index), row - self._counts[index]
        return self._file[rows[position] if position < len(rows) else self._file.line_counts[index]]

    def _find(self, index: int) -> list[int]:
        lines = enumerate(self._file.lines_of(index), self._file.line_counts[index])
        return [row for row, line in lines if self._needle in line.lower()]
