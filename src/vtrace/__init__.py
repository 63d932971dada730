"""vtrace finds the root cause in a failed vLLM log. Subpackages are private."""

from importlib import import_module
from typing import TYPE_CHECKING

from vtrace.version import __version__

if TYPE_CHECKING:
    from vtrace.app.check.launches import check
    from vtrace.app.diagnose.case import diagnose
    from vtrace.model.check import Check, Problem
    from vtrace.model.diagnosis import Diagnosis, Input
    from vtrace.model.errors import InputError, SignatureError, VtraceError
    from vtrace.model.evidence import Citation
    from vtrace.model.fix import Change, Fix
    from vtrace.model.incident import Incident
    from vtrace.model.machine import Gpu
    from vtrace.model.run import Run

__all__ = [
    "Change",
    "Check",
    "Citation",
    "Diagnosis",
    "Fix",
    "Gpu",
    "Incident",
    "Input",
    "InputError",
    "Problem",
    "Run",
    "SignatureError",
    "VtraceError",
    "__version__",
    "check",
    "diagnose",
]
_HOMES = (
    "app.diagnose.case",
    "model.diagnosis",
    "model.errors",
    "model.evidence",
    "model.fix",
    "model.incident",
    "model.machine",
    "model.run",
    "model.check",
    "app.check.launches",
)


def __getattr__(name: str) -> object:
    """Import on first use, so that a command starts with only what it needs."""
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"vtrace.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'vtrace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
