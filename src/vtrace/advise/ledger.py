"""How GPU and host memory were used at the time of a fault."""

from vtrace.advise.formulas import sizes
from vtrace.advise.formulas.allocation import is_crowded_out, is_fragmented
from vtrace.advise.formulas.inputs import Inputs
from vtrace.library.schema import Signature
from vtrace.model.categories import traits_of
from vtrace.model.ledger import PART_LABELS, Ledger
from vtrace.model.memory import MemoryFigures, size_text
from vtrace.model.phase import is_later
from vtrace.parse.allocations import FailedAllocation, has_error
from vtrace.sizing import budget
from vtrace.sizing.host_memory import host_limit_gib, host_pools, over_limit, ranks

Parts = dict[str, float | None]

# A part smaller than this is rounding.
_SMALLEST_GIB = 0.005
# What is taken at start, up to this, is vLLM's own CUDA context and NCCL buffers.
_OWN_CONTEXT_GIB = 2.5
_TOLERANCE = 1.02


def ledgers_for(signature: Signature, inputs: Inputs) -> list[Ledger]:
    memory = traits_of(signature.category).memory
    is_about_gpu = memory == "gpu"
    ledgers = []
    if is_about_gpu and not budget.is_on_cpu(inputs.run):
        ledgers.append(_gpu_ledger(inputs))
    if memory or signature.role == "symptom":
        ledgers.append(_host_ledger(inputs, is_about_gpu=is_about_gpu))
    return [ledger for ledger in ledgers if ledger and (ledger.parts or ledger.explanation)]


def _gpu_ledger(inputs: Inputs) -> Ledger | None:
    allocation = sizes.allocation_of(inputs)
    if allocation and allocation.total and allocation.free is not None:
        ledger = _at_failure(inputs, allocation, allocation.total, allocation.free)
    elif inputs.run.memory.weights_gib is None:
        ledger = _before_loading(inputs)
    else:
        ledger = _as_planned(inputs)
    if note := _shared_memory_note(inputs):
        ledger.explanation = f"{ledger.explanation} {note}".strip()
    return ledger


def _at_failure(inputs: Inputs, allocation: FailedAllocation, total: float, free: float) -> Ledger:
    own = total - free - (allocation.others or 0) - (allocation.idle or 0)
    outside = own - (allocation.allocated or 0)
    # Some reports list no processes, so much that is outside PyTorch may belong to any process.
    is_owned = allocation.others is not None or outside <= _OWN_CONTEXT_GIB
    parts = _own_parts(inputs, own if is_owned else own - outside, allocation.allocated)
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
        ledger.explanation = f"Other processes use this GPU: the {asked} would fit without them."
    elif is_fragmented(allocation):
        ledger.verdict = "fragmentation"
        ledger.explanation = f"Fragmentation: the {asked} would fit in what is reserved but unused."
    elif not is_owned and allocation.allocated is not None:
        ledger.explanation = (
            f"{size_text(outside)} is outside PyTorch; another process may hold it."
        )
    elif is_owned and allocation.idle is not None and allocation.asked > free:
        ledger.verdict = "shortage"
        ledger.explanation = "A real shortage: vLLM itself fills the GPU."
    return ledger


def _own_parts(inputs: Inputs, own: float, allocated: float | None) -> Parts:
    """What vLLM held, split as far as the start's figures go."""
    memory = inputs.run.memory
    if inputs.phase == "loading-weights" and allocated:
        return {"weights": allocated, "rest_of_vllm": own - allocated}
    has_cache = is_later(inputs.phase, "allocating-cache")
    cache = memory.kv_cache_gib if has_cache else 0
    tensors = (memory.weights_gib or 0) + max(0, cache or 0)
    # Ranks differ, and a log may not give the figures of the one that failed.
    if not tensors or tensors > own * _TOLERANCE:
        return {"vllm": own}
    graphs = min(memory.graphs_gib or 0, max(0, own - tensors))
    activations = 0.0
    if (
        allocated
        and memory.weights_gib
        and cache is not None
        and inputs.phase != "allocating-cache"
    ):
        activations = max(0, min(allocated, own - graphs) - tensors)
    return {
        "weights": memory.weights_gib,
        "kv_cache": cache,
        "graphs": graphs,
        "activations": activations,
        "rest_of_vllm": own - tensors - graphs - activations,
    }


def _before_loading(inputs: Inputs) -> Ledger:
    free, total = inputs.run.memory.free_at_start_gib, inputs.run.memory.total_gib
    if free is None or total is None:
        return Ledger(device="GPU")
    ledger = _ledger("GPU", total, {"other_processes": total - free, "free": free})
    if total - free > _OWN_CONTEXT_GIB:
        ledger.verdict = "co-tenant"
    return ledger


def _as_planned(inputs: Inputs) -> Ledger:
    """The figures of the start, for a fault that has no report of its own."""
    memory, size = inputs.run.memory, sizes.size_at_failure(inputs)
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
        parts["activations"] = _rest_of_budget(inputs, total)
    if total:
        is_complete = parts["activations"] is not None
        used = sum(max(0, part or 0) for part in parts.values())
        parts["free" if is_complete else "not_itemized"] = total - used
    ledger = _ledger("Each GPU" if ranks(inputs.run) > 1 else "GPU", total, parts)
    ledger.total_is_estimate = bool(size and size.estimated)
    if (memory.kv_cache_gib or 0) < 0:
        ledger.verdict = "shortage"
    return ledger


def _taken_at_start(memory: MemoryFigures) -> float | None:
    if memory.free_at_start_gib is None or memory.total_gib is None:
        return None
    taken = memory.total_gib - memory.free_at_start_gib
    return taken if taken > _OWN_CONTEXT_GIB else None


def _rest_of_budget(inputs: Inputs, total: float) -> float | None:
    """The cache gets what the budget leaves, so the rest of it is the measured peak."""
    memory, share = inputs.run.memory, budget.number(inputs.run, budget.UTILIZATION)
    if (
        not share
        or memory.kv_cache_gib is None
        or budget.sized_by(inputs.run) != budget.UTILIZATION
    ):
        return None
    charged = (memory.weights_gib or 0) + memory.kv_cache_gib + budget.graphs_charged(inputs.run)
    rest = total * share - charged
    return rest if rest >= 0 else None


def _shared_memory_note(inputs: Inputs) -> str | None:
    if budget.is_unified(inputs.deployment):
        return (
            "This GPU shares the host's RAM, so host processes or the page cache may be the cause."
        )
    if inputs.run.memory.host.wsl and inputs.log and has_error(inputs.log, "out of memory"):
        return "Under WSL the GPU's memory is backed by Windows' RAM, so low RAM may be the cause."
    return None


def _host_ledger(inputs: Inputs, *, is_about_gpu: bool) -> Ledger | None:
    if budget.is_on_cpu(inputs.run):
        return _cpu_backend_ledger(inputs) if is_about_gpu else None
    if is_about_gpu:
        return None
    limit, parts = host_limit_gib(inputs.deployment), Parts(host_pools(inputs.run))
    share, size = budget.number(inputs.run, budget.UTILIZATION), sizes.size_at_failure(inputs)
    total = size.gib if size else limit
    if budget.is_unified(inputs.deployment) and share and total:
        parts["gpu_budget"] = share * total
    held = sum(part or 0 for part in parts.values())
    if not held:
        return None
    ledger = _ledger("Host RAM", limit, parts | {"not_itemized": (limit or 0) - held})
    if over := over_limit(inputs.deployment):
        ledger.verdict = "shortage"
        ledger.explanation = f"vLLM keeps too much in RAM: {over}."
    elif "gpu_budget" in parts:
        ledger.explanation = "This GPU shares the host's RAM, so its budget comes out of it."
    return ledger


def _cpu_backend_ledger(inputs: Inputs) -> Ledger:
    memory = inputs.run.memory
    host, total = memory.host, host_limit_gib(inputs.deployment)
    parts: Parts = {}
    if host.worker_gib:
        rest = (total or 0) - host.worker_gib - (memory.kv_cache_gib or 0)
        parts = {"worker": host.worker_gib, "kv_cache": memory.kv_cache_gib, "not_itemized": rest}
    elif host.total_gib and host.available_gib is not None and memory.kv_cache_gib is None:
        total = host.total_gib
        parts = {"other_processes": total - host.available_gib, "free": host.available_gib}
    return _ledger("Host RAM", total, parts)


def _ledger(device: str, total: float | None, parts: Parts) -> Ledger:
    given = {name: parts.get(name) or 0 for name in PART_LABELS}
    kept = {name: round(size, 4) for name, size in given.items() if size >= _SMALLEST_GIB}
    return Ledger(device=device, total_gib=total and round(total, 2), parts=kept)
