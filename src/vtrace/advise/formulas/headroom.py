"""Room for an allocation that failed, taken from the KV cache, and what a smaller cache needs."""

import math
from typing import NamedTuple

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.budget import CONTEXT, SEQUENCES, UTILIZATION
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.model.memory import GIB, size_text
from vtrace.model.phase import is_later

# The allocation that failed is seldom the step's last.
_TIMES_ASKED = 2
_LEAST_SHARE = 0.025
_BLIND_SHARE = 0.05
# A measured cache already stops this far short of the GPU's end, so a cap must pass it.
_MEASURED_MARGIN_GIB = 1.0
# Weights and cache are most of a budget; activations, which a log may not give, are the rest.
_UNSEEN_FACTOR = 1.15
_LEAST_UTILIZATION = 0.1
_MOST_TO_GIVE = 2 / 3
_SHORTEST_CONTEXT = 1024


class _Cut(NamedTuple):
    change: Computed | None
    freed_gib: float | None = None


def budget_with_room(facts: Facts) -> Computed | None:
    """The utilization, or the cache's fixed size, that leaves room for the failed allocation."""
    return _cut(facts).change


def context_for_smaller_cache(facts: Facts) -> Computed | None:
    """A shorter context, only if the cache that `budget_with_room` leaves cannot hold a request."""
    kept, context = _share_kept(facts), budget.number(facts, CONTEXT)
    memory = facts.run.memory
    if kept is None or context is None:
        return None
    held = memory.concurrency * context if memory.concurrency else memory.kv_cache_tokens
    if held is None or held * kept >= context * 1.02:
        return None
    value = budget.round_under(held * kept)
    if value < _SHORTEST_CONTEXT:
        raise CannotHelpError
    working = f"the smaller cache holds about {held * kept:,.0f} tokens; {value:,} leaves 5%"
    return Computed(str(value), working, CONTEXT)


def sequences_for_smaller_cache(facts: Facts) -> Computed | None:
    """Fewer sequences, only if that cache may have too few Mamba blocks for them."""
    kept, memory = _share_kept(facts), facts.run.memory
    if kept is None or not budget.checks_mamba_blocks(facts):
        return None
    least, most = budget.sequence_range(facts)
    # Logs do not print the count. The run started, so it had a block for each sequence.
    blocks = kept * max(least, (memory.kv_cache_tokens or 0) / (memory.hybrid_block_tokens or 1))
    if blocks >= most:
        return None
    value = budget.round_under(blocks)
    working = f"the smaller cache has at least {blocks:,.0f} Mamba blocks; {value:,} leaves 5%"
    return Computed(str(value), working, SEQUENCES)


def cost_of_room(facts: Facts) -> Computed:
    freed = _cut(facts).freed_gib
    cost = f"about {size_text(freed)} of KV cache" if freed else "KV cache"
    return Computed(f"{cost}, and context" if context_for_smaller_cache(facts) else cost)


def _cut(facts: Facts) -> _Cut:
    if budget.is_on_cpu(facts) or _cache_is_not_yet_there(facts):
        raise CannotHelpError
    cut = _cut_share(facts) if budget.sized_by(facts) == UTILIZATION else _cut_bytes(facts)
    cache = facts.run.memory.kv_cache_gib
    if cache is not None and cut.freed_gib is not None and cut.freed_gib > cache * _MOST_TO_GIVE:
        raise CannotHelpError
    return cut


def _cache_is_not_yet_there(facts: Facts) -> bool:
    # Nothing runs on the GPU while configuring, so such a log has lost its middle.
    if facts.phase in (None, "configuring"):
        return False
    return is_later(
        "starting-api" if budget.is_measured(facts) else "allocating-cache", facts.phase
    )


def _room(facts: Facts) -> tuple[float, str] | None:
    """GiB to leave free, and why that much."""
    allocation, size = budget.allocation_of(facts), budget.gpu_size(facts)
    choices = []
    if allocation:
        choices.append(
            (_TIMES_ASKED * allocation.asked, f"twice the {size_text(allocation.asked)}")
        )
    if size:
        share = _LEAST_SHARE if allocation else _BLIND_SHARE
        choices.append((share * size.gib, f"{share * 100:g}% of the GPU"))
    return max(choices, default=None)


def _cut_share(facts: Facts) -> _Cut:
    old, size, room = budget.number(facts, UTILIZATION), budget.gpu_size(facts), _room(facts)
    if size and room and room[0] > size.gib / 2:
        raise CannotHelpError
    if old is None:
        return _Cut(None)
    if size is None or room is None:
        new = budget.hundredths_down(old - _BLIND_SHARE)
        working = f"{old:g} less a step of {_BLIND_SHARE}, as the log does not give the GPU's size"
        least = budget.least_size(facts)
        return _Cut(_utilization(new, working), least and (old - new) * least * _UNSEEN_FACTOR)
    top = old
    if budget.is_measured(facts):
        allocation = budget.allocation_of(facts)
        others = (allocation and allocation.others) or 0
        top = min(old, round(1 - (_MEASURED_MARGIN_GIB + others) / size.gib, 3))
    new = budget.hundredths_down(top - room[0] / size.gib)
    start = f"{old:g}" if top == old else f"the {top:g} in use"
    working = f"{start} less {size_text(room[0])} ({room[1]}) of {size_text(size.gib)} is {new:g}"
    return _Cut(_utilization(new, working), (top - new) * size.gib)


def _utilization(value: float, working: str) -> Computed:
    if value < _LEAST_UTILIZATION:
        raise CannotHelpError
    return Computed(f"{value:g}", working, UTILIZATION)


def _cut_bytes(facts: Facts) -> _Cut:
    stated = budget.number(facts, budget.CACHE_BYTES)
    old = stated / GIB if stated else facts.run.memory.kv_cache_gib
    if not old:
        raise CannotHelpError
    freed, reason = _room(facts) or (old / 10, "a tenth")
    new = math.floor((old - freed) * 64) / 64
    if new <= 0:
        raise CannotHelpError
    working = f"{size_text(old)} less {size_text(freed)} ({reason}) is {size_text(new)}"
    return _Cut(budget.cache_size(budget.CACHE_BYTES, new, working), old - new)


def _share_kept(facts: Facts) -> float | None:
    freed, cache = _cut(facts).freed_gib, facts.run.memory.kv_cache_gib
    return 1 - freed / cache if freed and cache else None


FORMULAS = (
    budget_with_room,
    context_for_smaller_cache,
    sequences_for_smaller_cache,
    cost_of_room,
)
