"""Values just inside a limit that the log states."""

import math

from vtrace.advise.formulas.budget import round_under
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts


def below(facts: Facts, *, limit: str) -> Computed | None:
    """A round number at least 5% under a captured limit."""
    ceiling = facts.number(limit)
    if ceiling is None:
        return None
    if ceiling < 1:
        raise CannotHelpError
    value = round_under(ceiling)
    return Computed(str(value), f"{ceiling:,.0f} less a 5% margin, rounded down, is {value:,}")


def above(facts: Facts, *, limit: str) -> Computed | None:
    """The first power of two that is no less than a captured limit."""
    floor = facts.number(limit)
    if floor is None or floor < 1:
        return None
    value = 2 ** math.ceil(math.log2(floor))
    return Computed(str(value), f"{value:,} is the first power of two that holds {floor:,.0f}")


def half(facts: Facts) -> Computed | None:
    """Half of the value in effect."""
    if facts.old is None or not facts.old.isdecimal():
        return None
    if int(facts.old) < 2:
        raise CannotHelpError
    return Computed(str(int(facts.old) // 2), f"half of {int(facts.old):,}")


def double(facts: Facts) -> Computed | None:
    """Twice the value in effect."""
    if facts.old is None or not facts.old.isdecimal() or not int(facts.old):
        return None
    return Computed(str(int(facts.old) * 2), f"twice {int(facts.old):,}")


FORMULAS = (below, above, half, double)
