"""Runs every detector that needs only a run's log."""

from vtrace.detect import given_command, memory, metrics, slowness, unfinished_steps
from vtrace.model.findings import Finding
from vtrace.model.records import RunLog


def findings_of(log: RunLog) -> list[Finding]:
    return [
        *log.findings,
        *given_command.find(log),
        *memory.find(log),
        *slowness.find(log),
        *metrics.find(log),
        *unfinished_steps.find(log),
    ]
