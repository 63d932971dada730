"""Smaller batches and fixed buffers, for a start that runs out of memory."""

import math

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.launch.settings import knows_every_flag
from vtrace.model.memory import GIB, size_text

_FEWEST_SEQUENCES = 8


def fewer_sequences(facts: Facts) -> Computed | None:
    """A quarter of the sequences: the log does not say how many more buffers would follow."""
    old = budget.number(facts, budget.SEQUENCES)
    if old is None:
        if not knows_every_flag(facts.run):
            return None
        least = budget.sequence_range(facts)[0]
        return Computed(f"{least / 4:.0f}", f"a quarter of the smallest default, {least:.0f}")
    if old <= _FEWEST_SEQUENCES:
        raise CannotHelpError
    value = max(_FEWEST_SEQUENCES, int(old) // 4)
    return Computed(str(value), f"a quarter of {old:,.0f}, and at least {_FEWEST_SEQUENCES}")


def larger_workspace(facts: Facts) -> Computed | None:
    """Bytes for a workspace that holds what it had handed out, and the buffer that overflowed."""
    wanted = facts.number("wanted")
    if not wanted:
        return None
    old = budget.number(facts, facts.target or "") or facts.number("left") or 0
    value = 2 ** math.ceil(math.log2(max(wanted * 1.25, old * 2, GIB / 2)))
    return Computed(
        str(value), f"{size_text(value / GIB)} holds {size_text(wanted / GIB)} with room"
    )


FORMULAS = (fewer_sequences, larger_workspace)
