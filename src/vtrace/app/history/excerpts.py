"""The lines around a cause, kept in case the log is deleted."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vtrace.model.evidence import Citation
from vtrace.model.incident import Incident
from vtrace.read.blocks import blocks_of, count_lines, ended
from vtrace.read.lines import Unwrapper, decode
from vtrace.read.prompts import without_prompt
from vtrace.read.sources import UnreadableError, open_sources

_BEFORE, _AFTER = 30, 10
# A container runtime splits a long line. Reading from further up joins the tail of a prompt to
# its head, where it would otherwise pass for a line of its own.
_LEAD_IN = 8
_MAX_LINE = 2000
# Further in, a second pass would slow the diagnosis, and only the cited lines are kept.
_MAX_BYTES = 32 << 20
_SHORT_LINE = 64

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
        wanted.setdefault(_file_of(incident), set()).update(_window(incident, _LEAD_IN))
    found = {file: dict(_read(*file, numbers)) for file, numbers in wanted.items()}
    return [_excerpt(incident, found[_file_of(incident)]) for incident in incidents]


def line_text(raw: bytes, number: int) -> str:
    """As a terminal would have left it: of a progress bar, only its last state."""
    parts = [line.text for line in decode(raw, number) if line.text.strip()]
    return parts[-1][:_MAX_LINE] if parts else ""


def file_blocks(path: str, member: str | None) -> Iterator[bytes]:
    """A file's lines, numbered as the scan numbers them. Raises UnreadableError."""
    for source in open_sources(path):
        if source.member == member:
            yield from blocks_of(source.chunks, [])
            return


def _file_of(incident: Incident) -> tuple[str, str | None]:
    return incident.cause.source, incident.cause.member


def _window(incident: Incident, lead_in: int = 0) -> range:
    line = incident.cause.line
    return range(max(1, line - _BEFORE - lead_in), line + _AFTER + 1)


def _excerpt(incident: Incident, found: dict[int, bytes]) -> Lines:
    unwrapper = Unwrapper(is_at_start=False)
    numbers = [number for number in _window(incident, _LEAD_IN) if number in found]
    taken = [line for n in numbers for line in unwrapper.take(found[n], n)]
    lines = {c.line: c.text for c in reversed(citations_beside_cause(incident))}
    window = _window(incident)
    for line in [*taken, *unwrapper.flush()]:
        if line.number in window and line.text.strip():
            lines[line.number] = without_prompt(line.text)
    return {number: text[:_MAX_LINE] for number, text in sorted(lines.items())}


def _read(path: str, member: str | None, numbers: set[int]) -> Iterator[tuple[int, bytes]]:
    # A pipe cannot be read twice.
    if path == "-" or not Path(path).is_file() or min(numbers) > _MAX_BYTES // _SHORT_LINE:
        return
    first, size = 1, 0
    with suppress(UnreadableError, OSError):
        for block in file_blocks(path, member):
            here = range(first, first + count_lines(ended(block)))
            if not numbers.isdisjoint(here):
                lines = zip(here, block.split(b"\n"), strict=False)
                yield from ((number, line) for number, line in lines if number in numbers)
            first, size = here.stop, size + len(block)
            if size > _MAX_BYTES or first > max(numbers):
                return
