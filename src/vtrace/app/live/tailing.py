"""Reads a growing file or a pipe, through rotation and truncation."""

import os
import select
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from vtrace.read.streams import CHUNK_BYTES, UnreadableError, reason_of

_REMEMBERED_BYTES = 256


class Tail:
    def __init__(self, path: str, on_new_file: Callable[[], None]) -> None:
        self._path = path
        self._on_new_file = on_new_file
        try:
            self._fd = os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY)
        except OSError as error:
            raise UnreadableError(reason_of(error)) from error
        self._is_file = path != "-" and stat.S_ISREG(os.fstat(self._fd).st_mode)
        self._offset = 0
        self._last_bytes = b""
        # Whether the file already holds more than has been read.
        self.is_behind = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)

    def read(self, timeout: float) -> bytes | None:
        """The next bytes: empty after a time-out, and None once a pipe has closed."""
        try:
            if self._is_file:
                return self._read_file(timeout)
            if select.select([self._fd], [], [], timeout)[0]:
                return os.read(self._fd, CHUNK_BYTES) or None
        except OSError as error:
            raise UnreadableError(reason_of(error)) from error
        return b""

    def _read_file(self, timeout: float) -> bytes:
        if self._was_rewritten():
            return self._start_again()
        data = os.pread(self._fd, CHUNK_BYTES, self._offset)
        self.is_behind = len(data) == CHUNK_BYTES
        if data:
            self._offset += len(data)
            self._last_bytes = (self._last_bytes + data[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
        elif self._reopen_if_replaced():
            return self._start_again()
        else:
            time.sleep(timeout)
        return data

    def _was_rewritten(self) -> bool:
        """Compare contents, not size: a truncated file may already have grown again."""
        length = len(self._last_bytes)
        return os.pread(self._fd, length, self._offset - length) != self._last_bytes

    def _reopen_if_replaced(self) -> bool:
        try:
            status = Path(self._path).stat()
            # The writer may still use the old file while the new one is empty.
            if os.path.samestat(status, os.fstat(self._fd)) or not status.st_size:
                return False
            replacement = os.open(self._path, os.O_RDONLY)
        except OSError:
            return False
        os.close(self._fd)
        self._fd = replacement
        return True

    def _start_again(self) -> bytes:
        self._on_new_file()
        self._offset, self._last_bytes = 0, b""
        return b""
