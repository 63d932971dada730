"""The arithmetic that signatures name. Each module here lists its functions in `FORMULAS`."""

import importlib
import inspect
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


def check_call(name: str, arguments: dict[str, str]) -> None:
    if name not in formulas():
        raise ValueError(f"no formula `{name}`; there are {', '.join(sorted(formulas()))}")
    try:
        inspect.signature(formulas()[name]).bind(None, **arguments)
    except TypeError as error:
        raise ValueError(f"formula `{name}`: {error}") from error
