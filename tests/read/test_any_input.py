"""What must not change a verdict, and what must not break the reading."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from support import CORPUS
from vtrace.parse import events, finished_runs, tracebacks
from vtrace.read.streams import UnreadableError
from wrapping import (
    ANSWERED,
    CAUSE,
    ENGINE,
    ENVELOPES,
    LABELLED,
    RENUMBERING,
    START,
    as_bytes,
    crash,
    crashed_log,
    diagnose_bytes,
    diagnose_lines,
    verdict,
)

LOG = crashed_log(70)
EXPECTED = verdict(diagnose_lines(LOG))
WHOLE_LOGS = sorted(path for path in CORPUS.rglob("*.log") if path.parent.name != "envelopes")
WRAPS = st.sampled_from([list, *ENVELOPES.values(), *RENUMBERING.values()])
NOISE = st.sampled_from(
    [
        "",
        "gpu1:88:88 [0] NCCL INFO Channel 00/02 : 0 1",
        "Fetching 4 files:  50%|#####     | 2/4 [00:01<00:01]\rFetching 4 files: 100%|##########| 4/4",
        "(Worker_TP1 pid=90) WARNING 03-02 10:00:40 [utils.py:12] Falling back to the default",
        "/opt/venv/torch/cuda/__init__.py:63: FutureWarning: pynvml is deprecated",
        '{"level": "info", "msg": "sidecar heartbeat"}',
    ]
)
COLOURS = st.sampled_from(["\x1b[0;36m", "\x1b[1;31m", "^[[32m", "␛[90m", "[1;36m", "#033[0m"])


def shuffled_together(random, *logs):
    """Each log's lines in their own order."""
    turns = [iter(lines) for lines in logs]
    order = [turn for turn, lines in zip(turns, logs, strict=True) for _ in lines]
    random.shuffle(order)
    return [next(turn) for turn in order]


@given(wrap=WRAPS, colour=COLOURS, noise=st.lists(NOISE, max_size=20), random=st.randoms())
def test_envelopes_colours_and_noise_keep_the_verdict(wrap, colour, noise, random):
    coloured = [colour + line.replace(") ", f"){colour} ", 1) for line in LOG]

    assert verdict(diagnose_lines(wrap(shuffled_together(random, coloured, noise)))) == EXPECTED


@given(
    prefix=st.sampled_from(
        [
            "(EngineCore_DP0 pid=7) ",
            "(VllmWorker rank=0 pid=9) ",
            "(VllmWorker TP0 pid=9) ",
            "(EngineCore_0 pid=7) (RayWorkerWrapper pid=9, ip=10.0.0.2) ",
            "[rank0]: ",
            "",
        ]
    ),
    indent=st.sampled_from(["", "    "]),
)
def test_a_process_prefix_keeps_the_verdict(prefix, indent):
    assert (
        verdict(diagnose_lines([indent + line.replace(ENGINE, prefix) for line in LOG])) == EXPECTED
    )


@given(ranks=st.integers(2, 8), random=st.randoms())
def test_one_error_on_interleaved_ranks_is_one_incident(ranks, random):
    engine, api = crash()[:7], crash()[7:]
    copies = [
        [e.replace(ENGINE, f"(Worker_TP{n} pid=9{n}) ") for e in engine] for n in range(ranks)
    ]

    diagnosis = diagnose_lines([*LOG[: -len(crash())], *shuffled_together(random, *copies), *api])

    assert verdict(diagnosis) == EXPECTED
    assert len(diagnosis.incidents[0].processes) == ranks


@given(wrap=st.sampled_from(list(LABELLED.values())), random=st.randoms())
def test_interleaving_keeps_each_replicas_verdict(wrap, random):
    healthy = [*START, *[ANSWERED] * 80]

    lines = shuffled_together(random, wrap(LOG, "vllm-1"), wrap(healthy, "vllm-2"))

    runs, incidents = verdict(diagnose_lines(lines))
    assert sorted(runs) == [*EXPECTED[0], *verdict(diagnose_lines(healthy))[0]]
    assert incidents == EXPECTED[1]


@given(path=st.sampled_from(WHOLE_LOGS), wrap=WRAPS, data=st.data())
def test_any_cut_of_a_log_cites_lines_that_it_has(path, wrap, data):
    whole = as_bytes(wrap(path.read_bytes().decode(errors="replace").split("\n")))
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(whole))] * 2)))

    for cut in (whole[:end], whole[start:], whole[start:end]):
        for incident in diagnose_bytes(cut).incidents:
            assert 1 <= incident.cause.line <= incident.cause.end_line <= cut.count(b"\n") + 1


@given(st.binary(max_size=300))
def test_bytes_added_after_a_crash_do_not_hide_it(junk):
    try:
        diagnosis = diagnose_bytes(as_bytes(LOG) + junk)
    except UnreadableError:
        assume(False)

    assert diagnosis.incidents[0].cause.text == CAUSE


def word(number):
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


def test_distinct_errors_are_limited_and_the_crash_is_kept(monkeypatch):
    monkeypatch.setattr(events, "MAX_EVENTS", 20)
    errors = [f"ERROR 03-02 10:01:00 [x.py:1] lost {word(n)}" for n in range(50)]

    diagnosis = diagnose_lines([*START, *errors, *[ANSWERED] * 9, *crash()])

    assert diagnosis.incidents[0].cause.text == CAUSE
    assert "distinct errors in a run" in diagnosis.inputs[0].notes[0]


def test_runs_are_limited_and_the_latest_is_kept(monkeypatch):
    monkeypatch.setattr(finished_runs, "MAX_RUNS", 6)
    early = [line for name in "abcdefghij" for line in (*START, *crash(f"KeyError: '{name}'"))]

    diagnosis = diagnose_lines([*early, *START, *crash()])

    assert (len(diagnosis.runs), diagnosis.incidents[0].cause.text) == (6, CAUSE)
    assert diagnosis.inputs[0].notes == ["over 6 different runs; those in the middle were skipped"]


@pytest.mark.parametrize(
    "middle",
    [
        ['  File "a.py", line 2, in f', "    f()"] * (tracebacks.MAX_FRAMES + 1),
        [
            *('  File "a.py", line 2, in f', CAUSE, ""),
            *("The above exception was the direct cause of the following exception:", ""),
            "Traceback (most recent call last):",
        ]
        * (tracebacks.MAX_CHAIN + 1),
    ],
    ids=["frames", "chain"],
)
def test_a_tracebacks_depth_is_limited_and_its_cause_is_kept(middle):
    lines = ["Traceback (most recent call last):", *middle, '  File "a.py", line 9, in g', CAUSE]

    diagnosis = diagnose_lines(lines)

    assert diagnosis.incidents[0].cause.text == CAUSE
    assert "its middle was skipped" in diagnosis.inputs[0].notes[0]
    assert diagnosis == diagnose_lines(lines, plain=True)
