"""What a failed allocation says: its shape, its step, and why there was no room."""

import math
import re

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.budget import BATCHED_TOKENS
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.model.memory import GIB, size_text
from vtrace.parse.allocations import FailedAllocation

# PyTorch rounds a large allocation up to a multiple of this.
_ROUNDING_BYTES = 2 * 2**20
_SMALLEST_STEP = 512
_NOTABLE_GIB = 1.0
_AMPLE = 1.5


def free_then(facts: Facts) -> Computed | None:
    allocation = budget.allocation_of(facts)
    if allocation is None or allocation.free is None:
        return None
    of_total = f" of {size_text(allocation.total)}" if allocation.total else ""
    return Computed(size_text(allocation.free) + of_total)


def held_by_others(facts: Facts) -> Computed | None:
    """What other processes held, if the allocation would have fitted without them."""
    allocation = budget.allocation_of(facts)
    if allocation is None or not is_crowded_out(allocation):
        return None
    return Computed(size_text(allocation.others or 0))


def idle_in_pytorch(facts: Facts) -> Computed | None:
    """What PyTorch held unused, if expandable segments could have made the allocation of it."""
    allocation = budget.allocation_of(facts)
    if allocation is None or allocation.idle is None or allocation.idle < allocation.asked:
        return None
    # vLLM refuses expandable segments beside a KV connector, and so did its sleep mode.
    conflicts = ("--kv-transfer-config", "--kv-offloading-size", "--enable-sleep-mode")
    stated = [name for name, value in facts.run.settings.items() if value not in ("false", "None")]
    if any(name.startswith(conflicts) for name in stated):
        return None
    variables = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
    if any("expandable_segments:True" in facts.run.launch.env.get(name, "") for name in variables):
        return None
    return Computed(size_text(allocation.idle))


def fragmented(facts: Facts) -> Computed | None:
    """What PyTorch held unused, if that is so much that fragmentation is the fault."""
    allocation = budget.allocation_of(facts)
    return idle_in_pytorch(facts) if allocation and is_fragmented(allocation) else None


def is_crowded_out(allocation: FailedAllocation) -> bool:
    others = allocation.others or 0
    return others >= _NOTABLE_GIB and others + (allocation.free or 0) >= allocation.asked


def is_fragmented(allocation: FailedAllocation) -> bool:
    return (allocation.idle or 0) >= max(allocation.asked * _AMPLE, _NOTABLE_GIB)


def tokens_in_step(facts: Facts) -> Computed | None:
    """From a buffer of shape (tokens, width...): its size over a token's bytes."""
    found = _step(facts)
    if found is None:
        return None
    tokens, exact, factors = found
    product = " × ".join(f"{factor:,}" for factor in (tokens, *factors))
    return Computed(f"{'' if exact else 'about '}{tokens:,}", f"{product} bytes")


def smaller_step(facts: Facts) -> Computed | None:
    """Batched tokens: the largest power of two within half of the step that failed."""
    if budget.setting(facts, "--enable-chunked-prefill") == "false":
        raise CannotHelpError
    step, limit = _step(facts), budget.number(facts, BATCHED_TOKENS)
    tokens = step[0] if step else facts.run.memory.step_tokens or limit
    if tokens is None:
        return None
    tokens = min(tokens, limit or tokens)
    value = 2 ** math.floor(math.log2(max(1, tokens * 0.51)))
    working = f"half of the step's {tokens:,.0f} tokens, rounded down, is {value:,}"
    floors = {
        "the model's block size": facts.run.memory.hybrid_block_tokens or 0,
        "one token for each sequence": int(budget.number(facts, budget.SEQUENCES) or 0),
        "the smallest useful step": _SMALLEST_STEP,
    }
    reason = max(floors, key=floors.__getitem__)
    if value < floors[reason]:
        value, working = floors[reason], f"{floors[reason]:,} is {reason}, and no less will do"
    if value > tokens * 0.8:
        raise CannotHelpError
    return Computed(str(value), working)


def _step(facts: Facts) -> tuple[int, bool, list[int]] | None:
    """The step's tokens, whether the log confirms them, and the factors of a token's bytes."""
    allocation = budget.allocation_of(facts)
    sides = [side.strip() for side in facts.values.get("shape", "").split(",") if side.strip()]
    widths = [int(side) for side in sides if re.fullmatch(r"[1-9]\d{0,9}", side)]
    unknown = [side for side in sides if not side.isdecimal()]
    bits = re.search(r"[a-z](8|16|32|64)", facts.values.get("dtype", ""))
    if not (allocation and bits and len(unknown) == 1 and re.fullmatch(r"s\d+", unknown[0])):
        return None
    factors = [*widths, int(bits[1]) // 8]
    token_bytes, asked = math.prod(factors), allocation.asked * GIB
    # A size in GiB is printed to two decimals.
    slack = 0.005 * GIB if asked >= GIB else 0
    for stated in (facts.run.memory.step_tokens, budget.number(facts, BATCHED_TOKENS)):
        if stated and -slack <= asked - stated * token_bytes <= _ROUNDING_BYTES + slack:
            return int(stated), True, factors
    tokens = int(asked // token_bytes)
    return (tokens, False, factors) if tokens else None


FORMULAS = (
    free_then,
    held_by_others,
    idle_in_pytorch,
    fragmented,
    tokens_in_step,
    smaller_step,
)
