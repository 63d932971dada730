"""The copy of a server's output. A disk error never raises an exception here."""

import contextlib
import fcntl
import os
import shutil
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from vtrace.read.streams import reason_of

# At this size, the middle of the file is dropped. The start-up and the last quarter stay.
ROTATE_BYTES = 256 << 20
_READY = b"Application startup complete"
_GAP = b"(vtrace dropped earlier lines here, to limit the size of this log)\n"
_MEMORY_BYTES = 8 << 20
_MAX_PARTIAL_BYTES = 1 << 16


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path
        # All the lines so far, including those that were dropped.
        self.lines = 0
        # Why the file could not be written; the latest output is still in `recent`.
        self.failure: str | None = None
        # Called with every whole line. It must not block.
        self.listener: Callable[[bytes], None] | None = None
        self._lock = threading.Lock()
        self._partial: dict[int, bytes] = {}
        self._recent: deque[bytes] = deque()
        self._recent_bytes = 0
        self._size = 0
        self._fd: int | None = None
        self._start_up: bytes | None = None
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
            if end and self.listener:
                self.listener(data[:end])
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
            self._fd = _create(self.path)
        except OSError as error:
            self._fail(error)

    def _rotate(self) -> None:
        """A diagnosis needs the launch and the versions, which only the start-up has."""
        with self.path.open("rb") as old:
            if self._start_up is None:
                self._start_up = _start_up_of(old.read(ROTATE_BYTES // 16))
            old.seek(max(self._size - ROTATE_BYTES // 4, len(self._start_up)))
            old.readline()
            path = self.path.resolve()
            draft = path.with_name(f"{path.name}.part")
            self._close_file()
            self._fd = _create(draft)
            try:
                with open(self._fd, "wb", closefd=False) as new:
                    new.write(self._start_up + _GAP)
                    shutil.copyfileobj(old, new)
                    self._size = new.tell()
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _write(self, data: bytes) -> None:
        self.lines += data.count(b"\n")
        self._recent.append(data)
        self._recent_bytes += len(data)
        while self._recent_bytes > _MEMORY_BYTES:
            self._recent_bytes -= len(self._recent.popleft())
        try:
            if self._fd is not None and self._size >= ROTATE_BYTES and self.path.is_file():
                self._rotate()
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


def _create(path: Path) -> int:
    # Old releases print their API key, so only the owner may read the copy.
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK, 0o600)
    # The lock keeps other vtrace processes from deleting the file as an old log.
    with contextlib.suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return fd


def _start_up_of(opening: bytes) -> bytes:
    """The lines until the server was ready, or else all the whole lines."""
    ready = opening.rfind(_READY)
    end = opening.find(b"\n", ready) if ready >= 0 else -1
    return opening[: (end if end >= 0 else opening.rfind(b"\n")) + 1]
