"""What a run's memory figures show before, or without, an error."""

from vtrace.model.deployment import Deployment
from vtrace.model.findings import Finding
from vtrace.model.memory import size_text
from vtrace.model.records import RunLog
from vtrace.parse.allocations import has_error
from vtrace.sizing import budget


def find(log: RunLog) -> list[Finding]:
    return [finding for check in (_no_cache_memory, _little_headroom) if (finding := check(log))]


def _no_cache_memory(log: RunLog) -> Finding | None:
    """The error that follows a negative figure may be cut off, or on the other stream."""
    memory = log.run.memory
    if memory.sized_at is None or memory.kv_cache_gib is None or memory.kv_cache_gib >= 0:
        return None
    went_on = memory.kv_cache_tokens or memory.concurrency or log.ready_line
    if went_on or has_error(log, "No available memory for the cache", "Cannot auto-fit"):
        return None
    return Finding("negative-kv-cache-memory", memory.sized_at)


def _little_headroom(log: RunLog) -> Finding | None:
    run, cause = log.run, log.run.memory.sized_at
    if cause is None or log.ready_line is None or has_error(log, "out of memory", "new_empty"):
        return None
    if budget.is_measured(run) or budget.sized_by(run) != budget.UTILIZATION:
        return None
    share, size = budget.number(run, budget.UTILIZATION) or 0, budget.gpu_size(Deployment(run))
    values = {"utilization": f"{share:g}"}
    if size:
        values["headroom"] = size_text(size.gib * (1 - share))
    is_tight = budget.leaves_little(share, size)
    return Finding("little-gpu-headroom", cause, values) if is_tight else None
