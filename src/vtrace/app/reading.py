"""Reads inputs through the scan and the parsers."""

from collections.abc import Iterator
from functools import lru_cache

from vtrace.library.library import Library
from vtrace.model.diagnosis import Input
from vtrace.model.parsed import ParsedSource
from vtrace.parse.source import LITERALS, SourceParser
from vtrace.read.literals import LiteralSet
from vtrace.read.scan import Scanner, scan_literals
from vtrace.read.sources import Source, UnreadableError, open_sources


@lru_cache(maxsize=4)
def _literals_of(library: Library) -> LiteralSet:
    return scan_literals([*LITERALS, *library.literals])


class SourceReader:
    """Takes one input's bytes as they come. With `plain`, every line is decoded and parsed."""

    def __init__(
        self, name: str, library: Library, *, member: str | None = None, plain: bool = False
    ) -> None:
        self._parser = SourceParser(name, member, library)
        self._scanner = Scanner(self._parser, None if plain else _literals_of(library))

    def feed(self, data: bytes) -> None:
        self._scanner.feed(data)

    def snapshot(self) -> ParsedSource:
        return self._with_notes(self._parser.snapshot())

    def finish(self) -> ParsedSource:
        self._scanner.finish()
        return self._with_notes(self._parser.finish())

    def _with_notes(self, parsed: ParsedSource) -> ParsedSource:
        parsed.input.notes += self._scanner.notes
        return parsed


def read_path(path: str, library: Library) -> Iterator[ParsedSource]:
    for source in open_sources(path):
        yield read_source(source, library)


def read_source(source: Source, library: Library) -> ParsedSource:
    reader = SourceReader(source.name, library, member=source.member)
    try:
        for chunk in source.chunks:
            reader.feed(chunk)
        parsed = reader.finish()
    except UnreadableError as error:
        return ParsedSource(
            Input(source=source.name, member=source.member, status="unreadable", notes=[str(error)])
        )
    parsed.input.notes += source.notes
    return parsed
