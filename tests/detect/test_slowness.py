import pytest

from logs import access, crash, ready, start, stats
from vtrace.app.diagnose.case import diagnose_text
from vtrace.render.timeline import sparkline, timeline_lines


def serving(*rows, **arguments):
    lines = "".join(stats(10 * n, *row) for n, row in enumerate(rows))
    return diagnose_text(start(**arguments) + ready() + access() + lines)


@pytest.mark.parametrize(
    ("rows", "signature"),
    [
        ([(50.0, 80.0, 4, 30, 6.0)] * 4, "sequence-limit-reached"),
        ([(50.0, 300.0, 3, 9, 99.5)] * 4, "kv-cache-saturated"),
        ([(9000.0, 12.0, 3, 40, 20.0)] * 4, "prefill-bound"),
        ([(0.0, 9.0, 1, 5, 71.0)] * 4, "queue-blocked-by-cache"),
        ([(0.0, 1.5, 2, 0, 1.0)] * 4, "decoding-crawls"),
        ([(0.0, 0.0, 1, 0, 5.0 * n) for n in range(1, 12)], "long-prefill"),
    ],
)
def test_a_slow_server_that_still_works_is_one_warning(rows, signature):
    diagnosis = serving(*rows, max_num_seqs=4)

    assert [(i.signature, i.severity) for i in diagnosis.incidents] == [(signature, "warning")]
    assert diagnosis.runs[0].outcome == "running"


def test_a_minute_without_any_movement_is_a_hang_of_unknown_cause():
    diagnosis = serving((40.0, 90.0, 2, 0, 8.0), *[(0.0, 0.0, 2, 0, 8.0)] * 8)

    assert [(i.signature, i.confidence) for i in diagnosis.incidents] == [
        ("engine-stalled", "unknown")
    ]
    assert diagnosis.runs[0].outcome == "hung"


def test_a_stall_folds_under_the_error_that_ends_it():
    lines = "".join(stats(10 * n, 0.0, 0.0, 2, 0, 8.0) for n in range(9))
    diagnosis = diagnose_text(start() + ready() + lines + crash("RuntimeError: lost the plan"))

    assert [i.cause.text for i in diagnosis.incidents] == ["RuntimeError: lost the plan"]


def test_an_idle_server_and_a_short_burst_are_no_incident():
    diagnosis = serving((50.0, 80.0, 4, 30, 6.0), *[(0.0, 0.0, 0, 0, 0.0)] * 20, max_num_seqs=4)

    assert diagnosis.incidents == []
    assert diagnosis.runs[0].traffic.state == "idle"


@pytest.mark.parametrize(("cache", "expected"), [(6.0, "34"), (40.0, "9")])
def test_more_sequences_are_offered_only_as_far_as_the_cache_holds_them(cache, expected):
    (incident,) = serving(*[(50.0, 80.0, 4, 30, cache)] * 4, max_num_seqs=4).incidents

    assert [(c.name, c.old, c.new) for c in incident.fixes[0].changes] == [
        ("--max-num-seqs", "4", expected)
    ]


@pytest.mark.parametrize(("waiting", "expected"), [(2, "2000"), (9, "4000")])
def test_a_cache_of_fixed_size_grows_with_the_queue(waiting, expected):
    (incident,) = serving(
        *[(50.0, 80.0, 3, waiting, 99.0)] * 4, kv_cache_memory_bytes=1000
    ).incidents

    assert incident.fixes[0].changes[0].new == expected


def test_a_long_log_is_sampled_but_its_errors_and_its_end_are_exact():
    body = "".join(stats(10 * n, 5.0, 50.0, 1) + access(count=99) for n in range(600))
    log = start() + ready() + body + access("400 Bad Request", count=7) + body + stats(9000)
    traffic = diagnose_text(log).runs[0].traffic

    assert (traffic.sampled, traffic.state, traffic.statuses["400"]) == (True, "idle", 7)
    assert traffic.statuses["200"] == pytest.approx(2 * 600 * 99, rel=0.06)


def test_the_timeline_gives_phases_sparklines_and_statuses():
    run = serving((0.0, 10.0, 1, 0, 1.0), (0.0, 80.0, 1, 0, 100.0)).runs[0]
    text = "\n".join(line.plain for line in timeline_lines(run, 80))

    assert "loading weights" in text
    assert "60 s" in text
    assert "▁█  peak 100%" in text
    assert "1 × 200" in text


def test_a_sparkline_keeps_its_peaks_when_squeezed():
    assert sparkline([0, 0, 0, 7, 0, 0], 3, 7) == "▁█▁"
