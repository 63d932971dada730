"""Problems that only a server's metrics show. Queues and stalls are in slowness.py."""

from collections.abc import Iterator

from vtrace.detect.samples import cite_metric, prefill_share
from vtrace.model.findings import Finding
from vtrace.model.metrics import Measures, MetricsPage, latest_period
from vtrace.model.records import RunLog
from vtrace.sizing.budget import plain_number

# A share counts only above a number of cases, so that a few requests raise nothing.
_PREEMPTIONS, _PREEMPTED_SHARE = 5, 0.05
_ERRORS, _ERROR_SHARE = 3, 0.01
_REJECTIONS, _REJECTED_SHARE = 10, 0.2
_CUT_ANSWERS, _CUT_SHARE = 50, 0.3
_DRAFT_TOKENS, _ACCEPTED_SHARE = 1000, 0.3
# A load test makes every answer run to max_tokens on purpose.
_NATURAL_END_SHARE = 0.05
_NEAR_CONTEXT_LIMIT = 0.9
_SLOW_PREFILL_SECONDS, _PREFILL_SHARE, _PREFILLS = 1.0, 0.3, 20
_IMBALANCE_WAITING, _IMBALANCE_RATIO = 4, 3


def find(log: RunLog) -> list[Finding]:
    if not log.metrics:
        return []
    page = latest_period(log.metrics)
    # Load is judged on the latest period. A setting's effect is judged on all requests so far.
    period, lifetime = page.combined(), log.metrics[-1].combined()
    found = (
        *_preemptions(page, period, lifetime),
        *_errors(log, period),
        *_cut_answers(log, lifetime),
        *_drafts(lifetime),
        *_prefix_caching(log, lifetime),
    )
    findings = [Finding(name, cite_metric(page, period, at), values) for name, at, values in found]
    return [*findings, *_imbalance(log.metrics)]


# A finding's name, the metric to cite, and its values.
_Found = Iterator[tuple[str, str, dict[str, str]]]


def _share(part: float, whole: float) -> dict[str, str]:
    return {
        "count": f"{part:,.0f}",
        "total": f"{whole:,.0f}",
        "percent": f"{part / whole:.0%}"[:-1],
    }


def _preemptions(page: MetricsPage, period: Measures, lifetime: Measures) -> _Found:
    count = period["preemptions"]
    if count < max(_PREEMPTIONS, _PREEMPTED_SHARE * period.finished):
        return
    values = {"preemptions": f"{count:,.0f}", "finished": f"{period.finished:,.0f}"}
    length = (lifetime.mean("prompt_length") or 0) + (lifetime.mean("output_length") or 0)
    if (tokens := _cache_tokens(page.cache_config)) and length >= 1:
        values |= {"cache_tokens": f"{tokens:,.0f}", "request_tokens": f"{length:,.0f}"}
    yield "frequent-preemptions", "preemptions", values


def _cache_tokens(config: dict[str, str]) -> float:
    stated, blocks, size = (
        plain_number(config.get(label)) or 0
        for label in ("kv_cache_size_tokens", "num_gpu_blocks", "block_size")
    )
    return stated or blocks * size


def _errors(log: RunLog, period: Measures) -> _Found:
    statuses = period.split("http")
    answers = sum(statuses.values())

    def unlogged(digit: str) -> float:
        """Where the log has such answers, it also says more about them."""
        if any(status.startswith(digit) for status in log.run.traffic.statuses):
            return 0
        return sum(count for status, count in statuses.items() if status.startswith(digit))

    if period["finished:error"] >= max(_ERRORS, _ERROR_SHARE * period.finished):
        yield (
            "requests-failing",
            "finished:error",
            _share(period["finished:error"], period.finished),
        )
    elif unlogged("5") >= max(_ERRORS, _ERROR_SHARE * answers):
        yield "requests-failing", "http:5xx", _share(unlogged("5"), answers)
    if unlogged("4") >= max(_REJECTIONS, _REJECTED_SHARE * answers):
        yield "requests-rejected", "http:4xx", _share(unlogged("4"), answers)


def _cut_answers(log: RunLog, lifetime: Measures) -> _Found:
    cut, finished = lifetime["finished:length"], lifetime.finished
    is_load_test = lifetime["finished:stop"] < _NATURAL_END_SHARE * finished
    if is_load_test or cut < max(_CUT_ANSWERS, _CUT_SHARE * finished):
        return
    values = _share(cut, finished)
    allowed, prompt = lifetime.mean("max_tokens"), lifetime.mean("prompt_length")
    context = plain_number(log.run.settings.get("--max-model-len"))
    # A request without max_tokens gets all the context that its prompt leaves.
    if allowed and prompt and context and allowed + prompt >= _NEAR_CONTEXT_LIMIT * context:
        values["context"] = f"{context:,.0f}"
    elif allowed:
        values |= {"max_tokens": f"{allowed:,.0f}", "doubled": f"{2 * allowed:,.0f}"}
    yield "answers-cut-short", "finished:length", values


def _drafts(lifetime: Measures) -> _Found:
    drafted, accepted, drafts = (lifetime[n] for n in ("draft_tokens", "accepted_tokens", "drafts"))
    if drafted < _DRAFT_TOKENS or accepted >= _ACCEPTED_SHARE * drafted:
        return
    values = _share(accepted, drafted)
    by_position = lifetime.split("accepted_at").values()
    useful = sum(count >= _ACCEPTED_SHARE * drafts for count in by_position) if drafts else 0
    if 0 < useful < len(by_position):
        values |= {"useful": str(useful), "positions": str(len(by_position))}
    yield "drafts-rejected", "accepted_tokens", values


def _prefix_caching(log: RunLog, lifetime: Measures) -> _Found:
    is_off = log.run.settings.get("--enable-prefix-caching") == "false"
    seconds, share = lifetime.mean("prefill") or 0, prefill_share(lifetime) or 0
    matters = seconds >= _SLOW_PREFILL_SECONDS and share >= _PREFILL_SHARE
    # A model that generates nothing, such as an embedding model, may not support the cache.
    if is_off and matters and lifetime.finished >= _PREFILLS and lifetime.mean("between_tokens"):
        values = {"prefill_seconds": f"{seconds:,.1f}", "prefill_percent": f"{100 * share:.0f}"}
        yield "prefix-caching-off", "prefill", values


def _imbalance(pages: list[MetricsPage]) -> Iterator[Finding]:
    """In every sample, one engine has a queue while another has little to do."""
    page = pages[-1]
    names = sorted(page.engines, key=lambda name: _held(page.engines[name]))
    least, most = names[0], names[-1]

    def is_uneven(sample: MetricsPage) -> bool:
        light, heavy = (sample.engines.get(name) or Measures() for name in (least, most))
        is_queued = heavy.queued >= _IMBALANCE_WAITING and not light.queued
        return is_queued and _held(heavy) >= _IMBALANCE_RATIO * _held(light)

    if all(map(is_uneven, pages)):
        light, heavy = page.engines[least], page.engines[most]
        values = {
            "busy_engine": most,
            "busy_requests": f"{_held(heavy):.0f}",
            "waiting": str(heavy.queued),
            "quiet_engine": least,
            "quiet_requests": f"{_held(light):.0f}",
            "even_share": f"{_held(page.combined()) / len(names):.0f}",
        }
        evidence = [cite_metric(page, light, "running")]
        yield Finding("engines-unbalanced", cite_metric(page, heavy, "waiting"), values, evidence)


def _held(engine: Measures) -> float:
    return engine["running"] + engine["waiting"]
