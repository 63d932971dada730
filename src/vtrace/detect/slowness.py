"""Finds why a running server is slow, from its stats lines."""

from collections.abc import Callable, Iterator
from itertools import groupby, takewhile

from vtrace.model.clock import seconds_between
from vtrace.model.findings import Finding
from vtrace.model.records import RunLog, Stats

# A burst is normal; a state must last this many stats lines, ten seconds each.
_SUSTAINED = 3
_STALL_SECONDS = 60
_FULL_PERCENT = 95
_HALF_PERCENT = 50
_PREFILL_RATIO = 50
_CRAWL_RATE = 2.0


def find(log: RunLog) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for engine in dict.fromkeys(stats.engine for stats in log.stats):
        series = [stats for stats in log.stats if stats.engine == engine]
        for finding in (*_queueing(log, series), *_silence(log, series), *_crawling(log, series)):
            findings.setdefault(finding.name, finding)
    return list(findings.values())


def _queueing(log: RunLog, series: list[Stats]) -> Iterator[Finding]:
    """The reason for the longest period in which requests were queued."""
    limit = _sequence_limit(log, series)
    reasons: dict[str, Callable[[Stats], bool]] = {
        "kv-cache-saturated": lambda s: s.kv_percent >= _FULL_PERCENT or s.preemptions > 0,
        "sequence-limit-reached": lambda s: s.running == limit,
        "prefill-bound": lambda s: s.prompt_rate > _PREFILL_RATIO * max(s.generation_rate, 1),
        "queue-blocked-by-cache": lambda s: s.kv_percent >= _HALF_PERCENT and not s.prompt_rate,
    }

    def reason_of(stats: Stats) -> str | None:
        if not stats.is_working or not (stats.waiting or stats.preemptions):
            return None
        return next((name for name, holds in reasons.items() if holds(stats)), None)

    periods = [(name, list(period)) for name, period in groupby(series, reason_of) if name]
    if periods:
        name, period = max(periods, key=lambda item: len(item[1]))
        if _is_sustained(log, period, series):
            yield _finding(log, name, period)


def _is_sustained(log: RunLog, period: list[Stats], series: list[Stats]) -> bool:
    # An excerpt was pasted because it shows the problem, so fewer lines are enough.
    return len(period) >= (_SUSTAINED if log.has_start else min(_SUSTAINED, (len(series) + 1) // 2))


def _sequence_limit(log: RunLog, series: list[Stats]) -> int | None:
    stated = log.run.settings.get("--max-num-seqs", "")
    if stated.isdecimal():
        return int(stated)
    most = max(stats.running for stats in series)
    # Requests come and go while the count stays put, with room in the cache.
    plateau = [s for s in series if s.running == most and s.waiting and s.prompt_rate]
    has_room = all(stats.kv_percent < _HALF_PERCENT for stats in plateau)
    return most if len(plateau) >= _SUSTAINED and has_room else None


def _crawling(log: RunLog, series: list[Stats]) -> Iterator[Finding]:
    """Decoding is far too slow for a GPU, although no prefill is running."""

    def crawls(stats: Stats) -> bool:
        return not stats.prompt_rate and 0 < stats.generation_rate < _CRAWL_RATE * stats.running

    period = max((list(s) for slow, s in groupby(series, crawls) if slow), key=len, default=[])
    # One line alone may only have caught the end of a request.
    lasts = len(period) > 1 and _is_sustained(log, period, series)
    if lasts and not _cache_jumps(period) and log.run.platform != "cpu":
        yield _finding(log, "decoding-crawls", period)


def _cache_jumps(period: list[Stats]) -> bool:
    """A long prefill beside them slows the other requests, and is counted only when it ends."""
    return period[-1].kv_percent - period[0].kv_percent > len(period)


def _silence(log: RunLog, series: list[Stats]) -> Iterator[Finding]:
    """Requests are held and no token is counted: a long prefill, or a stall."""
    periods = [list(period) for silent, period in groupby(series, _is_silent) if silent]
    prefills = [period for period in periods if len(period) >= _SUSTAINED and _cache_grows(period)]
    if prefills:
        yield _finding(log, "long-prefill", max(prefills, key=len))
    if not _is_silent(series[-1]) or log.progress_line > periods[-1][0].entry.number:
        return
    last = series[-1]
    flat = list(takewhile(lambda s: s.kv_percent == last.kv_percent, reversed(periods[-1])))[::-1]
    if len(flat) == 1 and len(periods[-1]) > 1:
        return
    if (seconds_between(flat[0].entry.time, last.entry.time) or 0) >= _STALL_SECONDS:
        yield _finding(log, "engine-stalled", flat)
    elif log.shutdown is None and (len(flat) > 1 or not log.has_start):
        yield _finding(log, "no-tokens-produced", flat)


def _is_silent(stats: Stats) -> bool:
    return not stats.is_working and bool(stats.running or stats.waiting)


def _cache_grows(period: list[Stats]) -> bool:
    """Prompt tokens are counted only when a prefill ends, but its blocks are taken as it goes."""
    return len({stats.kv_percent for stats in period}) > len(period) // 2 and (
        period[-1].kv_percent > period[0].kv_percent
    )


def _finding(log: RunLog, name: str, period: list[Stats]) -> Finding:
    worst = max(period, key=lambda stats: (stats.kv_percent, stats.waiting))
    shown = worst if name == "kv-cache-saturated" else period[0]
    values = {
        "running": str(shown.running),
        "waiting": str(max(stats.waiting for stats in period)),
        "wanted": str(max(stats.running + stats.waiting for stats in period)),
        "kv_percent": f"{worst.kv_percent:g}",
        "kv_first_percent": f"{period[0].kv_percent:g}",
        "prompt_rate": f"{shown.prompt_rate:,.0f}",
        "generation_rate": f"{shown.generation_rate:,g}",
    }
    if preemptions := sum(stats.preemptions for stats in period):
        values["preemptions"] = str(preemptions)
    if seconds := seconds_between(period[0].entry.time, period[-1].entry.time):
        values["seconds"] = str(seconds)
    evidence = [log.cite(period[-1].entry)] if period[-1] is not shown else []
    return Finding(name, log.cite(shown.entry), values, evidence)
