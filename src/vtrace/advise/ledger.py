"""Where a GPU's memory, and the host's, had gone when a fault came."""

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.allocation import is_crowded_out, is_fragmented
from vtrace.advise.formulas.facts import Facts
from vtrace.advise.formulas.host_memory import (
    host_limit_gib,
    host_pools,
    pools_over_limit,
    ranks,
)
from vtrace.library.schema import Signature
from vtrace.model.ledger import PART_LABELS, Ledger
from vtrace.model.memory import MemoryFigures, size_text
from vtrace.model.phase import is_later
from vtrace.parse.allocations import FailedAllocation, has_error

Parts = dict[str, float | None]

# A part smaller than this is rounding.
_SMALLEST_GIB = 0.005
# What is taken at start, up to this, is vLLM's own CUDA context and NCCL buffers.
_OWN_CONTEXT_GIB = 2.5
_TOLERANCE = 1.02


def ledgers_for(signature: Signature, facts: Facts) -> list[Ledger]:
    is_about_gpu = signature.category == "gpu-memory"
    ledgers = []
    if is_about_gpu and not budget.is_on_cpu(facts):
        ledgers.append(_gpu_ledger(facts))
    if signature.category == "host-resources" or signature.role == "symptom" or is_about_gpu:
        ledgers.append(_host_ledger(facts, is_about_gpu=is_about_gpu))
    return [ledger for ledger in ledgers if ledger and (ledger.parts or ledger.explanation)]


def _gpu_ledger(facts: Facts) -> Ledger | None:
    allocation = budget.allocation_of(facts)
    if allocation and allocation.total and allocation.free is not None:
        ledger = _at_failure(facts, allocation, allocation.total, allocation.free)
    elif facts.run.memory.weights_gib is None:
        ledger = _before_loading(facts)
    else:
        ledger = _as_planned(facts)
    if note := _shared_memory_note(facts):
        ledger.explanation = f"{ledger.explanation} {note}".strip()
    return ledger


def _at_failure(facts: Facts, allocation: FailedAllocation, total: float, free: float) -> Ledger:
    own = total - free - (allocation.others or 0) - (allocation.idle or 0)
    outside = own - (allocation.allocated or 0)
    # Some reports list no processes, so much that is outside PyTorch may be anyone's.
    is_owned = allocation.others is not None or outside <= _OWN_CONTEXT_GIB
    parts = _own_parts(facts, own if is_owned else own - outside, allocation.allocated)
    parts["not_itemized"] = None if is_owned else outside
    parts |= {
        "reserved_unused": allocation.idle,
        "other_processes": allocation.others,
        "free": free,
    }
    ledger = _ledger("GPU" if allocation.gpu is None else f"GPU {allocation.gpu}", total, parts)
    asked = size_text(allocation.asked)
    if is_crowded_out(allocation):
        ledger.verdict = "co-tenant"
        ledger.explanation = f"A co-tenant: the {asked} would fit without the other processes."
    elif is_fragmented(allocation):
        ledger.verdict = "fragmentation"
        ledger.explanation = f"Fragmentation: the {asked} would fit in what is reserved but unused."
    elif not is_owned and allocation.allocated is not None:
        ledger.explanation = f"{size_text(outside)} is outside PyTorch, perhaps another process's."
    elif is_owned and allocation.idle is not None and allocation.asked > free:
        ledger.verdict = "shortage"
        ledger.explanation = "A real shortage: vLLM itself fills the GPU."
    return ledger


def _own_parts(facts: Facts, own: float, allocated: float | None) -> Parts:
    """What vLLM held, split as far as the start's figures go."""
    memory = facts.run.memory
    if facts.phase == "loading-weights" and allocated:
        return {"weights": allocated, "rest_of_vllm": own - allocated}
    has_cache = is_later(facts.phase, "allocating-cache")
    cache = memory.kv_cache_gib if has_cache else 0
    tensors = (memory.weights_gib or 0) + max(0, cache or 0)
    # Ranks differ, and a log may not give the figures of the one that failed.
    if not tensors or tensors > own * _TOLERANCE:
        return {"vllm": own}
    graphs = min(memory.graphs_gib or 0, max(0, own - tensors))
    activations = 0.0
    if allocated and memory.weights_gib and cache is not None and facts.phase != "allocating-cache":
        activations = max(0, min(allocated, own - graphs) - tensors)
    return {
        "weights": memory.weights_gib,
        "kv_cache": cache,
        "graphs": graphs,
        "activations": activations,
        "rest_of_vllm": own - tensors - graphs - activations,
    }


def _before_loading(facts: Facts) -> Ledger:
    free, total = facts.run.memory.free_at_start_gib, facts.run.memory.total_gib
    if free is None or total is None:
        return Ledger(device="GPU")
    ledger = _ledger("GPU", total, {"other_processes": total - free, "free": free})
    if total - free > _OWN_CONTEXT_GIB:
        ledger.verdict = "co-tenant"
    return ledger


def _as_planned(facts: Facts) -> Ledger:
    """The figures of the start, for a fault that has no report of its own."""
    memory, size = facts.run.memory, budget.gpu_size(facts)
    graphs = memory.graphs_gib or memory.graphs_estimate_gib
    parts: Parts = {
        "weights": memory.weights_gib,
        "kv_cache": memory.kv_cache_gib,
        "graphs": graphs,
        "activations": memory.activations_gib,
        "rest_of_vllm": memory.non_torch_gib,
        "other_processes": _taken_at_start(memory),
    }
    total = size.gib if size else None
    if total and memory.activations_gib is None:
        parts["activations"] = _rest_of_budget(facts, total)
    if total:
        is_complete = parts["activations"] is not None
        used = sum(max(0, part or 0) for part in parts.values())
        parts["free" if is_complete else "not_itemized"] = total - used
    ledger = _ledger("Each GPU" if ranks(facts) > 1 else "GPU", total, parts)
    ledger.total_is_estimate = bool(size and size.estimated)
    if (memory.kv_cache_gib or 0) < 0:
        ledger.verdict = "shortage"
    return ledger


def _taken_at_start(memory: MemoryFigures) -> float | None:
    if memory.free_at_start_gib is None or memory.total_gib is None:
        return None
    taken = memory.total_gib - memory.free_at_start_gib
    return taken if taken > _OWN_CONTEXT_GIB else None


def _rest_of_budget(facts: Facts, total: float) -> float | None:
    """The cache gets what the budget leaves, so the rest of it is the measured peak."""
    memory, share = facts.run.memory, budget.number(facts, budget.UTILIZATION)
    if not share or memory.kv_cache_gib is None or budget.sized_by(facts) != budget.UTILIZATION:
        return None
    charged = (memory.weights_gib or 0) + memory.kv_cache_gib + budget.graphs_charged(facts)
    rest = total * share - charged
    return rest if rest >= 0 else None


def _shared_memory_note(facts: Facts) -> str | None:
    if budget.is_unified(facts):
        return "This GPU shares the host's RAM, so host processes and the page cache are suspects."
    if facts.run.memory.host.wsl and has_error(facts.log, "out of memory"):
        return "Under WSL the GPU's memory is backed by Windows' RAM, so that is a suspect too."
    return None


def _host_ledger(facts: Facts, *, is_about_gpu: bool) -> Ledger | None:
    if budget.is_on_cpu(facts):
        return _cpu_backend_ledger(facts) if is_about_gpu else None
    if is_about_gpu:
        return None
    limit, parts = host_limit_gib(facts), Parts(host_pools(facts))
    share, size = budget.number(facts, budget.UTILIZATION), budget.gpu_size(facts)
    total = size.gib if size else limit
    if budget.is_unified(facts) and share and total:
        parts["gpu_budget"] = share * total
    held = sum(part or 0 for part in parts.values())
    if not held:
        return None
    ledger = _ledger("Host RAM", limit, parts | {"not_itemized": (limit or 0) - held})
    if over := pools_over_limit(facts):
        ledger.verdict = "shortage"
        ledger.explanation = f"What vLLM keeps in RAM comes to {over.value}."
    elif "gpu_budget" in parts:
        ledger.explanation = "This GPU shares the host's RAM, so its budget comes out of it."
    return ledger


def _cpu_backend_ledger(facts: Facts) -> Ledger:
    memory = facts.run.memory
    host, total = memory.host, host_limit_gib(facts)
    parts: Parts = {}
    if host.worker_gib:
        rest = (total or 0) - host.worker_gib - (memory.kv_cache_gib or 0)
        parts = {"worker": host.worker_gib, "kv_cache": memory.kv_cache_gib, "not_itemized": rest}
    elif host.total_gib and host.available_gib is not None and memory.kv_cache_gib is None:
        total = host.total_gib
        parts = {"other_processes": total - host.available_gib, "free": host.available_gib}
    return _ledger("Host RAM", total, parts)


def _ledger(device: str, total: float | None, parts: Parts) -> Ledger:
    sizes = {name: parts.get(name) or 0 for name in PART_LABELS}
    kept = {name: round(size, 4) for name, size in sizes.items() if size >= _SMALLEST_GIB}
    return Ledger(device=device, total_gib=total and round(total, 2), parts=kept)
