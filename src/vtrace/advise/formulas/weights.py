"""Ways to make the weights take less of each GPU, and whether each is enough."""

import math
import re

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.advise.formulas.kv_cache import cache_lacks
from vtrace.model.memory import size_text

_TENSOR_PARALLEL = "--tensor-parallel-size"
# The rest is for activations and a KV cache.
_WEIGHTS_SHARE = 0.8
_SHARE_OF_BUDGET = 0.9
# Embeddings and norms keep their precision.
_SAVED_BY_FP8 = 0.4
_GPUS_IN_A_NODE = 8
_QUANTIZED_NAME = re.compile(
    r"awq|gptq|fp[48]|int[48]|[48]bit|w[48]a\d|gguf|gpt-oss", re.IGNORECASE
)


def more_gpus(facts: Facts) -> Computed | None:
    """The first doubling of the tensor-parallel size at which the weights fit."""
    old = int(budget.number(facts, _TENSOR_PARALLEL) or 0)
    if not old:
        return None
    factor, working = 2, f"twice {old}"
    if sizes := _weights_and_excess(facts):
        weights, excess = sizes
        if excess >= weights:
            raise CannotHelpError
        while weights / factor > weights - excess:
            factor *= 2
        working = f"each GPU then holds {size_text(weights / factor)}, not {size_text(weights)}"
    elif cache_lacks(facts):
        raise CannotHelpError
    others = _size(facts, "--pipeline-parallel-size") * _size(facts, "--data-parallel-size")
    if old * factor * others > (len(facts.gpus) or _GPUS_IN_A_NODE):
        raise CannotHelpError
    return Computed(str(old * factor), working)


def eight_bit_weights(facts: Facts) -> Computed:
    """FP8 at load, for a checkpoint that is not quantized yet."""
    method = budget.setting(facts, "--quantization")
    if (method or "none").lower() != "none" or _QUANTIZED_NAME.search(facts.run.model or ""):
        raise CannotHelpError
    capabilities = (gpu.compute_capability for gpu in facts.gpus if gpu.compute_capability)
    if any(re.match(r"[1-7]\.", capability) for capability in capabilities):
        raise CannotHelpError
    sizes = _weights_and_excess(facts)
    if sizes is None:
        return Computed("fp8")
    saved, excess = sizes[0] * _SAVED_BY_FP8, sizes[1]
    if saved < excess:
        raise CannotHelpError
    return Computed("fp8", f"it saves about {size_text(saved)}; {size_text(excess)} is lacking")


def half_precision(facts: Facts) -> Computed:
    """16-bit weights, for a run that loads them in 32."""
    if facts.old not in ("float32", "float"):
        raise CannotHelpError
    return Computed("auto", "16 bits for each weight, not 32")


def weights_to_offload(facts: Facts) -> Computed | None:
    """GiB of each GPU's weights to keep in host RAM."""
    if budget.is_unified(facts):
        raise CannotHelpError
    sizes = _weights_and_excess(facts)
    if sizes is None:
        return None
    weights, excess = sizes
    value = math.ceil(excess + (budget.number(facts, "--cpu-offload-gb") or 0))
    ram = facts.run.memory.host.available_gib
    if excess >= weights or (ram and value * _size(facts, _TENSOR_PARALLEL) > ram):
        raise CannotHelpError
    return Computed(str(value), f"{size_text(excess)} is lacking on each GPU")


def weights_over_budget(facts: Facts) -> Computed | None:
    """The two sizes, if the weights alone fill the budget, so that no smaller batch can help."""
    weights, allowed = facts.run.memory.weights_gib, _budget_gib(facts)
    if not (weights and allowed) or weights < allowed:
        return None
    return Computed(f"{size_text(weights)}, of a budget of {size_text(allowed)}")


def _budget_gib(facts: Facts) -> float | None:
    """None for a cache of fixed size too, where vLLM ignores the utilization."""
    size, share = budget.gpu_size(facts), budget.number(facts, budget.UTILIZATION)
    if size and share and budget.sized_by(facts) == budget.UTILIZATION:
        return size.gib * share
    return None


def _weights_and_excess(facts: Facts) -> tuple[float, float] | None:
    """One GPU's weights, and how much of them must go, in GiB."""
    memory, size = facts.run.memory, budget.gpu_size(facts)
    if memory.weights_gib and (lack := cache_lacks(facts)):
        return memory.weights_gib, lack
    weights = memory.weights_gib
    if weights is None and memory.checkpoint_gib:
        shards = _size(facts, _TENSOR_PARALLEL) * _size(facts, "--pipeline-parallel-size")
        weights = memory.checkpoint_gib / shards
    if not (weights and size):
        return None
    room = min(size.gib * _WEIGHTS_SHARE, (_budget_gib(facts) or size.gib) * _SHARE_OF_BUDGET)
    return (weights, weights - room) if weights > room else None


def _size(facts: Facts, flag: str) -> float:
    return budget.number(facts, flag) or 1


FORMULAS = (more_gpus, eight_bit_weights, half_precision, weights_to_offload, weights_over_budget)
