"""Whether a later run got past an incident."""

from dataclasses import dataclass

from vtrace.model.phase import Phase, is_later
from vtrace.model.run import FAILED_OUTCOMES, Outcome


@dataclass(frozen=True)
class Progress:
    """How far a run got."""

    phase: Phase | None
    outcome: Outcome
    answered: bool


def gets_past(later: Progress, phase: Phase | None) -> bool:
    """`later` did not have the incident, which struck in `phase`."""
    if phase == "serving":
        return later.answered and later.outcome not in FAILED_OUTCOMES
    return is_later(later.phase, phase or "starting-api")
