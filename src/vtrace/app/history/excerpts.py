"""The lines around a cause, kept in case the log is deleted."""

from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

from vtrace.app.history.log_rows import MAX_LINE, LogFile
from vtrace.model.evidence import Citation
from vtrace.model.incident import Incident
from vtrace.read.lines import Unwrapper
from vtrace.read.prompts import without_prompt
from vtrace.read.sources import UnreadableError

_BEFORE, _AFTER = 30, 10
# A container runtime splits a long line. Reading from further up joins the tail of a prompt to
# its head, where it would otherwise pass for a line of its own.
_LEAD_IN = 8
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
    by_file: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for position, incident in enumerate(incidents):
        by_file[incident.cause.source, incident.cause.member].append(position)
    excerpts: dict[int, Lines] = {}
    for (path, member), positions in by_file.items():
        with closing(LogFile(path, member)) as file:
            # A pipe cannot be read twice.
            if path != "-" and Path(path).is_file():
                _index(file, [incidents[position].cause.line for position in positions])
            excerpts |= {position: _excerpt(incidents[position], file) for position in positions}
    return [excerpts[position] for position in range(len(incidents))]


def _index(file: LogFile, numbers: list[int]) -> None:
    numbers = [number for number in numbers if number <= _MAX_BYTES // _SHORT_LINE]
    if not numbers:
        return
    with suppress(UnreadableError, OSError):
        for _ in file.build():
            if file.size > _MAX_BYTES or file.has_reached(max(numbers) + _AFTER):
                return


def _excerpt(incident: Incident, file: LogFile) -> Lines:
    lines = {c.line: c.text for c in reversed(citations_beside_cause(incident))}
    cause = file.row_of(incident.cause.line, incident.cause.text)
    if cause is not None:
        unwrapper = Unwrapper(is_at_start=False)
        rows = range(max(0, cause - _BEFORE - _LEAD_IN), min(len(file), cause + _AFTER + 1))
        taken = [line for row in rows for line in unwrapper.take(file.raw(row), row)]
        for line in [*taken, *unwrapper.flush()]:
            number = file.number_of(line.number)
            # A line of an export may hold many lines of the log.
            is_hidden = number == incident.cause.line and line.number != cause
            if line.number >= cause - _BEFORE and line.text.strip() and not is_hidden:
                lines[number] = without_prompt(line.text)
    return {number: text[:MAX_LINE] for number, text in sorted(lines.items())}
