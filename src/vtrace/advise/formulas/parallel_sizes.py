"""Parallel sizes that the model's shapes and the machine's GPUs allow."""

import math

from vtrace.advise.edits import Edit, Edits, edits
from vtrace.advise.formulas.facts import CannotHelpError, Facts

_TENSOR = "--tensor-parallel-size"
_PIPELINE = "--pipeline-parallel-size"


def _count(facts: Facts, name: str) -> int:
    number = facts.number(name) or 0
    return int(number) if 0 < number < 2**31 else 0


def _tensor_size(facts: Facts) -> int:
    return _count(facts, "size") or _count(facts, _TENSOR)


def _power_of_two_within(limit: int) -> int:
    return 1 << (limit.bit_length() - 1)


def size_dividing(facts: Facts, *, total: str) -> Edits | None:
    """The largest smaller power of two that divides the total.

    Another divisor, such as 5 for 40 heads, tends to fail on the KV heads or the vocabulary.
    """
    whole, size = _count(facts, total), _tensor_size(facts)
    if not whole or size < 2:
        return None
    new = math.gcd(whole, _power_of_two_within(size - 1))
    working = f"the largest power of two under {size} that divides {whole:,}"
    return edits(Edit(_TENSOR, "lower", str(new), working, str(size)))


def sizes_with_pipeline(facts: Facts, *, total: str = "") -> Edits:
    """The same number of GPUs, with pipeline stages for what tensor parallelism cannot split."""
    size = _tensor_size(facts)
    if size < 2:
        raise CannotHelpError
    whole = _count(facts, total) or _power_of_two_within(size - 1)
    tensor = math.gcd(whole, size, _power_of_two_within(size - 1))
    stages = size // tensor * (_count(facts, _PIPELINE) or 1)
    return Edits(
        str(tensor),
        edits=(
            Edit(_TENSOR, "lower", str(tensor), old=str(size)),
            Edit(_PIPELINE, "raise", str(stages), f"{tensor} × {stages} uses the same GPUs"),
        ),
    )


def size_for_whole_blocks(facts: Facts) -> Edits | None:
    """The largest smaller size at which each GPU's `shard` is a whole number of `block`s."""
    size, shard, block = _tensor_size(facts), _count(facts, "shard"), _count(facts, "block")
    if size == 1:
        raise CannotHelpError
    if not size:
        return None
    if not shard or not block:
        return edits(Edit(_TENSOR, "lower", str(_power_of_two_within(size - 1)), old=str(size)))
    width = shard * size
    if width % block:
        raise CannotHelpError
    new = math.gcd(width // block, _power_of_two_within(size - 1))
    working = f"{shard:,} × {size} is {width // block} blocks of {block}, which {new} divides"
    return edits(Edit(_TENSOR, "lower", str(new), working, str(size)))


def sizes_within(facts: Facts, *, gpus: str, wanted: str) -> Edits | None:
    """Sizes whose product the visible GPUs can hold."""
    available, world = _count(facts, gpus), _count(facts, wanted)
    if not available:
        raise CannotHelpError
    stages = _count(facts, _PIPELINE) or 1
    size = _count(facts, _TENSOR) or max(1, world // stages)
    tensor = min(size, _power_of_two_within(available))
    chosen = [Edit(_TENSOR, "lower", str(tensor), f"{available} visible", str(size))]
    if tensor * stages > available:
        chosen.append(Edit(_PIPELINE, "lower", str(available // tensor)))
    return edits(*chosen)


FORMULAS = (size_dividing, sizes_with_pipeline, size_for_whole_blocks, sizes_within)
