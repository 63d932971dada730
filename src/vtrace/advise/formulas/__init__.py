"""The calculations that signatures name. Each module here lists its functions in `FORMULAS`."""

import importlib
import pkgutil
from functools import cache

from vtrace.advise.formulas.inputs import Formula


@cache
def formulas() -> dict[str, Formula]:
    modules = (
        importlib.import_module(f"{__name__}.{module.name}")
        for module in pkgutil.iter_modules(__path__)
    )
    return {
        formula.__name__: formula
        for module in modules
        for formula in getattr(module, "FORMULAS", ())
    }
