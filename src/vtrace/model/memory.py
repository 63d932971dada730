from vtrace.model.base import Model


class MemoryFigures(Model):
    """What a run's log states about one GPU's memory."""

    weights_gib: float | None = None
    kv_cache_gib: float | None = None
    kv_cache_tokens: int | None = None
    graphs_gib: float | None = None
    total_gib: float | None = None
