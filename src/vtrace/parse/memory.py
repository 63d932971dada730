"""The memory figures that a start prints."""

import re
from collections.abc import Callable

from vtrace.model.records import Entry, RunLog

Reader = Callable[[RunLog, Entry], None]

_NUMBER = r"(-?\d[\d,]{0,18}(?:\.\d{1,20})?)"
# Below this, two decimals are too few to work out the GPU's size from.
_SMALLEST_USABLE_GRAPHS_GIB = 0.2


def _numbers(pattern: str, entry: Entry) -> list[float]:
    """The numbers at each `#` of the pattern; none if it does not fit."""
    found = re.search(pattern.replace("#", _NUMBER), entry.text)
    return [float(number.replace(",", "")) for number in found.groups()] if found else []


def _figures(**patterns: str) -> Reader:
    def read(log: RunLog, entry: Entry) -> None:
        for field, pattern in patterns.items():
            for value in _numbers(pattern, entry):
                setattr(log.run.memory, field, int(value) if field.endswith("tokens") else value)

    return read


def _stated(flag: str, pattern: str) -> Reader:
    """A message that quotes a setting, which helps where the log has lost its start."""

    def read(log: RunLog, entry: Entry) -> None:
        for value in _numbers(pattern, entry):
            log.run.settings.setdefault(flag, f"{value:.15g}")

    return read


def _each(*readers: Reader) -> Reader:
    def read(log: RunLog, entry: Entry) -> None:
        for reader in readers:
            reader(log, entry)

    return read


def _read_weights(log: RunLog, entry: Entry) -> None:
    memory = log.run.memory
    for size in _numbers("took # ?Gi?B", entry):
        memory.weights_gib = max(size, memory.weights_gib or 0)


def _read_available_cache(log: RunLog, entry: Entry) -> None:
    memory = log.run.memory
    # The text of a bug report may quote this line from another run.
    for size in _numbers(r"(?:(?<!\w )Available KV cache memory:|KV Cache is) # ?GiB", entry):
        if memory.kv_cache_gib is None or size < memory.kv_cache_gib:
            memory.kv_cache_gib, memory.sized_at = size, log.cite(entry)


def _read_fixed_cache(log: RunLog, entry: Entry) -> None:
    _figures(free_at_start_gib="free memory # ?GiB", kv_cache_gib="reserved # ?GiB")(log, entry)
    log.run.memory.sizing = "fixed"


def _read_measured_cache(log: RunLog, entry: Entry) -> None:
    _figures(
        kv_cache_gib=r"blocks \(# GiB\)",
        activations_gib="# GiB kept for transient",
    )(log, entry)
    log.run.memory.sizing = "measured"


def _read_fallback(log: RunLog, _: Entry) -> None:
    log.run.memory.sizing = log.run.memory.sizing or "utilization"


def _read_graph_share(log: RunLog, entry: Entry) -> None:
    """GPU size = the graphs' size in GiB / their share of the GPU. The line has both."""
    memory = log.run.memory
    charged = _numbers("utilization=# is equivalent to --gpu-memory-utilization=#", entry)
    memory.graphs_in_budget = bool(charged)
    shares = charged[::-1] or _numbers("utilization from # to #", entry)
    graphs = memory.graphs_estimate_gib or 0
    # A suggestion is capped at 1.
    is_usable = shares and shares[0] < shares[1] and (charged or shares[1] < 1)
    if is_usable and graphs >= _SMALLEST_USABLE_GRAPHS_GIB:
        memory.total_estimate_gib = round(graphs / (shares[1] - shares[0]), 1)


def _read_consumed(log: RunLog, entry: Entry) -> None:
    memory = log.run.memory
    for consumed in _numbers("# GiB for consumed memory", entry):
        if memory.weights_gib is not None:
            memory.non_torch_gib = round(max(0, consumed - memory.weights_gib), 2)


def _read_cpu_cache(log: RunLog, entry: Entry) -> None:
    memory = log.run.memory
    if sizes := _numbers(r"set \(#/#\) GiB for KV cache", entry):
        log.run.platform = "cpu"
        memory.kv_cache_gib, memory.host.total_gib = sizes
        memory.sizing = "fixed" if "Explicitly" in entry.text else "utilization"
    for size in _numbers("# GiB memory was consumed", entry):
        memory.host.worker_gib = size


def _read_cpu_space(log: RunLog, entry: Entry) -> None:
    """Older CPU backends size the cache by this variable alone."""
    sizes = _numbers("(?:is not set, using|not set. Using) #", entry)
    if sizes or "increasing `VLLM_CPU" in entry.text:
        log.run.platform, log.run.memory.sizing = "cpu", "fixed"
    for size in sizes:
        log.run.memory.kv_cache_gib = size


def _read_cpu_node(log: RunLog, entry: Entry) -> None:
    memory = log.run.memory
    if sizes := _numbers(r"node \d+ \(#/# GiB\)", entry):
        log.run.platform = "cpu"
        memory.host.available_gib, memory.host.total_gib = sizes
        is_fixed = _numbers(r"memory for kv \(# GiB\)", entry)
        memory.sizing = "fixed" if is_fixed else "utilization"


def _read_cpu_worker(log: RunLog, entry: Entry) -> None:
    for size in _numbers("already uses # GiB", entry):
        log.run.platform, log.run.memory.host.worker_gib = "cpu", size


def _read_checkpoint(log: RunLog, entry: Entry) -> None:
    memory = log.run.memory
    for size in _numbers("Checkpoint size: # GiB", entry):
        memory.checkpoint_gib = max(size, memory.checkpoint_gib or 0)
    for size in _numbers("Available RAM: # GiB", entry):
        memory.host.available_gib = size


def _read_engram_table(log: RunLog, entry: Entry) -> None:
    host = log.run.memory.host
    # Every replica reports a table that they share.
    if "shared across" in entry.text and re.search("DP[1-9]", entry.process or ""):
        return
    for size in _numbers(", # GiB", entry):
        host.engram_gib = round((host.engram_gib or 0) + size, 2)


def _read_offload_pool(log: RunLog, entry: Entry) -> None:
    host = log.run.memory.host
    for size in _numbers(r"CPU blocks \(# GB\)", entry):
        host.offload_pool_gib = round((host.offload_pool_gib or 0) + size, 2)


def _read_wsl(log: RunLog, _: Entry) -> None:
    log.run.memory.host.wsl = True


_UTILIZATION = "--gpu-memory-utilization"
_read_utilization = _stated(_UTILIZATION, r"(?:utilization(?: is)?|weights) \(#(?:, |\) =)")

READERS: dict[str, Reader] = {
    "Model loading took": _read_weights,
    "Loading model weights took": _read_weights,
    "Checkpoint size: ": _read_checkpoint,
    "Available KV cache memory": _read_available_cache,
    "KV cache size:": _figures(kv_cache_tokens="size: # tokens"),
    "Maximum concurrency for": _each(
        _figures(concurrency="per request: #x"), _stated("--max-model-len", "for # tokens")
    ),
    "Setting attention block size to": _figures(hybrid_block_tokens="size to # tokens"),
    "Graph capturing finished": _figures(graphs_gib="took # GiB"),
    "CUDA graph pool memory": _figures(graphs_gib=r"# GiB \(actual"),
    "Estimated CUDA graph memory": _figures(graphs_estimate_gib="memory: # GiB"),
    "CUDA graph memory profiling ": _each(
        _read_graph_share, _stated(_UTILIZATION, "utilization=# is equivalent")
    ),
    "Free memory on device": _each(
        _figures(
            free_at_start_gib=r"\(#/[\d.]+ GiB\) on startup",
            total_gib=r"/# GiB\) on startup",
            weights_gib="# GiB for weight",
            activations_gib="# GiB for peak activation",
            non_torch_gib="# GiB for non-torch",
            graphs_gib="# GiB for CUDAGraph",
            kv_cache_gib="memory in use is # GiB",
        ),
        _read_consumed,
        _read_utilization,
    ),
    "total_gpu_memory (": _each(_figures(total_gib=r"total_gpu_memory \(#GiB"), _read_utilization),
    "model weights take ": _each(
        _figures(
            weights_gib="weights take #GiB",
            non_torch_gib="non_torch_memory takes #GiB",
            activations_gib="peak memory takes #GiB",
        ),
        _read_available_cache,
    ),
    "torch peak memory increase": _figures(
        activations_gib="peak memory increase: #GiB",
        non_torch_gib="forward increase memory: #GiB",
    ),
    "worker init memory snapshot": _figures(
        free_at_start_gib="free_memory=#GiB", total_gib="total_memory=#GiB"
    ),
    "as specified by kv_cache_memory_bytes": _read_fixed_cache,
    "Memory after warmup: ": _read_measured_cache,
    "Extended KV cache to ": _read_measured_cache,
    "Disabling the extensible KV cache": _read_fallback,
    "GiB for KV cache on node": _read_cpu_cache,
    "Available memory on node": _each(_read_cpu_node, _read_utilization),
    "The worker already uses": _read_cpu_worker,
    "Engram table offloaded to pinned host memory": _read_engram_table,
    "SimpleCPUOffloadWorker": _read_offload_pool,
    "total_num_scheduled_tokens=": _figures(step_tokens="total_num_scheduled_tokens=#"),
    "VLLM_CPU_KVCACHE_SPACE": _read_cpu_space,
    "as WSL is detected": _read_wsl,
    "s max seq len (": _stated("--max-model-len", r"max seq len \(#\)"),
    "exceeds available Mamba cache blocks": _stated("--max-num-seqs", r"max_num_seqs \(#\)"),
    "CUDA out of memory occurred when warming up": _stated("--max-num-seqs", "with # dummy"),
}
