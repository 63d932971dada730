"""The lines around a cause, kept for when the log has gone."""

from collections.abc import Iterator
from pathlib import Path

from vtrace.model.evidence import Citation
from vtrace.model.incident import Incident
from vtrace.read.encoding import Transcoder
from vtrace.read.lines import decode
from vtrace.read.sources import UnreadableError, open_sources

_BEFORE, _AFTER = 30, 10
_MAX_LINE = 2000
# Further in, a second pass would slow the diagnosis, and only the cited lines are kept.
_MAX_BYTES = 32 << 20

Lines = dict[int, str]


def citations_beside_cause(incident: Incident) -> list[Citation]:
    """The cause, and the evidence and consequences in its file."""
    cited = [incident.cause, *incident.evidence, *incident.consequences]
    return [
        c for c in cited if (c.source, c.member) == (incident.cause.source, incident.cause.member)
    ]


def read_excerpts(incidents: list[Incident]) -> list[Lines]:
    """One for each incident, not yet masked. Each file is read once."""
    wanted: dict[tuple[str, str | None], set[int]] = {}
    for incident in incidents:
        wanted.setdefault(_file_of(incident), set()).update(_numbers(incident))
    found = {file: dict(_read(*file, numbers)) for file, numbers in wanted.items()}
    return [_excerpt(incident, found[_file_of(incident)]) for incident in incidents]


def line_text(raw: bytes, number: int) -> str:
    """As a terminal would have left it: of a progress bar, only its last state."""
    parts = [line.text for line in decode(raw, number) if line.text.strip()]
    return parts[-1][:_MAX_LINE] if parts else ""


def text_chunks(path: str, member: str | None) -> Iterator[bytes]:
    """A file's bytes, decompressed and in UTF-8. Raises UnreadableError."""
    for source in open_sources(path):
        if source.member == member:
            transcoder = Transcoder()
            yield from map(transcoder.feed, source.chunks)
            yield transcoder.feed(b"", final=True)
            return


def _file_of(incident: Incident) -> tuple[str, str | None]:
    return incident.cause.source, incident.cause.member


def _numbers(incident: Incident) -> set[int]:
    line = incident.cause.line
    around = range(max(1, line - _BEFORE), line + _AFTER + 1)
    return {*around, *(citation.line for citation in citations_beside_cause(incident))}


def _excerpt(incident: Incident, found: Lines) -> Lines:
    cited = {c.line: c.text[:_MAX_LINE] for c in reversed(citations_beside_cause(incident))}
    read = {number: found[number] for number in _numbers(incident) if number in found}
    return dict(sorted((cited | read).items()))


def _read(path: str, member: str | None, numbers: set[int]) -> Iterator[tuple[int, str]]:
    # A pipe cannot be read twice.
    if path == "-" or not Path(path).is_file():
        return
    first, size, rest = 1, 0, b""
    try:
        for chunk in text_chunks(path, member):
            data, _, rest = (
                (rest + chunk).rpartition(b"\n") if b"\n" in chunk else (None, b"", rest + chunk)
            )
            size += len(chunk)
            if data is not None:
                end = first + data.count(b"\n") + 1
                if here := [number for number in numbers if first <= number < end]:
                    lines = data.split(b"\n")
                    yield from ((n, line_text(lines[n - first], n)) for n in here)
                first = end
            if size > _MAX_BYTES or first > max(numbers):
                return
    except UnreadableError:
        return
    if rest and first in numbers:
        yield first, line_text(rest, first)
