"""Settings that fit the load that the stats lines show."""

import math

from vtrace.advise.formulas.inputs import CannotHelpError, Computed, Inputs, needs

_USABLE_PERCENT = 90


@needs("running", "wanted", "kv_percent")
def sequences_for_load(inputs: Inputs) -> Computed | None:
    """As many sequences as were wanted at once, if the cache holds that many."""
    running, wanted, used = (inputs.number(name) for name in ("running", "wanted", "kv_percent"))
    if not running or wanted is None or used is None:
        return None
    fitting = math.floor(running * _USABLE_PERCENT / used) if used else int(wanted)
    value = min(int(wanted), fitting)
    if value <= running:
        raise CannotHelpError
    working = f"{running:.0f} sequences took {used:g}% of the cache; {wanted:.0f} were wanted"
    return Computed(str(value), working)


@needs("running", "wanted")
def cache_bytes_for_load(inputs: Inputs) -> Computed | None:
    """A cache of fixed size, grown in proportion to the requests that had to wait."""
    size, running = inputs.number("--kv-cache-memory-bytes"), inputs.number("running")
    wanted = inputs.number("wanted")
    if size is None:
        raise CannotHelpError
    if not running or wanted is None:
        return None
    factor = max(2, math.ceil(wanted / running))
    working = f"{running:.0f} of {wanted:.0f} requests fitted, so {factor} × the size"
    return Computed(str(int(size) * factor), working)


@needs("running")
def sequences_that_fit(inputs: Inputs) -> Computed | None:
    """As many sequences as were running when the cache was full."""
    running = inputs.number("running")
    return Computed(f"{running:.0f}", f"{running:.0f} filled the cache") if running else None


FORMULAS = (sequences_for_load, cache_bytes_for_load, sequences_that_fit)
