import itertools
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vtrace
from fake_vllm import load, never, page, serving, vllm
from logs import ready, start
from support import CORPUS, invoke
from vtrace.app.diagnose import urls
from vtrace.app.diagnose.case import diagnose_text
from vtrace.parse.metrics import TIME_COMMENT, read_pages

OVERLOADED = CORPUS / "metrics" / "overloaded.txt"


def ended(count, queue_seconds):
    return {
        "request_success_total": {'finished_reason="stop"': count},
        "request_queue_time_seconds_count": count,
        "request_queue_time_seconds_sum": queue_seconds,
    }


def timed(*pages, seconds=30):
    return "".join(f"{TIME_COMMENT}{1e9 + n * seconds}\n{text}" for n, text in enumerate(pages))


def signatures(text):
    return [incident.signature for incident in diagnose_text(text).incidents]


def test_a_real_page_says_why_the_server_is_slow():
    diagnosis = vtrace.diagnose(OVERLOADED)
    first, metrics = diagnosis.incidents[0], diagnosis.runs[0].traffic.metrics

    assert [i.signature for i in diagnosis.incidents] == [
        "sequence-limit-reached",
        "requests-rejected",
    ]
    assert [(c.name, c.new) for c in first.fixes[0].changes] == [("--max-num-seqs", "9")]
    assert OVERLOADED.read_text().splitlines()[first.cause.line - 1] == first.cause.text
    means = [round(metrics.latency[part].mean, 1) for part in ("queue", "prefill", "decode")]
    assert (means, metrics.latency["queue"].p50, metrics.finished) == (
        [8.9, 1.0, 8.2],
        0.3,
        {"length": 5},
    )
    assert "queueing" in invoke("diagnose", OVERLOADED).output


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.replace("\n", "\r\n").encode(),
        lambda t: t.encode("utf-16"),
        lambda t: f"$ curl -s x/metrics\n{t}$ ".encode(),
        lambda t: "".join(
            f"{line}\n" for line in t.splitlines() if line.startswith(("vllm", "http"))
        ).encode(),
    ],
)
def test_a_page_gives_the_same_figures_however_it_was_saved(tmp_path, save):
    (tmp_path / "page").write_bytes(save(OVERLOADED.read_text()))
    saved, clean = (vtrace.diagnose(path).runs[0] for path in (tmp_path / "page", OVERLOADED))
    assert saved.traffic.metrics == clean.traffic.metrics


def test_with_its_log_the_fix_is_a_whole_command(tmp_path):
    (tmp_path / "log").write_text(start(max_num_seqs=1, served_model_name=["chat"]) + ready())
    diagnosis = vtrace.diagnose(tmp_path / "log", OVERLOADED)
    assert len(diagnosis.runs) == 1
    assert "--max-num-seqs 9" in diagnosis.incidents[0].fixes[0].command


def test_the_metrics_of_another_model_stay_apart_from_the_log(tmp_path):
    (tmp_path / "log").write_text(start() + ready())
    assert [run.model for run in vtrace.diagnose(tmp_path / "log", OVERLOADED).runs] == [
        "acme/chat-8b",
        "chat",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(load(), [], id="idle"),
        pytest.param(load(120, 3, 0.97, **ended(5000, 40)), [], id="busy, with a short wait"),
        pytest.param(
            timed(load(60, 2, 0.3, 1000, **ended(10, 1)), load(60, 1, 0.3, 90000, **ended(900, 9))),
            [],
            id="busy twice",
        ),
        pytest.param(timed(*[load(**ended(10, 900))] * 2), [], id="idle after an old queue"),
        pytest.param(
            timed(load(4, 30, 0.1, 100), load(4, 30, 0.1, 9000)),
            ["sequence-limit-reached"],
            id="sequences",
        ),
        pytest.param(
            timed(load(4, 30, 0.1, 100), load(4, 30, 0.1, 900), seconds=5), [], id="a burst"
        ),
        pytest.param(
            load(9, 30, 0.99, num_preemptions_total=50, **ended(20, 400)),
            ["kv-cache-saturated"],
            id="cache",
        ),
        pytest.param(
            load(
                3,
                30,
                0.2,
                request_prefill_time_seconds_count=20,
                request_prefill_time_seconds_sum=90,
                request_decode_time_seconds_count=20,
                request_decode_time_seconds_sum=9,
                **ended(20, 400),
            ),
            ["prefill-bound"],
            id="prefill",
        ),
        pytest.param(timed(*[load(2, 1, 0.3)] * 2), ["no-tokens-produced"], id="a pause"),
        pytest.param(timed(*[load(2, 1, 0.3)] * 3), ["engine-stalled"], id="a freeze"),
        pytest.param(
            timed(*(load(1, 0, cache) for cache in (0.1, 0.3, 0.5))),
            ["long-prefill"],
            id="a long prompt",
        ),
        pytest.param(timed(load(2, tokens=9000), load(2, tokens=5)), [], id="a restart"),
    ],
)
def test_what_a_series_of_pages_shows(text, expected):
    assert signatures(text) == expected


def test_a_sample_between_two_requests_does_not_hide_the_sequence_limit():
    (incident,) = diagnose_text(timed(load(0, 7, 0.0, 100), load(1, 7, 0.01, 9000))).incidents
    assert (incident.signature, incident.fixes[0].changes[0].new) == ("sequence-limit-reached", "8")


def test_files_are_ordered_by_their_counters_and_timed_by_their_dates(tmp_path):
    for name, tokens, when in (("b", 100, 1e9), ("a", 700, 1e9 + 60)):
        (tmp_path / name).write_text(load(1, tokens=tokens))
        os.utime(tmp_path / name, (when, when))
    assert vtrace.diagnose(tmp_path).runs[0].traffic.metrics.generation_tokens_per_second == 10

    os.utime(tmp_path / "a", (1e9, 1e9))
    assert vtrace.diagnose(tmp_path).runs[0].traffic.metrics.generation_tokens_per_second is None


def test_a_metric_under_its_old_and_its_new_name_counts_once():
    old = page(
        gpu_cache_usage_perc=0.5,
        gpu_prefix_cache_hits_total=3,
        time_per_output_token_seconds_count=2,
    )
    new = page(
        kv_cache_usage_perc=0.5, prefix_cache_hits_total=3, inter_token_latency_seconds_count=2
    )
    for text in (old, new, old + new):
        whole = read_pages(text.splitlines())[0].combined()
        assert (
            whole["kv_usage"],
            whole["prefix_hits"],
            whole.histograms["between_tokens"].count,
        ) == (0.5, 3, 2)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 10_000),
            st.sampled_from(["NaN", "+Inf", "-1", "0", "1e17", "", '"', "1 x"]),
        ),
        max_size=30,
    )
)
def test_damaged_values_never_crash(changes):
    lines = [
        line
        for line in OVERLOADED.read_text().splitlines()
        if line[0] != "#" and "_bucket" not in line
    ]
    damaged = list(lines)
    for position, value in changes:
        damaged[position % len(lines)] = (
            f"{lines[position % len(lines)].rpartition(' ')[0]} {value}"
        )
    assert diagnose_text(timed("\n".join(lines) + "\n", "\n".join(damaged) + "\n")).runs


def test_a_url_is_sampled_twice_so_that_figures_are_current(monkeypatch):
    monkeypatch.setattr(urls, "SECONDS_APART", 0.05)
    count = itertools.count(1)

    def metrics():
        n = next(count)
        return load(2, tokens=n * 900, **ended(10 * n, 5000 + n))

    with serving(vllm(metrics)) as server:
        diagnosis = vtrace.diagnose(server.url)
    run = diagnosis.runs[0]
    assert (diagnosis.incidents, run.vllm_version, run.traffic.metrics.pages) == ([], "0.32.0", 2)
    assert run.traffic.metrics.latency["queue"].mean == 0.1


@pytest.mark.parametrize(
    ("routes", "words"),
    [
        ({}, "not look like a vLLM server"),
        (vllm(""), "--disable-log-stats"),
        (vllm(never), "did not answer"),
    ],
)
def test_a_url_that_is_of_no_use_gets_one_line(monkeypatch, routes, words):
    monkeypatch.setattr(urls, "ANSWER_SECONDS", 1)
    with serving(routes) as server:
        result = invoke("diagnose", server.url)
    assert (result.exit_code, result.output.count("\n"), words in result.output) == (2, 1, True)
