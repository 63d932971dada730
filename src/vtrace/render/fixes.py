"""A fix, for the terminal."""

from collections.abc import Iterator

from rich.text import Text

from vtrace.model.fix import Change, Fix
from vtrace.render.layout import wrapped
from vtrace.render.text import printable

PROOFS = {"live": "proven on a live vLLM", "thread": "confirmed upstream", "inferred": "inferred"}
_INDENT = "     "


def describe_change(change: Change) -> str:
    was = f" (was {change.old})" if change.old is not None else ""
    if change.new is None:
        return f"{change.action} {change.name}{was}"
    return f"{change.name}{' ' if change.kind == 'flag' else '='}{change.new}{was}"


def fix_lines(fix: Fix, label: str, width: int, *, verbose: bool) -> Iterator[Text]:
    cost = f" Costs: {fix.cost}." if fix.cost else ""
    headline = f"{fix.summary.rstrip('.')}.{cost} ({PROOFS[fix.proof]})"
    yield wrapped(headline, width, label.ljust(len(_INDENT)), lead_style="bold green")
    for change in fix.changes:
        working = f": {change.working}" if change.working and verbose else ""
        yield wrapped(describe_change(change) + working, width, _INDENT, style="green")
    if fix.command:
        yield Text(_INDENT + printable(fix.command), style="bold")
    if fix.warning:
        yield wrapped(fix.warning, width, _INDENT, style="yellow")
