"""vLLM's timestamps, `MM-DD HH:MM:SS`, which have no year and no zone."""

from datetime import datetime

YEAR_SECONDS = 366 * 86400


def seconds_between(earlier: str | None, later: str | None) -> int | None:
    """The shorter way round the year, so that a log may cross New Year. May be negative."""
    if earlier is None or later is None:
        return None
    try:
        # A leap year accepts every date.
        start, end = (datetime.fromisoformat(f"2024-{stamp}") for stamp in (earlier, later))
    except ValueError:
        return None
    half = YEAR_SECONDS // 2
    return (int((end - start).total_seconds()) + half) % YEAR_SECONDS - half


def duration_text(seconds: int) -> str:
    seconds = abs(seconds)
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:.0f} {unit}"
    return f"{seconds} s"


def offset_text(seconds: int) -> str:
    return f"{duration_text(seconds)} {'before' if seconds < 0 else 'after'}"
