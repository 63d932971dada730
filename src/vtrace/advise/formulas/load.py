"""Settings that fit the load that the stats lines show."""

import math

from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts

_USABLE_PERCENT = 90


def sequences_for_load(facts: Facts) -> Computed | None:
    """As many sequences as were wanted at once, if the cache holds that many."""
    running, wanted, used = (facts.number(name) for name in ("running", "wanted", "kv_percent"))
    if not running or wanted is None or used is None:
        return None
    fitting = math.floor(running * _USABLE_PERCENT / used) if used else int(wanted)
    value = min(int(wanted), fitting)
    if value <= running:
        raise CannotHelpError
    working = f"{running:.0f} sequences took {used:g}% of the cache; {wanted:.0f} were wanted"
    return Computed(str(value), working)


def cache_bytes_for_load(facts: Facts) -> Computed | None:
    """A cache of fixed size, grown in step with the requests that had to wait."""
    size, running = facts.number("--kv-cache-memory-bytes"), facts.number("running")
    wanted = facts.number("wanted")
    if size is None:
        raise CannotHelpError
    if not running or wanted is None:
        return None
    factor = max(2, math.ceil(wanted / running))
    working = f"{running:.0f} of {wanted:.0f} requests fitted, so {factor} times the size"
    return Computed(str(int(size) * factor), working)


def sequences_that_fit(facts: Facts) -> Computed | None:
    """As many sequences as were running when the cache was full."""
    running = facts.number("running")
    return Computed(f"{running:.0f}", f"{running:.0f} filled the cache") if running else None


FORMULAS = (sequences_for_load, cache_bytes_for_load, sequences_that_fit)
