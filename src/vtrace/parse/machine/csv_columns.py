"""Infers the columns of nvidia-smi's CSV when it has no header."""

import re

from vtrace.parse.machine.values import number

TIMESTAMP = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d(?:\.\d{3})?"
CARD_NAME = r"(?:NVIDIA|Tesla|Quadro|GeForce|GRID) "
_BY_SHAPE = {
    "timestamp": TIMESTAMP,
    "name": CARD_NAME + ".*",
    "uuid": r"GPU-\S+",
    "pci_bus_id": r"[0-9A-F]{8}:[0-9A-F:.]{7}",
    "driver_version": r"[4-9]\d\d\.\d+\.\d+",
    "utilization_gpu": r"\d+ %",
}
_SMALLEST_CARD_MIB = 2000
# What the driver reserves is neither used nor free.
_RESERVED_SHARE = 0.08


def infer_columns(rows: list[list[str]]) -> list[str]:
    """An unrecognized column gets the name ""."""
    columns = list(zip(*rows, strict=True))
    names = [""] * len(columns)
    for name, shape in _BY_SHAPE.items():
        fitting = (
            i for i, cells in enumerate(columns) if all(re.fullmatch(shape, c) for c in cells)
        )
        if (position := next(fitting, None)) is not None:
            names[position] = name
    numbers = {
        position: [number(cell) or 0 for cell in cells]
        for position, cells in enumerate(columns)
        if all(re.fullmatch(r"\d+(?: MiB)?", cell) for cell in cells)
    }
    first = int(names[0] == "timestamp")
    if first in numbers and " " not in columns[first][0] and _counts_up(numbers[first]):
        names[first] = "index"
        del numbers[first]
    has_units = any(cell.endswith(("MiB", "%")) for cell in rows[0])
    sizes = {
        position: values
        for position, values in numbers.items()
        if (columns[position][0].endswith("MiB") if has_units else max(values) > 100)
    }
    for position, name in _memory_columns(sizes).items():
        names[position] = name
    small = [position for position in numbers if position not in sizes]
    # Without units a lone small number may be a temperature, but that is never 0 or 100.
    busy = [position for position in small if {0, 100} & set(numbers[position])]
    if busy and not has_units and (len(rows) > 1 or sizes):
        names[busy[0]] = "utilization_gpu"
    return names


def _counts_up(values: list[float]) -> bool:
    """Whether it is 0, 1, 2, 0, 1, 2 and so on."""
    period = len(set(values))
    return values == [position % period for position in range(len(values))]


def _memory_columns(sizes: dict[int, list[float]]) -> dict[int, str]:
    if not sizes:
        return {}
    largest = max(sizes, key=lambda position: sum(sizes[position]))
    others = [position for position in sizes if position != largest]
    totals = sizes[largest]
    if not others:
        return {largest: "memory_used"} if len(set(totals)) > len(totals) // 2 + 1 else {}
    if min(totals) < _SMALLEST_CARD_MIB or len(set(totals)) > 2:
        return {}
    names = {largest: "memory_total", others[0]: "memory_used"}
    if len(others) > 1:
        parts = sizes[others[0]][0] + sizes[others[1]][0]
        if not 0 <= totals[0] - parts <= _RESERVED_SHARE * totals[0]:
            return {largest: "memory_total"}
        names[others[1]] = "memory_free"
    return names
