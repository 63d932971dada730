"""How far a diagnosis has come, for another thread to show."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vtrace.read.compression import MAGIC_BYTES, compression_of
from vtrace.read.sources import Source
from vtrace.read.streams import Chunks


class Progress:
    def __init__(self) -> None:
        self._source: Source | None = None
        self._bytes_read = 0
        self._is_reading = True

    def watch(self, sources: Iterable[Source]) -> Iterator[Source]:
        for source in sources:
            self._source, self._bytes_read = source, 0
            source.chunks = self._counted(source.chunks)
            yield source

    def finish_reading(self) -> None:
        self._is_reading = False

    def describe(self) -> str:
        source, done = self._source, self._bytes_read
        if not self._is_reading:
            return "Analyzing"
        if source is None:
            return "Reading"
        name = "standard input" if source.name == "-" else Path(source.member or source.name).name
        size = _size_of(source)
        share = f" of {size / 1e6:,.0f} MB ({100 * done // size}%)" if size >= max(done, 1) else ""
        return f"Reading {name}: {done / 1e6:,.0f} MB{share}"

    def _counted(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._bytes_read += len(chunk)
            yield chunk


def _size_of(source: Source) -> int:
    """0 for a pipe or a compressed file, whose length is known only at its end."""
    path = Path(source.name)
    with suppress(OSError, ValueError):
        if source.name != "-" and not source.member and path.is_file():
            with path.open("rb") as file:
                return 0 if compression_of(file.read(MAGIC_BYTES)) else path.stat().st_size
    return 0
