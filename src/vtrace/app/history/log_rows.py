"""Random access to the lines of a log of any size, through an index of its blocks."""

import re
import tempfile
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Protocol

from vtrace.app.history.excerpts import file_blocks, line_text
from vtrace.read.blocks import count_lines, ended

_CACHED_BLOCKS = 8
_PROCESS = re.compile(r"\(([\w\- =.:]{1,60}?) pid=(?=\d)|\[(rank\d+)\]")
_PLACEHOLDER = re.compile(r"REDACTED_[A-Z]+(?:_\d+)?")
_COMPARED_LENGTH = 200

NumberedText = tuple[int, str]


class Rows(Protocol):
    """Some of a log's lines, in order."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int) -> NumberedText: ...


def row_at(rows: Rows, number: int) -> int:
    """The row of a line or, where it is left out, the next."""
    row = bisect_left(range(len(rows)), number, key=lambda row: rows[row][0])
    return max(0, min(row, len(rows) - 1))


def processes_in(lines: list[NumberedText]) -> dict[str, str]:
    """Each process that printed one of these lines, with the text that marks its lines."""
    found = (process for _, text in lines for process in _PROCESS.finditer(text, 0, 200))
    return dict(sorted((process[1] or process[2], process[0]) for process in found))


def still_reads(stored: str, current: str) -> bool:
    """Whether a line is the one that was stored, apart from what was masked."""
    pieces = _PLACEHOLDER.split(stored.partition("\n")[0])
    return all(piece[:_COMPARED_LENGTH] in current for piece in pieces)


class LogFile:
    """Rows for every line. One thread may `build` it while another reads what it has so far."""

    def __init__(self, path: str, member: str | None) -> None:
        self._path, self._member = path, member
        self._files = ExitStack()
        self._lock = threading.Lock()
        self._is_closed = False
        # Each block's file, offset and size.
        self._blocks: list[tuple[IO[bytes], int, int]] = []
        self.line_counts = [0]
        self.lines_of = lru_cache(_CACHED_BLOCKS)(self._split)

    def build(self) -> Iterator[None]:
        """Yields after each block. Raises OSError or UnreadableError."""
        original = self._files.enter_context(Path(self._path).open("rb"))  # noqa: SIM115
        offset = 0
        for block in file_blocks(self._path, self._member):
            with self._lock:
                if self._is_closed:
                    break
                # Plain text is read from the file itself; anything else, from a private copy.
                if _read_at(original, offset, len(block)) == block:
                    self._blocks.append((original, offset, len(block)))
                else:
                    self._blocks.append((self._copy, self._copy.seek(0, 2), len(block)))
                    self._copy.write(block)
            offset += len(block)
            self.line_counts.append(len(self) + count_lines(ended(block)))
            yield

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._files.close()

    def block(self, index: int) -> bytes:
        file, offset, size = self._blocks[index]
        with self._lock:
            return b"" if self._is_closed else _read_at(file, offset, size)

    def __len__(self) -> int:
        return self.line_counts[-1]

    def __getitem__(self, row: int) -> NumberedText:
        index = bisect_right(self.line_counts, row) - 1
        lines, position = self.lines_of(index), row - self.line_counts[index]
        # The file may have been cut short since it was indexed.
        return row + 1, line_text(lines[position], row + 1) if position < len(lines) else ""

    @cached_property
    def _copy(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile())

    def _split(self, index: int) -> list[bytes]:
        return self.block(index).split(b"\n")


def _read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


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

    def __getitem__(self, row: int) -> NumberedText:
        index = bisect_right(self._counts, row) - 1
        rows, position = self._rows_of(index), row - self._counts[index]
        return self._file[rows[position] if position < len(rows) else self._file.line_counts[index]]

    def _find(self, index: int) -> list[int]:
        lines = enumerate(self._file.lines_of(index), self._file.line_counts[index])
        return [row for row, line in lines if self._needle in line.lower()]
