"""What the memory formulas share: a run's settings as numbers, and its GPU's size."""

import math
import re
from typing import NamedTuple

from vtrace.advise.formulas.facts import Computed, Facts
from vtrace.launch.settings import in_effect
from vtrace.model.memory import GIB
from vtrace.parse.allocations import FailedAllocation, failed_allocation
from vtrace.upstream.table import number_of

UTILIZATION = "--gpu-memory-utilization"
CACHE_BYTES = "--kv-cache-memory-bytes"
CPU_CACHE_SPACE = "VLLM_CPU_KVCACHE_SPACE"
CONTEXT = "--max-model-len"
SEQUENCES = "--max-num-seqs"
BATCHED_TOKENS = "--max-num-batched-tokens"

_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "K": 2**10, "M": 2**20, "G": GIB}
_UNIFIED_GPUS = re.compile(r"GB10\b|Spark|Thor|Orin|Radeon 80\d0S|MI300A")
_MARGIN = 0.05
_ROUNDING_GIB = 0.01
_LARGE_GPU_GIB = 65


class GpuSize(NamedTuple):
    gib: float
    estimated: bool = False


def setting(facts: Facts, name: str) -> str | None:
    return in_effect(facts.run, name)


def number(facts: Facts, name: str) -> float | None:
    """A setting as a positive number. vLLM reads 4k as 4,000 and 4K as 4,096."""
    found = re.fullmatch(r"(\d{0,15}\.?\d{1,15})([kmgKMG]?)", setting(facts, name) or "")
    return (found and float(found[1]) * _SUFFIXES[found[2]]) or None


def is_since(facts: Facts, *release: int) -> bool:
    """False for an unknown release."""
    return number_of(facts.run.vllm_version) >= release


def allocation_of(facts: Facts) -> FailedAllocation | None:
    return failed_allocation(facts.log, facts.values.get("asked"))


def gpu_size(facts: Facts) -> GpuSize | None:
    memory, allocation = facts.run.memory, allocation_of(facts)
    if stated := (allocation and allocation.total) or memory.total_gib:
        return GpuSize(stated)
    sizes = {gpu.memory_total_mib for gpu in facts.gpus}
    # With several kinds of GPU, a dump does not say which one the run had.
    if len(sizes) == 1 and (mib := sizes.pop()):
        return GpuSize(mib / 1024)
    return GpuSize(memory.total_estimate_gib, estimated=True) if memory.total_estimate_gib else None


def least_size(facts: Facts) -> float | None:
    """The device's GiB, or a lower bound from what is known to fit in its budget."""
    memory, share = facts.run.memory, number(facts, UTILIZATION)
    if is_on_cpu(facts):
        return memory.host.total_gib
    if size := gpu_size(facts):
        return size.gib
    if not (share and memory.weights_gib) or memory.kv_cache_gib is None:
        return None
    spent = memory.weights_gib + memory.kv_cache_gib + graphs_charged(facts)
    return spent / share if spent > 0 else None


def graphs_charged(facts: Facts) -> float:
    """The GiB of graphs that were set aside in the budget. Up to 0.19 none were, by default."""
    memory = facts.run.memory
    return (memory.graphs_estimate_gib or 0) if memory.graphs_in_budget else 0


def is_on_cpu(facts: Facts) -> bool:
    return facts.run.platform == "cpu"


def is_unified(facts: Facts) -> bool:
    return any(_UNIFIED_GPUS.search(gpu.name or "") for gpu in facts.gpus)


def is_measured(facts: Facts) -> bool:
    """Whether the cache takes what is left after warm-up, as it does by default from 0.34."""
    if sizing := facts.run.memory.sizing:
        return sizing == "measured"
    return (
        is_since(facts, 0, 34)
        and not is_on_cpu(facts)
        and sized_by(facts) == UTILIZATION
        and setting(facts, "--enable-extensible-kv-cache") != "false"
    )


def sized_by(facts: Facts) -> str:
    """The flag or variable that sets the KV cache's size. vLLM ignores the other two."""
    run = facts.run
    if CPU_CACHE_SPACE in run.launch.env and run.platform in (None, "cpu"):
        return CPU_CACHE_SPACE
    if stated := number(facts, CACHE_BYTES):
        actual = run.memory.kv_cache_gib
        is_overruled = is_on_cpu(facts) and actual and abs(actual - stated / GIB) > _ROUNDING_GIB
        return CPU_CACHE_SPACE if is_overruled else CACHE_BYTES
    if not is_on_cpu(facts):
        return CACHE_BYTES if run.memory.sizing == "fixed" else UTILIZATION
    # The variable is not among the arguments that a log lists, and it overrules the flag.
    release = number_of(run.vllm_version)
    if run.memory.sizing == "fixed" or (release and release < (0, 19) and not run.memory.sizing):
        return CPU_CACHE_SPACE
    return UTILIZATION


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


def sequence_range(facts: Facts) -> tuple[float, float]:
    """The least and the most that --max-num-seqs can be. Its default depends on the GPU."""
    if stated := number(facts, SEQUENCES):
        return stated, stated
    size = gpu_size(facts)
    return 256, 256 if size and size.gib < _LARGE_GPU_GIB else 1024


def checks_mamba_blocks(facts: Facts) -> bool:
    """Whether a start fails when there are fewer cache blocks than sequences."""
    release = number_of(facts.run.vllm_version)
    return (
        facts.run.memory.hybrid_block_tokens is not None
        and (not release or release >= (0, 20))
        and setting(facts, "--enforce-eager") != "true"
        and not is_on_cpu(facts)
    )
