"""Finds why a running server is slow, from samples of its stats lines or its metrics."""

from collections.abc import Callable, Iterator
from itertools import groupby, takewhile

from vtrace.detect.samples import LoadSample, seconds_of, series_of
from vtrace.model.evidence import Citation
from vtrace.model.findings import Finding
from vtrace.model.records import Entry, RunLog

# A burst is normal. Three stats lines span 20 s, or 19 s once their times are rounded.
_SUSTAINED_SECONDS = 19
# The lines that are read of a long log lie far apart, so two of them prove nothing.
_SUSTAINED_LINES = 3
_STALL_SECONDS = 60
_LONG_WAIT_SECONDS = 3
_FULL_PERCENT = 95
_HALF_PERCENT = 50
_PREFILL_RATIO = 50
_PREFILL_SHARE = 0.5
_CRAWL_RATE = 2.0


def find(log: RunLog) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for series in series_of(log):
        for finding in (*_queueing(log, series), *_silence(log, series), *_crawling(log, series)):
            findings.setdefault(finding.name, finding)
    return list(findings.values())


def _queueing(log: RunLog, series: list[LoadSample]) -> Iterator[Finding]:
    """The reason for the longest period in which requests were queued."""
    limit = _sequence_limit(log, series)
    reasons: dict[str, Callable[[LoadSample], bool]] = {
        "kv-cache-saturated": lambda s: s.kv_percent >= _FULL_PERCENT or s.preemptions > 0,
        "sequence-limit-reached": lambda s: limit is not None and _is_at(s, limit),
        "prefill-bound": _is_prefill_bound,
        "queue-blocked-by-cache": lambda s: s.kv_percent >= _HALF_PERCENT and s.prompt_rate == 0,
        # A measured wait is worth reporting even if its reason is unknown.
        "long-queue": lambda s: s.wait_seconds is not None,
    }

    def reason_of(sample: LoadSample) -> str | None:
        if not sample.is_working or not (sample.waiting or sample.preemptions):
            return None
        return next((name for name, holds in reasons.items() if holds(sample)), None)

    periods = [(name, list(period)) for name, period in groupby(series, reason_of) if name]
    name, period = max(periods, key=lambda p: (p[0] != "long-queue", len(p[1])), default=("", []))
    wait = series[-1].wait_seconds
    if not period and wait is not None and wait >= _LONG_WAIT_SECONDS:
        # The queue is empty at this moment, but the requests before had to wait.
        yield _finding(log, "long-queue", series[-1:])
    elif period and _is_long_queue(log, period, series):
        yield _finding(log, name, period)


def _is_at(sample: LoadSample, limit: int) -> bool:
    """The count is taken after a step, when the requests that ended are not replaced yet."""
    # A log has enough lines to find the exact limit; a few pages do not.
    missing = max(1, limit // 20) if sample.is_from_metrics else 0
    return limit - missing <= sample.running <= limit


def _is_prefill_bound(sample: LoadSample) -> bool:
    if sample.prefill_share is not None:
        return sample.prefill_share >= _PREFILL_SHARE
    return (sample.prompt_rate or 0) > _PREFILL_RATIO * max(sample.generation_rate or 0, 1)


def _is_long_queue(log: RunLog, period: list[LoadSample], series: list[LoadSample]) -> bool:
    last = period[-1]
    if last.wait_seconds is not None and last.wait_seconds >= _LONG_WAIT_SECONDS:
        return True
    if last.is_from_metrics and not seconds_of(series):
        # One moment cannot show how long a queue lasts; one this long is no passing burst.
        return last.waiting > last.running > 0 and last.kv_percent >= _FULL_PERCENT
    return last.wait_seconds is None and _is_sustained(log, period, series)


def _is_sustained(log: RunLog, period: list[LoadSample], series: list[LoadSample]) -> bool:
    lasts = (seconds_of(period) or 0) >= _SUSTAINED_SECONDS
    if period[0].is_from_metrics:
        return lasts
    # An excerpt was pasted because it shows the problem, so half of its lines are enough.
    is_most_of_excerpt = not log.has_start and len(period) >= (len(series) + 1) // 2
    return is_most_of_excerpt or (lasts and len(period) >= _SUSTAINED_LINES)


def _sequence_limit(log: RunLog, series: list[LoadSample]) -> int | None:
    stated = log.run.settings.get("--max-num-seqs", "")
    if stated.isdecimal():
        return int(stated)
    most = max(sample.running for sample in series)
    plateau = [sample for sample in series if _is_at(sample, most) and sample.waiting]
    if series[0].is_from_metrics:
        # The other limit with room in the cache is the token budget, which prefill fills.
        is_limit = len(plateau) > len(series) // 2 and not any(map(_is_prefill_bound, plateau))
    else:
        # Requests come and go while the count stays the same.
        plateau = [sample for sample in plateau if sample.prompt_rate]
        is_limit = len(plateau) >= _SUSTAINED_LINES
    has_room = all(sample.kv_percent < _HALF_PERCENT for sample in plateau)
    return most if most and is_limit and has_room else None


def _crawling(log: RunLog, series: list[LoadSample]) -> Iterator[Finding]:
    """Decoding is far too slow for a GPU, although no prefill is running."""

    def crawls(sample: LoadSample) -> bool:
        rate = sample.generation_rate or 0
        return sample.prompt_rate == 0 and 0 < rate < _CRAWL_RATE * sample.running

    period = max((list(s) for slow, s in groupby(series, crawls) if slow), key=len, default=[])
    # One line alone may only have caught the end of a request.
    lasts = len(period) > 1 and _is_sustained(log, period, series)
    if lasts and not _cache_jumps(period) and log.run.platform != "cpu":
        yield _finding(log, "decoding-crawls", period)


def _cache_jumps(period: list[LoadSample]) -> bool:
    """A long prefill slows the other requests, and is counted only when it ends."""
    return period[-1].kv_percent - period[0].kv_percent > len(period)


def _silence(log: RunLog, series: list[LoadSample]) -> Iterator[Finding]:
    """Requests are held and no token is counted: a long prefill, or a stall."""
    periods = [list(period) for silent, period in groupby(series, _is_silent) if silent]
    prefills = [
        p for p in periods if (seconds_of(p) or 0) >= _SUSTAINED_SECONDS and _cache_grows(p)
    ]
    if prefills:
        yield _finding(log, "long-prefill", max(prefills, key=len))
    last = series[-1]
    if not _is_silent(last):
        return
    began = periods[-1][0].origin
    if isinstance(began, Entry) and log.progress_line > began.number:
        return
    flat = list(takewhile(lambda s: s.kv_percent == last.kv_percent, reversed(periods[-1])))[::-1]
    if len(flat) == 1 and len(periods[-1]) > 1:
        return
    if (seconds_of(flat) or 0) >= _STALL_SECONDS:
        yield _finding(log, "engine-stalled", flat)
    elif log.shutdown is None and not log.is_growing:
        # A frozen engine prints one such line, and then no more.
        yield _finding(log, "no-tokens-produced", flat)


def _is_silent(sample: LoadSample) -> bool:
    return not sample.is_working and bool(sample.running or sample.waiting)


def _cache_grows(period: list[LoadSample]) -> bool:
    """Prompt tokens are counted only when a prefill ends, but its blocks are taken as it goes."""
    return len({sample.kv_percent for sample in period}) > len(period) // 2 and (
        period[-1].kv_percent > period[0].kv_percent
    )


def _finding(log: RunLog, name: str, period: list[LoadSample]) -> Finding:
    worst = max(period, key=lambda sample: (sample.kv_percent, sample.waiting))
    shown = worst if name == "kv-cache-saturated" else period[0]
    running = shown.running
    if name == "sequence-limit-reached":
        shown = max(period, key=lambda sample: sample.running)
        running = max(shown.running, 1)
    values = {
        "running": str(running),
        "waiting": str(max(sample.waiting for sample in period)),
        "wanted": str(max(sample.running + sample.waiting for sample in period)),
        "kv_percent": f"{worst.kv_percent:g}",
        "kv_first_percent": f"{period[0].kv_percent:g}",
    }
    if shown.prompt_rate is not None and shown.generation_rate is not None:
        values["prompt_rate"] = f"{shown.prompt_rate:,.0f}"
        values["generation_rate"] = f"{shown.generation_rate:,g}"
    if preemptions := sum(sample.preemptions for sample in period):
        values["preemptions"] = str(preemptions)
    if seconds := round(seconds_of(period) or 0):
        values["seconds"] = str(seconds)
    if shown.wait_seconds:
        values["wait_seconds"] = f"{shown.wait_seconds:,.1f}"
    if shown.prefill_share is not None:
        values["prefill_percent"] = f"{100 * shown.prefill_share:.0f}"
    if name == "sequence-limit-reached" and "--max-num-seqs" not in log.run.settings:
        values["inferred_limit"] = str(running)
    evidence = [_cite(log, period[-1])] if period[-1] is not shown else []
    return Finding(name, _cite(log, shown), values, evidence)


def _cite(log: RunLog, sample: LoadSample) -> Citation:
    return log.cite(sample.origin) if isinstance(sample.origin, Entry) else sample.origin
