from pydantic import Field

from vtrace.model.base import Model


class Traffic(Model):
    """What a run's access and stats lines say."""

    statuses: dict[str, int] = Field(default_factory=dict)
