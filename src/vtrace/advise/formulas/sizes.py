"""What the memory formulas share: the GPU's size at the failure, and rounding."""

import math

from vtrace.advise.formulas.inputs import Computed, Inputs
from vtrace.launch.settings import in_effect
from vtrace.model.memory import GIB
from vtrace.parse.allocations import FailedAllocation, failed_allocation
from vtrace.sizing import budget
from vtrace.sizing.budget import CPU_CACHE_SPACE, SEQUENCES, UTILIZATION, GpuSize
from vtrace.upstream.table import number_of

_MARGIN = 0.05
_LARGE_GPU_GIB = 65


def allocation_of(inputs: Inputs) -> FailedAllocation | None:
    return failed_allocation(inputs.log, inputs.values.get("asked")) if inputs.log else None


def size_at_failure(inputs: Inputs) -> GpuSize | None:
    allocation = allocation_of(inputs)
    if allocation and allocation.total:
        return GpuSize(allocation.total)
    return budget.gpu_size(inputs.deployment)


def least_size(inputs: Inputs) -> float | None:
    """The device's GiB, or a lower bound from what is known to fit in its budget."""
    memory, share = inputs.run.memory, budget.number(inputs.run, UTILIZATION)
    if budget.is_on_cpu(inputs.run):
        return memory.host.total_gib
    if size := size_at_failure(inputs):
        return size.gib
    if not (share and memory.weights_gib) or memory.kv_cache_gib is None:
        return None
    spent = memory.weights_gib + memory.kv_cache_gib + budget.graphs_charged(inputs.run)
    return spent / share if spent > 0 else None


def budget_gib(inputs: Inputs) -> float | None:
    """None for a cache of fixed size too, where vLLM ignores the utilization."""
    size, share = size_at_failure(inputs), budget.number(inputs.run, UTILIZATION)
    if size and share and budget.sized_by(inputs.run) == UTILIZATION:
        return size.gib * share
    return None


def weights_fill_budget(inputs: Inputs) -> bool:
    """If so, no smaller batch or cache, and no allocator setting, lets the run start."""
    memory, allowed = inputs.run.memory, budget_gib(inputs)
    has_cache = (memory.kv_cache_gib or 0) > 0
    return bool(allowed and (memory.weights_gib or 0) >= allowed and not has_cache)


def cache_size(target: str, gib: float, working: str) -> Computed:
    """A size in the unit of its flag or variable: bytes, or whole GiB."""
    value = math.ceil(gib) if target == CPU_CACHE_SPACE else math.ceil(gib * 64) * GIB // 64
    return Computed(str(value), working, target)


def round_under(limit: float) -> int:
    """A round number at least 5% under the limit."""
    target = max(1, math.floor(limit * (1 - _MARGIN)))
    step: int = max(1, 2 ** (target.bit_length() - 5))
    return target // step * step


def hundredths_down(share: float) -> float:
    return math.floor(round(share * 100, 6)) / 100


def hundredths_up(share: float) -> float:
    return math.ceil(round(share * 100, 6)) / 100


def sequence_range(inputs: Inputs) -> tuple[float, float]:
    """The least and the most that --max-num-seqs can be. Its default depends on the GPU."""
    if stated := budget.number(inputs.run, SEQUENCES):
        return stated, stated
    size = size_at_failure(inputs)
    return 256, 256 if size and size.gib < _LARGE_GPU_GIB else 1024


def checks_mamba_blocks(inputs: Inputs) -> bool:
    """Whether a start fails when there are fewer cache blocks than sequences."""
    release = number_of(inputs.run.vllm_version)
    return (
        inputs.run.memory.hybrid_block_tokens is not None
        and (not release or release >= (0, 20))
        and in_effect(inputs.run, "--enforce-eager") != "true"
        and not budget.is_on_cpu(inputs.run)
    )
