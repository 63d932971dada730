"""What vLLM keeps in host RAM beside a GPU, against the host's limit."""

import math

from vtrace.advise.formulas import budget
from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.model.memory import GIB, size_text

_POOL_SIZE = "--kv-offloading-size"
_CONNECTOR = "--kv-transfer-config.kv_connector_extra_config"
_POOL_BYTES = f"{_CONNECTOR}.cpu_bytes_to_use"
_POOL_BLOCKS = f"{_CONNECTOR}.num_cpu_blocks"
_DEFAULT_BLOCK_TOKENS = 16
# The processes themselves, and the weights as they load, need the rest.
_POOL_SHARE_OF_LIMIT = 0.5
_TIGHT_SHARE_OF_LIMIT = 0.85


def host_limit_gib(facts: Facts) -> float | None:
    """The container's limit or the host's RAM, whichever is less."""
    sizes = [
        mib / 1024 for mib in (facts.host.memory_limit_mib, facts.host.memory_total_mib) if mib
    ]
    return min(sizes, default=facts.run.memory.host.total_gib)


def host_pools(facts: Facts) -> dict[str, float]:
    """GiB by use, over all of the run's ranks."""
    pools = {
        "engram_tables": facts.run.memory.host.engram_gib,
        "offload_pool": offload_pool_gib(facts),
        "offloaded_weights": (budget.number(facts, "--cpu-offload-gb") or 0) * ranks(facts),
    }
    return {name: size for name, size in pools.items() if size}


def ranks(facts: Facts) -> float:
    flags = ("--tensor-parallel-size", "--pipeline-parallel-size")
    return math.prod(budget.number(facts, flag) or 1 for flag in flags)


def offload_pool_gib(facts: Facts) -> float | None:
    memory = facts.run.memory
    if stated := memory.host.offload_pool_gib or budget.number(facts, _POOL_SIZE):
        return stated
    if size := budget.number(facts, _POOL_BYTES):
        return size / GIB
    blocks = budget.number(facts, _POOL_BLOCKS)
    if not (blocks and memory.kv_cache_gib and memory.kv_cache_tokens):
        return None
    tokens = budget.number(facts, f"{_CONNECTOR}.block_size") or budget.number(
        facts, "--block-size"
    )
    token_gib = memory.kv_cache_gib / memory.kv_cache_tokens * ranks(facts)
    return blocks * (tokens or _DEFAULT_BLOCK_TOKENS) * token_gib


def host_pool_size(facts: Facts, *, pool: str) -> Computed | None:
    """The size of `engram_tables`, `offload_pool` or `offloaded_weights`."""
    size = host_pools(facts).get(pool)
    return Computed(size_text(size)) if size else None


def pools_over_limit(facts: Facts) -> Computed | None:
    """The pools and the limit, if the pools leave too little of it."""
    held, limit = sum(host_pools(facts).values()), host_limit_gib(facts)
    if not limit or held < limit * _TIGHT_SHARE_OF_LIMIT:
        return None
    return Computed(f"{size_text(held)} against a limit of {size_text(limit)}")


def offload_pool_that_fits(facts: Facts) -> Computed | None:
    """A pool of half the RAM that is left, in the setting and the unit that the run uses."""
    pools = host_pools(facts)
    pool = pools.pop("offload_pool", None)
    target = next(
        (n for n in (_POOL_SIZE, _POOL_BYTES, _POOL_BLOCKS) if budget.number(facts, n)), None
    )
    if target is None:
        raise CannotHelpError
    old, limit = budget.number(facts, target) or 0, host_limit_gib(facts)
    if pool is None or limit is None:
        value, working = (
            old / 2,
            "half, as the log does not give both the pool's size and the limit",
        )
    else:
        room = (limit - sum(pools.values())) * _POOL_SHARE_OF_LIMIT
        value = old * room / pool
        working = (
            f"{size_text(room)}, half of what {size_text(limit)} leaves, not {size_text(pool)}"
        )
    if not 1 <= value < old:
        raise CannotHelpError
    return Computed(str(int(value)), working, target)


FORMULAS = (host_pool_size, pools_over_limit, offload_pool_that_fits)
