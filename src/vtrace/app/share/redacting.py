"""Reads a log twice: first to find the private values, then to mask them everywhere.

For a log that is printed as it is read, the first reading is a quick one, and a pipe has none.
"""

import os
import select
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, cast

from vtrace.app.share.masking import learn_ahead, learn_log, mask_log, mask_stream
from vtrace.model.errors import InputError, VtraceError
from vtrace.read.files import is_folder
from vtrace.read.restore import RestoredLog, restore
from vtrace.read.sources import CHUNK_BYTES, Source, UnreadableError, open_sources, open_stream
from vtrace.read.streams import peek, reason_of
from vtrace.redact.redactor import Redactor
from vtrace.redact.samples import has_sample

_PAUSE_SECONDS = 0.5
_REWRITTEN = (
    "its lines were broken, spaced or escaped in a way that could hide a secret, "
    "so it was written as a plain log, with other line numbers"
)
_REARRANGED = frozenset({"export", "order", "stamped order"})
_OPENINGS = 16
_OPENING_BYTES = 1 << 20


class HeldLogs:
    """Logs kept between the two readings in one nameless file: a pipe can be read only once."""

    def __init__(self, file: IO[bytes], redactor: Redactor) -> None:
        self._file = file
        self._redactor = redactor

    def hold(self, source: Source) -> range:
        """Learn from a source, and give its place. Raises UnreadableError."""
        place = self._held(source.chunks, source.notes)
        restored = restore(self._chunks_at(place), [])
        if _hides_values(restored, map(has_sample, self._chunks_at(place))):
            source.notes.append(_REWRITTEN)
            _learn_pieces(next(self._chunks_at(place)), restored, self._redactor)
            return self._held(restored.chunks, [])
        if restored.forms:
            _learn_restored(restored, self._redactor)
        return place

    def masked(self, place: range) -> Iterator[bytes]:
        return mask_log(self._chunks_at(place), self._redactor)

    def _held(self, chunks: Iterable[bytes], notes: list[str]) -> range:
        start = self._file.seek(0, 2)
        learn_log(self._copied(chunks), self._redactor, notes)
        return range(start, self._file.seek(0, 2))

    def _chunks_at(self, place: range) -> Iterator[bytes]:
        for start in place[::CHUNK_BYTES]:
            self._file.seek(start)
            yield self._file.read(min(CHUNK_BYTES, place.stop - start))

    def _copied(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            with _working_copy():
                self._file.seek(0, 2)
                self._file.write(chunk)
                self._file.flush()
            yield chunk


@contextmanager
def held_logs(redactor: Redactor) -> Iterator[HeldLogs]:
    with TemporaryFile() as file:
        yield HeldLogs(file, redactor)


def redact_log(path: str, redactor: Redactor, notes: list[str]) -> Iterator[bytes]:
    """The log at a path, decompressed, in UTF-8 and masked. `notes` gets what was left out."""
    with held_logs(redactor) as logs:
        with _reading(path):
            places = [logs.hold(source) for source in _only_source(path, notes)]
        for place in places:
            yield from logs.masked(place)


def stream_log(path: str, redactor: Redactor, notes: list[str]) -> Iterator[bytes]:
    """Like `redact_log`, but it gives the first lines before the last are read."""
    with _reading(path), _stream_at(path) as file:

        def has_paused() -> bool:
            if file is None or file.seekable() or os.name != "posix":
                return False
            return not select.select([file], [], [], _PAUSE_SECONDS)[0]

        has_samples = False
        if file.seekable() if file else os.path.isfile(path):  # noqa: PTH113 (never raises)
            start = file.tell() if file else 0
            for source in _only_source(path, []):
                has_samples = learn_ahead(restore(source.chunks, []).chunks, redactor)
            if file:
                file.seek(start)
        for source in _only_source(path, notes, file):
            head = b""
            for chunk in source.chunks:
                head += chunk
                if len(head) >= CHUNK_BYTES or has_paused():
                    break
            chunks: Iterator[bytes] = chain([head], source.chunks)
            opening = restore(iter([head]), [])
            if _hides_values(opening, [has_samples, has_sample(head)]):
                source.notes.append(_REWRITTEN)
                _learn_pieces(head[:CHUNK_BYTES], opening, redactor)
                chunks = restore(chunks, []).chunks
            elif opening.forms:
                _learn_restored(opening, redactor)
            yield from mask_stream(chunks, redactor, source.notes, has_paused)


def _hides_values(log: RestoredLog, has_samples: Iterable[bool]) -> bool:
    """Most lines of a sample, and the pieces of a line, are known only by what comes first."""
    if log.has_hidden_breaks or "reversed wrap" in log.forms:
        return True
    return not _REARRANGED.isdisjoint(log.forms) and any(has_samples)


def _learn_restored(log: RestoredLog, redactor: Redactor) -> None:
    """For a log that is masked in place: the reader may find a wrap that the masking misses."""
    opening, chunks = peek(log.chunks, CHUNK_BYTES)
    if "wrap" in log.forms:
        _learn_pieces(opening[:CHUNK_BYTES], log, redactor)
    learn_log(chunks, redactor, [])


def _learn_pieces(opening: bytes, log: RestoredLog, redactor: Redactor) -> None:
    for text in (opening.decode(errors="replace"), *log.wrapped_texts):
        redactor.learn_pieces(text)


@contextmanager
def _stream_at(path: str) -> Iterator[BufferedIOBase | None]:
    """Standard input or a named pipe, opened so that a pause in it can be seen."""
    if not _is_pipe(path) or (path == "-" and sys.stdin is None):
        yield None
        return
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            yield cast(BufferedIOBase, file)
    except OSError as error:
        raise UnreadableError(reason_of(error)) from None


def _only_source(
    path: str, notes: list[str], file: BufferedIOBase | None = None
) -> Iterator[Source]:
    if is_folder(path):
        raise InputError(f"{path} is a folder; `vtrace collect` bundles several files")
    chunks = file and iter(partial(file.read1, CHUNK_BYTES), b"")
    for position, source in enumerate(open_stream(path, chunks) if chunks else open_sources(path)):
        if position:
            raise InputError(f"{path} holds several files; `vtrace collect` bundles them")
        yield source
        notes += source.notes


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise InputError(f"{path}: {error}") from None


def learn_openings(paths: Iterable[str], redactor: Redactor) -> None:
    """A host may be named only at start-up, in a line that no diagnosis quotes."""
    sources = chain.from_iterable(map(open_sources, paths))
    for source in islice(sources, _OPENINGS):
        with suppress(UnreadableError):
            learn_log(_opening_of(restore(source.chunks, []).chunks), redactor, [])


@contextmanager
def readable_twice(paths: Iterable[str]) -> Iterator[list[str]]:
    """The paths, with a private copy in the place of standard input and of each pipe."""
    with TemporaryDirectory() as folder:
        copies = {
            path: _copy(path, Path(folder, str(number))) if _is_pipe(path) else path
            for number, path in enumerate(dict.fromkeys(paths))
        }
        try:
            yield list(copies.values())
        except InputError as error:
            message = str(error)
            for path, copy in copies.items():
                message = message.replace(copy, path)
            raise InputError(message) from None


def _is_pipe(path: str) -> bool:
    try:
        return path == "-" or Path(path).is_fifo()
    except OSError:
        return False


def _copy(path: str, folder: Path) -> str:
    copy = folder / ("stdin" if path == "-" else Path(path).name)
    with _working_copy():
        folder.mkdir()
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
    return str(copy)


@contextmanager
def _working_copy() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VtraceError(f"cannot keep a working copy in TMPDIR: {reason_of(error)}") from None


def _opening_of(chunks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        yield chunk
        size += len(chunk)
        if size >= _OPENING_BYTES:
            return
