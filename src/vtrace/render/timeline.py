"""A run's phases and traffic, for the terminal."""

from collections.abc import Iterator

from rich.text import Text

from vtrace.model.phase import ACTIVITIES
from vtrace.model.run import Run
from vtrace.model.traffic import Traffic
from vtrace.render.layout import wrapped

_BLOCKS = "▁▂▃▄▅▆▇█"
_LABEL_WIDTH = 12
_PEAK_WIDTH = 16
_WIDTH_WITH_CLOCK = 58


def timeline_lines(run: Run, width: int) -> Iterator[Text]:
    for span in run.phases:
        clock = f"{span.time or '':<14}  " if width >= _WIDTH_WITH_CLOCK else ""
        taken = "" if span.seconds is None else duration(span.seconds)
        yield Text.assemble(
            (f"  {clock}", "dim"),
            f"{ACTIVITIES[span.phase]:<31}{taken:>9}".rstrip(),
        )
    yield from traffic_lines(run.traffic, width)


def traffic_lines(traffic: Traffic, width: int) -> Iterator[Text]:
    room = max(8, width - _LABEL_WIDTH - _PEAK_WIDTH)
    for label, series, ceiling, unit in (
        ("tokens/s", traffic.tokens_per_second, 0, ""),
        ("waiting", traffic.waiting, 0, ""),
        ("KV cache", traffic.kv_cache_percent, 100, "%"),
    ):
        if len(series) > 1:
            line = sparkline(series, room, ceiling or max(series))
            peak = f"  peak {max(series):,.0f}{unit}"
            yield Text.assemble(f"  {label}".ljust(_LABEL_WIDTH), (line, "cyan"), (peak, "dim"))
    if traffic.statuses:
        counts = " · ".join(f"{count:,} × {status}" for status, count in traffic.statuses.items())
        note = " (successes estimated from a sample)" if traffic.sampled else ""
        yield wrapped(counts + note, width, "  HTTP".ljust(_LABEL_WIDTH))


def sparkline(series: list[float], room: int, ceiling: float) -> str:
    step = -(-len(series) // room)
    peaks = (max(series[start : start + step]) for start in range(0, len(series), step))
    top = len(_BLOCKS) - 1
    return "".join(_BLOCKS[min(top, round(top * peak / (ceiling or 1)))] for peak in peaks)


def duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds // 60} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
