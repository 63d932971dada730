"""Facts worked out from a run's figures. Each module here has `find(log) -> list[Finding]`."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache

from vtrace.model.records import Finding, RunLog


@cache
def _finders() -> list[Callable[[RunLog], list[Finding]]]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").find for name in names]


def findings_of(log: RunLog) -> list[Finding]:
    return [*log.findings, *(finding for find in _finders() for finding in find(log))]
