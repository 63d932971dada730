from dataclasses import dataclass, field

from vtrace.model.diagnosis import Input
from vtrace.model.records import RunLog


@dataclass(slots=True)
class ParsedSource:
    """Everything that was read from one input."""

    input: Input
    logs: list[RunLog] = field(default_factory=list)
