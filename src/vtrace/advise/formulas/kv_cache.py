"""A KV cache that is too small: the context that fits it, or the budget that is enough."""

import math

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.budget import CONTEXT, SEQUENCES, UTILIZATION
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.model.memory import size_text

# Above this, a start that succeeds tends to run out of memory while serving.
_HIGHEST_UTILIZATION = 0.95
# The host lives in the same memory.
_HIGHEST_SHARED_UTILIZATION = 0.8
_LARGEST_GPU_GIB = 288
_SHORTEST_CONTEXT = 128
_SMALLEST_CACHE_GIB = 1.0
# Sizes are printed to two decimals.
_ROUNDING_GIB = 0.01
_MARGIN = 1.05


def longest_context(facts: Facts) -> Computed | None:
    """The longest context that the cache holds, less a margin."""
    fits = _tokens_that_fit(facts)
    if fits is None:
        return None
    if fits < _SHORTEST_CONTEXT:
        raise CannotHelpError
    value = budget.round_under(fits)
    return Computed(str(value), f"{fits:,.0f} tokens fit; less 5%, rounded down, is {value:,}")


def sequences_for_cache(facts: Facts, *, tokens: str) -> Computed | None:
    """Fewer sequences, only if a cache of the captured tokens has too few Mamba blocks."""
    held, block = facts.number(tokens), facts.run.memory.hybrid_block_tokens
    if not (held and block and budget.checks_mamba_blocks(facts)):
        return None
    blocks = math.ceil(held / block)
    if blocks >= budget.sequence_range(facts)[1]:
        return None
    value = budget.round_under(blocks)
    working = f"{held:,.0f} tokens are {blocks:,} Mamba blocks of {block:,}; {value:,} leaves 5%"
    return Computed(str(value), working, SEQUENCES)


def fitted_context(facts: Facts) -> Computed | None:
    """Has vLLM shorten the context to a cache of unknown capacity, unless the user chose one."""
    if CONTEXT in facts.run.launch.flags or not budget.is_since(facts, 0, 14):
        return None
    return Computed("auto", "vLLM shortens the context only if the cache cannot hold it", CONTEXT)


def budget_for_cache(facts: Facts) -> Computed | None:
    """The utilization, or the cache's fixed size, that makes up what the cache lacks."""
    target = budget.sized_by(facts)
    if target != UTILIZATION:
        return _larger_fixed_size(facts, target)
    old, lack = budget.number(facts, UTILIZATION), cache_lacks(facts)
    ceiling = _highest_utilization(facts)
    if old is not None and old >= ceiling:
        raise CannotHelpError
    total = budget.least_size(facts)
    if old is None or lack is None:
        return None
    if total is None:
        if lack > (ceiling - old) * _LARGEST_GPU_GIB:
            raise CannotHelpError
        return None
    new = budget.hundredths_up(old + lack / total)
    if new > ceiling:
        raise CannotHelpError
    working = f"{old:g} plus {size_text(lack)} of {size_text(total)}, rounded up, is {new:g}"
    return Computed(f"{new:g}", working)


def beyond_any_budget(facts: Facts) -> Computed | None:
    """What the highest safe utilization would add, if that is not enough."""
    old, lack = budget.number(facts, UTILIZATION), cache_lacks(facts)
    size = budget.gpu_size(facts)
    if not (old and lack and size) or budget.sized_by(facts) != UTILIZATION:
        return None
    ceiling = max(old, _highest_utilization(facts))
    gain = (ceiling - old) * size.gib
    if gain >= lack:
        return None
    if not gain:
        return Computed(f"it is {old:g} already")
    return Computed(f"{ceiling:g} would add {size_text(gain)}, not the {size_text(lack)} needed")


def fixed_size_setting(facts: Facts) -> Computed | None:
    """The flag or variable that fixed the cache's size, if one did."""
    name = budget.sized_by(facts)
    return None if name == UTILIZATION else Computed(name)


def half_size_cache(facts: Facts) -> Computed:
    """An 8-bit cache, if half the bytes fit."""
    fits, length = _tokens_that_fit(facts), facts.number("length")
    is_halved = (facts.old or "auto") not in ("auto", "float16", "bfloat16")
    # Mamba state does not shrink with it.
    if is_halved or budget.is_on_cpu(facts) or facts.run.memory.hybrid_block_tokens:
        raise CannotHelpError
    if not (fits and length) or 2 * fits < length * _MARGIN:
        raise CannotHelpError
    return Computed("fp8", f"twice {fits:,.0f} tokens holds {length:,.0f}")


def without_graphs(facts: Facts) -> Computed:
    """Eager mode, if graphs are charged to the budget and are as large as what is lacking."""
    graphs, lack = budget.graphs_charged(facts), cache_lacks(facts)
    if graphs and lack is not None and graphs >= lack:
        return Computed("true", f"graphs take {size_text(graphs)}; {size_text(lack)} is lacking")
    if lack is None or (budget.is_measured(facts) and facts.run.memory.graphs_gib):
        return Computed("true")
    raise CannotHelpError


def cache_lacks(facts: Facts) -> float | None:
    """GiB that the cache is short of one request, with a margin."""
    cache = facts.run.memory.kv_cache_gib
    needed, available = facts.number("needed"), facts.number("available")
    if needed is not None and available is not None:
        return needed * _MARGIN + _ROUNDING_GIB - available
    fits, length = facts.number("fits"), facts.number("length")
    if cache and fits and length:
        return cache * (length * _MARGIN / fits - 1)
    return _SMALLEST_CACHE_GIB - cache if cache is not None and cache <= 0 else None


def _tokens_that_fit(facts: Facts) -> float | None:
    if (stated := facts.number("fits")) is not None:
        return stated
    length, needed, available = map(facts.number, ("length", "needed", "available"))
    if not (length and needed) or available is None:
        return None
    # vLLM leaves its estimate out when not one token fits.
    if "no_estimate" in facts.values and budget.is_since(facts, 0, 9):
        return 0
    return length * max(0, available - _ROUNDING_GIB / 2) / needed


def _larger_fixed_size(facts: Facts, target: str) -> Computed:
    lack, memory = cache_lacks(facts), facts.run.memory
    cache = facts.number("available") or memory.kv_cache_gib
    if lack is None or cache is None:
        raise CannotHelpError
    new = cache + lack
    if budget.is_on_cpu(facts):
        room = memory.host.available_gib or memory.host.total_gib
    else:
        room = memory.free_at_start_gib
    if room is not None and new + (memory.weights_gib or 0) > room * 0.9:
        raise CannotHelpError
    return budget.cache_size(target, new, f"one request, with a 5% margin, needs {size_text(new)}")


def _highest_utilization(facts: Facts) -> float:
    memory = facts.run.memory
    if budget.is_on_cpu(facts) or budget.is_unified(facts):
        return _HIGHEST_SHARED_UTILIZATION
    if budget.is_measured(facts):
        return 1.0
    if memory.free_at_start_gib and memory.total_gib:
        free = budget.hundredths_down(memory.free_at_start_gib / memory.total_gib) - 0.01
        return min(_HIGHEST_UTILIZATION, round(free, 2))
    return _HIGHEST_UTILIZATION


FORMULAS = (
    longest_context,
    sequences_for_cache,
    fitted_context,
    budget_for_cache,
    beyond_any_budget,
    fixed_size_setting,
    half_size_cache,
    without_graphs,
)
