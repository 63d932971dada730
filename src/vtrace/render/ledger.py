"""A memory ledger as a bar. Each part has its own fill, so that it reads without colour."""

from collections.abc import Iterator

from rich.text import Text

from vtrace.model.ledger import PART_LABELS, Ledger
from vtrace.model.memory import size_text
from vtrace.render.layout import wrapped

_INDENT = "  "
_NARROWEST_BAR = 20
_FILLS = {
    "weights": ("█", "blue"),
    "worker": ("█", "blue"),
    "vllm": ("█", "blue"),
    "engram_tables": ("█", "blue"),
    "kv_cache": ("▓", "green"),
    "offload_pool": ("▓", "green"),
    "graphs": ("▒", "cyan"),
    "offloaded_weights": ("▒", "cyan"),
    "activations": ("░", "yellow"),
    "gpu_budget": ("░", "yellow"),
    "rest_of_vllm": ("+", "magenta"),
    "reserved_unused": ("~", "magenta"),
    "other_processes": ("#", "red"),
    "free": ("·", "dim"),
}
_UNKNOWN_FILL = ("?", "dim")


def ledger_lines(ledger: Ledger, width: int) -> Iterator[Text]:
    heading = Text.assemble(_INDENT, (ledger.device, "bold"), _size_of(ledger), "  ")
    if ledger.total_gib is None and len(ledger.parts) == 1:
        yield from _legend(ledger, width, heading)
    elif ledger.parts:
        yield heading + _bar(ledger, max(_NARROWEST_BAR, width - heading.cell_len))
        yield from _legend(ledger, width, Text(_INDENT))
    if ledger.explanation:
        yield wrapped(ledger.explanation, width, _INDENT)


def _size_of(ledger: Ledger) -> str:
    if ledger.total_gib is None:
        return ", size unknown"
    if ledger.total_is_estimate:
        return f", about {ledger.total_gib:,.0f} GiB"
    return f", {size_text(ledger.total_gib)}"


def _bar(ledger: Ledger, width: int) -> Text:
    whole = sum(ledger.parts.values()) or 1
    cells = {name: max(1, round(size / whole * width)) for name, size in ledger.parts.items()}
    # Every part shows; the largest absorbs the rounding.
    cells[max(cells, key=cells.__getitem__)] += width - sum(cells.values())
    fills = ((_FILLS.get(name, _UNKNOWN_FILL), count) for name, count in cells.items())
    return Text.assemble(*((fill * count, style) for (fill, style), count in fills))


def _legend(ledger: Ledger, width: int, line: Text) -> Iterator[Text]:
    for position, (name, size) in enumerate(ledger.parts.items()):
        label = f" {PART_LABELS.get(name, name)} {size_text(size)}"
        entry = Text.assemble(_FILLS.get(name, _UNKNOWN_FILL), label)
        if position and line.cell_len + entry.cell_len + 2 > width:
            yield line
            line = Text(_INDENT)
        elif position:
            line = line + "  "
        line = line + entry
    yield line
