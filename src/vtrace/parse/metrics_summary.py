"""Sums a server's /metrics pages up into the figures that a diagnosis shows."""

from vtrace.model.metrics import Measures, MetricsPage, latest_period
from vtrace.model.traffic import EngineLoad, Latency, Metrics

_LATENCIES = ("total", "queue", "prefill", "decode", "first_token", "between_tokens")


def summarize(pages: list[MetricsPage]) -> Metrics:
    last, seconds = pages[-1], pages[-1].seconds_after(pages[0])
    period = latest_period(pages).combined()
    since_start = len(pages) == 1 or not period.finished
    requests = last.combined() if since_start else period
    summary = Metrics(
        pages=len(pages),
        seconds=seconds and round(seconds, 1),
        engines=[_load(name, engine) for name, engine in last.engines.items()],
        preemptions=int(period["preemptions"]),
        since_start=since_start,
        finished=_counts(requests, "finished"),
        statuses=_counts(requests, "http"),
        latency=_latencies(requests),
        prefix_hit_percent=prefix_hit_percent(requests),
        draft_acceptance_percent=_percent(requests, "accepted_tokens", "draft_tokens"),
    )
    if seconds:
        summary.prompt_tokens_per_second = round(period["prompt_tokens"] / seconds, 1)
        summary.generation_tokens_per_second = round(period["generation_tokens"] / seconds, 1)
    return summary


def prefix_hit_percent(measures: Measures) -> float | None:
    if "prefix_hit_rate" in measures.values and not measures["prefix_queries"]:
        return round(100 * measures["prefix_hit_rate"], 1)
    return _percent(measures, "prefix_hits", "prefix_queries")


def _load(name: str, engine: Measures) -> EngineLoad:
    return EngineLoad(
        engine=name,
        running=int(engine["running"]),
        waiting=int(engine["waiting"]),
        kv_cache_percent=round(100 * engine["kv_usage"], 1),
    )


def _counts(measures: Measures, name: str) -> dict[str, int]:
    return {part: int(count) for part, count in measures.split(name).items() if count > 0}


def _percent(measures: Measures, part: str, whole: str) -> float | None:
    return round(100 * measures[part] / measures[whole], 1) if measures[whole] > 0 else None


def _latencies(measures: Measures) -> dict[str, Latency]:
    latencies = {}
    for name in _LATENCIES:
        if (mean := measures.mean(name)) is not None:
            p50, p90, p99 = map(measures.histograms[name].upper_bound, (0.5, 0.9, 0.99))
            latencies[name] = Latency(mean=round(mean, 4), p50=p50, p90=p90, p99=p99)
    return latencies
