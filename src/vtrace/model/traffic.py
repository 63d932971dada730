from typing import Literal

from pydantic import Field

from vtrace.model.base import Model


class Traffic(Model):
    """What a run's access and stats lines say. Each series spans the run's serving time."""

    statuses: dict[str, int] = Field(default_factory=dict)
    # A long log is sampled: its series are, and so is the count of answered requests.
    sampled: bool = False
    state: Literal["idle", "busy"] | None = None
    tokens_per_second: list[float] = Field(default_factory=list)
    waiting: list[float] = Field(default_factory=list)
    kv_cache_percent: list[float] = Field(default_factory=list)
