from vtrace.model.base import Model


class Gpu(Model):
    name: str | None = None
    memory_total_mib: int | None = None
    memory_used_mib: int | None = None
    compute_capability: str | None = None


class Host(Model):
    memory_total_mib: int | None = None
    memory_limit_mib: int | None = None
    shm_mib: int | None = None
