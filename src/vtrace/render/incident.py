"""One incident, for the terminal: the answer first."""

import shlex
from collections.abc import Iterator

from rich.text import Text

from vtrace.model.evidence import Citation
from vtrace.model.incident import Incident
from vtrace.render.fixes import fix_lines
from vtrace.render.guidance import link_lines, possible_lines
from vtrace.render.history import history_lines
from vtrace.render.layout import spread, titled, wrapped
from vtrace.render.ledger import ledger_lines
from vtrace.render.sentences import WILL_NOT_HELP, is_crash, times, uncapitalized
from vtrace.render.text import plural, printable, shorten, without_install_paths

SEVERITY_STYLES = {"fatal": "bold red", "error": "bold magenta", "warning": "bold yellow"}
_CONFIDENCE = {"confirmed": "confirmed", "likely": "likely", "unknown": "cause not in this log"}
_BRIEF_EVIDENCE = 2
_BRIEF_FIXES = 2
_BRIEF_STEPS = 2


def incident_lines(incident: Incident, width: int, *, verbose: bool = False) -> Iterator[Text]:
    yield _headline(incident, width)
    yield from _evidence(incident, width, verbose)
    if incident.explanation:
        yield Text()
        yield wrapped(incident.explanation, width, "  ")
    yield from possible_lines(incident, width, verbose=verbose)
    for ledger in incident.ledgers if verbose else incident.ledgers[:1]:
        yield Text()
        yield from ledger_lines(ledger, width)
    advice = [*_advice(incident, width, verbose), *history_lines(incident, width, verbose=verbose)]
    if advice:
        yield Text()
        yield from advice
    if verbose:
        yield from _details(incident, width)
    if footer := _footer(incident, verbose):
        yield Text()
        yield wrapped(footer, width, style="dim")


def summary_line(incident: Incident, width: int, *, is_apart: bool = False) -> Text:
    notes = [incident.cause.place, *_state(incident), *([incident.id] if incident.id else [])]
    if is_apart:
        notes.append("probably unrelated to this run")
    return wrapped(
        f"{incident.title} ({', '.join(notes)})",
        width,
        f"  {incident.severity:<8}",
        lead_style=SEVERITY_STYLES[incident.severity],
    )


def _state(incident: Incident) -> list[str]:
    state = [f"{incident.count:,} times"] if incident.count > 1 else []
    if incident.recovered:
        state.append("then restarted" if is_crash(incident) else "failed, then recovered")
    return state


def _headline(incident: Incident, width: int) -> Text:
    tags = [incident.signature or "unnamed", _CONFIDENCE[incident.confidence]]
    if incident.meaning == "broad" and incident.confidence != "unknown":
        tags[1] = "several possible causes"
    title = wrapped(incident.title, width, style=SEVERITY_STYLES[incident.severity])
    return spread(title, Text(" · ".join(tags), style="dim"), width)


def _evidence(incident: Incident, width: int, verbose: bool) -> Iterator[Text]:
    cause = incident.cause
    where = [cause.place]
    if len(incident.processes) > 1:
        where.append(f"in {incident.processes[0]} and {len(incident.processes) - 1} more")
    elif cause.process:
        where.append(f"in {cause.process}")
    yield wrapped(", ".join([*where, *_state(incident)]), width, "  ", style="cyan")
    cited = [cause, *(incident.evidence if verbose else incident.evidence[:_BRIEF_EVIDENCE])]
    digits = len(str(max(citation.line for citation in cited)))
    file = (cause.source, cause.member)
    cited.sort(key=lambda c: ((c.source, c.member) != file, c.source, c.member or "", c.line))
    for citation in cited:
        if (citation.source, citation.member) != file:
            file = (citation.source, citation.member)
            yield wrapped(citation.place, width, "  ", style="cyan")
        rows = None if verbose else 3 if citation is cause else 2
        yield from _quote(citation, digits, width, rows, "bold" if citation is cause else "")


def _quote(
    citation: Citation, digits: int, width: int, rows: int | None, style: str
) -> Iterator[Text]:
    room = max(20, width - digits - 5)
    lines = _rows_of(citation.text, room, rows)
    # The words after a long path are often the proof, so the path is cut first.
    if rows is not None and len(lines) > rows:
        lines = _rows_of(without_install_paths(citation.text), room, rows)
    if rows is not None and len(lines) > rows:
        lines[rows - 1 :] = [lines[rows - 1][: room - 2] + " …"]
    for position, line in enumerate(lines):
        number = "" if position else citation.line
        yield Text.assemble((f"  {number:>{digits}} │ ", "blue"), (line, style))


def _rows_of(text: str, room: int, rows: int | None) -> list[str]:
    text = text if rows is None else shorten(text, room * (rows + 1))
    return [
        line[start : start + room]
        for line in wrapped(text, room).plain.split("\n")
        for start in range(0, max(1, len(line)), room)
    ]


def _advice(incident: Incident, width: int, verbose: bool) -> Iterator[Text]:
    for position, fix in enumerate(incident.fixes if verbose else incident.fixes[:_BRIEF_FIXES]):
        # One whole command shows how a change is made.
        is_repeat = fix.changes and any(other.changes for other in incident.fixes[:position])
        shown = fix.model_copy(update={"command": None}) if is_repeat and not verbose else fix
        yield from fix_lines(shown, "Or" if position else "Fix", width, verbose=verbose)
    for advice in incident.avoid if verbose else incident.avoid[:1]:
        line = wrapped(f"{WILL_NOT_HELP} {uncapitalized(advice)}", width, " " * 5)[5:]
        line.stylize("bold red", 0, len(WILL_NOT_HELP))
        yield line
    for step in incident.collect if verbose else incident.collect[:_BRIEF_STEPS]:
        yield wrapped(step.what, width, "Next ", lead_style="bold cyan")
        if step.command:
            yield Text(f"     {printable(_about(step.command, incident.cause))}", style="bold")
    yield from link_lines(incident, width, verbose=verbose)


def _about(command: str, cause: Citation) -> str:
    """Signatures name the given file server.log, or DUMP if the server's log is still missing."""
    if cause.source.startswith(("-", "/dev/", "/proc/")):
        return command
    if command.endswith(" DUMP"):
        return command.removesuffix("DUMP") + shlex.quote(cause.source)
    return command.replace("diagnose server.log", f"diagnose {shlex.quote(cause.source)}")


def _details(incident: Incident, width: int) -> Iterator[Text]:
    digits = len(str(max((citation.line for citation in incident.consequences), default=0)))
    later = (
        line for cited in incident.consequences for line in _quote(cited, digits, width, 2, "")
    )
    yield from titled("\nLater errors that this caused", later)
    if traceback := incident.traceback:
        heading = f"\nTraceback at {printable(traceback.place)}"
        yield from titled(heading, [Text(printable(traceback.text))])
    yield from titled("\nSources", (wrapped(source, width, "  ") for source in incident.sources))


def _footer(incident: Incident, verbose: bool) -> str:
    parts = []
    if count := len(incident.consequences):
        parts.append(f"this caused {plural(count, 'later error')}")
    if not verbose and (hidden := len(incident.fixes) - _BRIEF_FIXES) > 0:
        parts.append(f"{hidden} more {'fix' if hidden == 1 else 'fixes'} with --verbose")
    return " · ".join([*parts, *storage_notes(incident)])


def storage_notes(incident: Incident) -> list[str]:
    notes = []
    if incident.history and incident.history.seen_before:
        notes.append(f"seen {times(incident.history.seen_before)} before")
    if incident.id:
        notes.append(f"saved as {incident.id}")
    return notes
