"""Hazards in a command that the user gave, when the log does not print its arguments."""

from vtrace.model.deployment import Deployment
from vtrace.model.findings import Finding
from vtrace.model.records import Entry, RunLog
from vtrace.parse.allocations import has_error

_PARSER = "--tool-call-parser"


def find(log: RunLog) -> list[Finding]:
    run = log.run
    # Where the log prints the arguments, a signature matches that line.
    if not run.launch.is_given or _PARSER not in run.settings or has_error(log, "tool_call_parser"):
        return []
    from vtrace.detect.launch import parsers

    cause = log.cite(Entry(run.line, f"(in the command) {_PARSER} {run.settings[_PARSER]}"))
    return [Finding(found.name, cause, found.values) for found in parsers.find(Deployment(run))]
