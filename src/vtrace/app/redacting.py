"""Reads whole logs twice: to learn what they give away, and then to mask it everywhere."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from vtrace.model.errors import InputError, VtraceError
from vtrace.read.encoding import Transcoder
from vtrace.read.sources import CHUNK_BYTES, Source, UnreadableError, open_sources
from vtrace.redact.redactor import Redactor
from vtrace.redact.stream import learn_log, mask_log


class HeldLogs:
    """Logs kept between the two readings in one nameless file: a pipe can be read only once."""

    def __init__(self, file: IO[bytes], redactor: Redactor) -> None:
        self._file = file
        self._redactor = redactor

    def hold(self, source: Source) -> range:
        """Learn from a source, and give its place. Raises UnreadableError."""
        start = self._file.seek(0, 2)
        learn_log(self._copied(as_utf8(source.chunks)), self._redactor, source.notes)
        return range(start, self._file.tell())

    def masked(self, place: range) -> Iterator[bytes]:
        self._file.seek(place.start)
        starts = place[::CHUNK_BYTES]
        chunks = (self._file.read(min(CHUNK_BYTES, place.stop - start)) for start in starts)
        return mask_log(chunks, self._redactor)

    def _copied(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            try:
                self._file.write(chunk)
                self._file.flush()
            except OSError as error:
                reason = (error.strerror or str(error)).lower()
                raise VtraceError(f"cannot keep a working copy in TMPDIR: {reason}") from None
            yield chunk


@contextmanager
def held_logs(redactor: Redactor) -> Iterator[HeldLogs]:
    with TemporaryFile() as file:
        yield HeldLogs(file, redactor)


def redact_log(path: str, redactor: Redactor, notes: list[str]) -> Iterator[bytes]:
    """The log at a path, decompressed, in UTF-8 and masked. `notes` gets what was left out."""
    with held_logs(redactor) as logs:
        places: list[range] = []
        for source in open_sources(path):
            if places:
                raise InputError(f"{path} holds several files; `vtrace collect` bundles them")
            try:
                places.append(logs.hold(source))
            except UnreadableError as error:
                raise InputError(f"{path}: {error}") from None
            notes += source.notes
        for place in places:
            yield from logs.masked(place)


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    transcoder = Transcoder()
    yield from map(transcoder.feed, chunks)
    yield transcoder.feed(b"", final=True)
