from collections.abc import Callable
from dataclasses import dataclass, field

from vtrace.model.machine import Gpu, Host
from vtrace.model.phase import Phase
from vtrace.model.records import RunLog
from vtrace.model.run import Run

_ABSURD = 1e18


@dataclass(frozen=True)
class Facts:
    """What a formula may use."""

    log: RunLog
    phase: Phase | None
    values: dict[str, str]
    gpus: list[Gpu] = field(default_factory=list)
    host: Host = field(default_factory=Host)
    # The flag or variable being changed, and its value in effect.
    target: str | None = None
    old: str | None = None

    @property
    def run(self) -> Run:
        return self.log.run

    def number(self, name: str) -> float | None:
        """A captured value, or a `--flag`'s setting, as a number."""
        text = self.run.settings.get(name) if name.startswith("--") else self.values.get(name)
        try:
            value = float((text or "").replace(",", ""))
        except ValueError:
            return None
        return value if abs(value) < _ABSURD else None


@dataclass(frozen=True)
class Computed:
    """A formula's answer. A formula returns None when the log gives too little."""

    value: str
    # The sum, in a line.
    working: str | None = None
    # The flag or variable to change, when the formula chooses it.
    target: str | None = None


class CannotHelpError(Exception):
    """The numbers say that this fix is not enough, or leads into another failure."""


Formula = Callable[..., Computed | None]
