"""Possible causes and links, for the terminal."""

import shlex
from collections.abc import Iterator

from rich.text import Text

from vtrace.model.incident import Incident
from vtrace.render.layout import wrapped
from vtrace.render.sentences import describe_possible
from vtrace.render.text import plural, printable

_BRIEF_CAUSES = 3
_INDENT = "     "


def possible_lines(incident: Incident, width: int, *, verbose: bool) -> Iterator[Text]:
    shown = incident.possible if verbose else incident.possible[:_BRIEF_CAUSES]
    if shown:
        yield Text()
        yield Text("  The usual causes, and how to tell them apart:")
    for possible in shown:
        yield wrapped(describe_possible(possible), width, "  - ")
        if possible.command:
            yield Text(f"    {printable(possible.command)}", style="bold")
    if hidden := len(incident.possible) - len(shown):
        yield Text(f"    {plural(hidden, 'more cause')} with --verbose", style="dim")


def link_lines(incident: Incident, width: int, *, verbose: bool) -> Iterator[Text]:
    steps = [
        ("Follow your team's runbook:", incident.runbook),
        ("Read the bug's thread:", incident.bug and incident.bug.thread),
        ("Search the project's issues for it:", incident.search_url),
    ]
    if not incident.search_url and (verbose or not incident.involves_vllm):
        steps.append(("The project's issues:", incident.tracker_url))
    if incident.nature == "bug" and incident.bug is None:
        subject = incident.id or incident.cause.source
        is_stream = subject.startswith(("-", "/dev/", "/proc/"))
        command = "vtrace report" if is_stream else f"vtrace report {shlex.quote(subject)}"
        steps.append(("If nobody has reported it, this writes the report:", command))
    for what, target in steps:
        if target:
            yield wrapped(what, width, "Next ", lead_style="bold cyan")
            yield Text(_INDENT + printable(target))
