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
