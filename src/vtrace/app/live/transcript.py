"""The copy of a server's output. A disk error never raises an exception here."""

import contextlib
import os
import threading
from collections import deque
from pathlib import Path

from vtrace.read.streams import reason_of

ROTATE_BYTES = 256 << 20
_MEMORY_BYTES = 8 << 20
_MAX_PARTIAL_BYTES = 1 << 16


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Lines in the current file, or in memory once the file has failed.
        self.lines = 0
        # Why the file could not be written; the latest output is still in `recent`.
        self.failure: str | None = None
        self._lock = threading.Lock()
        self._partial: dict[int, bytes] = {}
        self._recent: deque[bytes] = deque()
        self._recent_bytes = 0
        self._size = 0
        self._fd: int | None = None
        self._open()

    @property
    def recent(self) -> bytes:
        return b"".join(self._recent)

    def add(self, stream: int, data: bytes) -> None:
        """Only whole lines are written, so that stdout and stderr do not cut each other's."""
        with self._lock:
            data = self._partial.get(stream, b"") + data
            end = len(data) if len(data) > _MAX_PARTIAL_BYTES * 2 else data.rfind(b"\n") + 1
            self._partial[stream] = data[end:]
            if end:
                self._write(data[:end])

    def close(self) -> None:
        with self._lock:
            for rest in filter(None, self._partial.values()):
                self._write(rest + b"\n")
            self._partial.clear()
            self._close_file()

    def _open(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.is_file() and self.path.stat().st_size:
                self.path.replace(self.path.with_name(f"{self.path.name}.1"))
            # Old releases print their API key, so only the owner may read the copy.
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK
            self._fd = os.open(self.path, flags, 0o600)
            self._size = self.lines = 0
        except OSError as error:
            self._fail(error)

    def _write(self, data: bytes) -> None:
        if self._fd is not None and self._size >= ROTATE_BYTES:
            self._close_file()
            self._open()
        self.lines += data.count(b"\n")
        self._recent.append(data)
        self._recent_bytes += len(data)
        while self._recent_bytes > _MEMORY_BYTES:
            self._recent_bytes -= len(self._recent.popleft())
        try:
            while data and self._fd is not None:
                written = os.write(self._fd, data)
                self._size, data = self._size + written, data[written:]
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self.failure = reason_of(error)
        self._close_file()

    def _close_file(self) -> None:
        if self._fd is not None:
            with contextlib.suppress(OSError):
                os.close(self._fd)
            self._fd = None
