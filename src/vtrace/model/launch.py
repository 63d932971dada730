from typing import Literal

from pydantic import Field

from vtrace.model.base import Model


class Launch(Model):
    """How a run was started. Flags are keyed `--like-this`; a switch is "true" or "false"."""

    style: Literal["serve", "python"] | None = None
    flags: dict[str, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    complete: bool = False
    command: str | None = None
