"""Finds the errors that a process only passed on, as the engine does for its workers."""

from vtrace.cause.candidates import Candidate
from vtrace.cause.choose import Fault


def relayed_errors(fault: Fault) -> list[Candidate]:
    """Earlier errors of other processes that the root's message quotes, the earliest first."""
    root = fault.root
    text = root.statement.text if root.statement else root.cause.text
    relayed = [
        other
        for other in (*fault.repeats, *fault.consequences)
        if other.cause.line < root.cause.line
        and other.cause.process != root.cause.process
        and any(message and message in text for message in _messages(other))
    ]
    return sorted(relayed, key=lambda other: other.cause.line)


def _messages(candidate: Candidate) -> list[str]:
    chain = candidate.event.chain if candidate.event else []
    return [statement.lines[0][1].partition(": ")[2].strip() for statement in chain]
