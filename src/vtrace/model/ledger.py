from pydantic import Field

from vtrace.model.base import Model


class Ledger(Model):
    """Where one device's memory went, in GiB by use."""

    device: str
    total_gib: float | None = None
    parts: dict[str, float] = Field(default_factory=dict)
    verdict: str | None = None
