"""Reads inputs through the scan and the parsers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from vtrace.library.library import Library
from vtrace.model.diagnosis import Input
from vtrace.model.parsed import FilePart, ParsedSource
from vtrace.parse.source import LITERALS, SourceParser
from vtrace.read.blocks import blocks_of
from vtrace.read.lines import Unwrapper
from vtrace.read.literals import LiteralSet
from vtrace.read.restore import restore
from vtrace.read.scan import Scanner, scan_literals
from vtrace.read.sources import Source, open_all
from vtrace.read.streams import CHUNK_BYTES, UnreadableError

_PASTE_CHARACTERS = 3000
# With its envelopes, which may be longer than its text.
_PASTE_BYTES = 12_000


@lru_cache(maxsize=4)
def _literals_of(library: Library) -> LiteralSet:
    return scan_literals([*LITERALS, *library.literals])


def _printable(name: str) -> str:
    """A file's name need not be UTF-8, but JSON and SQLite need it to be."""
    return os.fsencode(name).decode(errors="backslashreplace") if not name.isprintable() else name


class SourceReader:
    """Takes one input's bytes as they come. With `plain`, every line is decoded and parsed."""

    def __init__(
        self, name: str, library: Library, *, member: str | None = None, plain: bool = False
    ) -> None:
        self._parser = SourceParser(_printable(name), member, library)
        self._scanner = Scanner(self._parser, None if plain else _literals_of(library))

    @property
    def next_number(self) -> int:
        return self._scanner.next_number

    def feed(self, data: bytes) -> None:
        self._scanner.feed(data)

    def end_file(self) -> None:
        """What is fed next is another file of the same log."""
        self._scanner.end_file()

    def settle(self) -> None:
        """The stream has gone quiet: take the tracebacks that look complete to be so."""
        self._scanner.catch_up()
        self._parser.settle()

    def snapshot(self) -> ParsedSource:
        self._scanner.catch_up()
        return self._completed(self._parser.snapshot())

    def finish(self) -> ParsedSource:
        self._scanner.finish()
        return self._completed(self._parser.finish())

    def _completed(self, parsed: ParsedSource) -> ParsedSource:
        parsed.input.notes = list(dict.fromkeys([*parsed.input.notes, *self._scanner.notes]))
        replicas = self._scanner.replicas
        if len(replicas) > 1:
            for log in parsed.logs:
                log.run.replica = log.run.replica or replicas[0]
        return parsed


def read_path(path: str, library: Library) -> Iterator[ParsedSource]:
    return read_paths([path], library)


def read_paths(paths: Sequence[str], library: Library) -> Iterator[ParsedSource]:
    """Each log at these paths."""
    return read_sources(open_all(paths), library)


def read_source(source: Source, library: Library) -> ParsedSource:
    return next(read_sources([source], library))


def read_sources(sources: Iterable[Source], library: Library) -> Iterator[ParsedSource]:
    log: _Log | None = None
    for source in sources:
        if log and not (source.continues and log.has_text):
            yield log.finish()
            log = None
        log = log or _Log(SourceReader(source.name, library, member=source.member))
        log.read(source)
    if log:
        yield log.finish()


def _keeping_start(chunks: Iterable[bytes], saved: list[bytes]) -> Iterator[bytes]:
    room = CHUNK_BYTES
    for chunk in chunks:
        if room > 0:
            saved.append(chunk[:room])
            room -= len(chunk)
        yield chunk


def _without_envelopes(data: bytes) -> str:
    """Every line keeps its number."""
    unwrapper = Unwrapper()
    opened = (unwrapper.take(raw, number) for number, raw in enumerate(data.split(b"\n"), 1))
    return "\n".join(" ".join(line.text for line in lines).rstrip() for lines in opened)


class _Log:
    """One file, or the several that a log was rotated into."""

    def __init__(self, reader: SourceReader) -> None:
        self._reader = reader
        self._parts: list[FilePart] = []
        self._start = b""

    @property
    def has_text(self) -> bool:
        return self._parts[0].input.status != "unreadable"

    def read(self, source: Source) -> None:
        described = Input(source=_printable(source.name), member=source.member)
        part = FilePart(described, range(0))
        first, saved = self._reader.next_number, list[bytes]()
        try:
            try:
                restored = restore(_keeping_start(source.chunks, saved), source.notes)
                part.first_lines, part.last_lines = restored.first_lines, restored.last_lines
                for chunk in restored.chunks:
                    self._start += chunk[: _PASTE_BYTES - len(self._start)]
                    self._reader.feed(chunk)
            finally:
                self._reader.end_file()
            described.notes = source.notes
            if any(form.endswith("wrap") for form in restored.forms):
                as_saved = b"".join(blocks_of(saved, [])).decode(errors="replace")
                described.wrapped_texts = [as_saved, *restored.wrapped_texts]
        except UnreadableError as error:
            described.status, described.notes = "unreadable", [str(error)]
        part.numbers = range(first, self._reader.next_number)
        self._parts.append(part)

    def finish(self) -> ParsedSource:
        first = self._parts[0]
        if not self.has_text:
            return ParsedSource(first.input)
        parsed = self._reader.finish()
        is_short = len(self._start) < _PASTE_BYTES and not parsed.dumps
        if is_short and len(text := _without_envelopes(self._start)) < _PASTE_CHARACTERS:
            from vtrace.parse.pasted import read_paste

            read_paste(parsed, text)
        if len(self._parts) == 1 and not first.first_lines:
            parsed.input.notes += first.input.notes
            return parsed
        parsed.parts = self._parts
        return parsed
