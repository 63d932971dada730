import json
import random
from itertools import islice

import pytest

from vtrace.read import lines as lines_module
from vtrace.read.lines import Unwrapper, decode
from wrapping import (
    ANSWERED,
    CAUSE,
    ENVELOPES,
    LABELLED,
    RENUMBERING,
    STAMP,
    START,
    crash,
    crashed_log,
    cri,
    diagnose_lines,
    docker,
    interleave,
    json_logging,
    traffic,
    verdict,
)


def texts(line):
    return [each.text for each in decode(line.encode(), 1)]


def test_the_bare_log_is_a_crash_with_exact_counts():
    diagnosis = diagnose_lines(crashed_log())

    assert diagnosis.runs[0].traffic.statuses == {"200": 120, "400": 15}
    assert (diagnosis.incidents[0].cause.text, diagnosis.incidents[0].cause.line) == (CAUSE, 163)


@pytest.mark.parametrize("name", ENVELOPES)
def test_an_envelope_changes_nothing(name):
    assert diagnose_lines(ENVELOPES[name](crashed_log())) == diagnose_lines(crashed_log())


@pytest.mark.parametrize("name", ENVELOPES)
def test_colours_inside_an_envelope_change_nothing(name):
    coloured = [f"\x1b[0;36m{line}".replace(") ", ")\x1b[0;0m ", 1) for line in crashed_log()]

    assert diagnose_lines(ENVELOPES[name](coloured)) == diagnose_lines(crashed_log())


@pytest.mark.parametrize(
    "wrap",
    [
        *RENUMBERING.values(),
        json_logging,
        lambda lines: docker(json_logging(lines)),
        lambda lines: cri(json_logging(lines), 50),
        lambda lines: [json.dumps(json.loads(line)) for line in docker(lines, 41)],
    ],
)
def test_an_envelope_that_moves_lines_keeps_the_verdict(wrap):
    assert verdict(diagnose_lines(wrap(crashed_log()))) == verdict(diagnose_lines(crashed_log()))


@pytest.mark.parametrize("split", [docker, cri])
def test_a_literal_cut_in_two_is_found_far_into_a_log(split):
    before = split([*START, *[ANSWERED] * 200])

    cause = diagnose_lines([*before, *split([CAUSE], 14)]).incidents[0].cause

    assert (cause.text, cause.line) == (CAUSE, len(before) + 1)


def test_pieces_are_joined_within_their_stream():
    lines = [
        f"{STAMP} stderr P ValueError: one ",
        f"{STAMP} stdout F another line",
        f"{STAMP} stderr F message",
    ]

    unwrapper = Unwrapper()

    taken = [line for n, raw in enumerate(lines, 1) for line in unwrapper.take(raw.encode(), n)]

    assert [(line.number, line.text) for line in taken] == [
        (2, "another line"),
        (1, "ValueError: one message"),
    ]


def test_a_last_piece_that_never_came_loses_nothing():
    assert diagnose_lines([f"{STAMP} stderr P {CAUSE}"]).incidents[0].cause.text == CAUSE


@pytest.mark.parametrize("name", LABELLED)
def test_interleaved_replicas_stay_apart(name):
    wrap = LABELLED[name]
    healthy = wrap([*START, *[ANSWERED] * 500], "vllm-2")
    lines = interleave(wrap(crashed_log(), "vllm-1"), healthy)

    diagnosis = diagnose_lines(lines)

    crashed, running = diagnosis.runs
    assert (crashed.outcome, crashed.traffic.statuses) == ("crashed", {"200": 120, "400": 15})
    assert (running.outcome, running.traffic.statuses) == ("running", {"200": 500})
    assert "1" in crashed.replica and "2" in running.replica
    assert (diagnosis.incidents[0].cause.text, diagnosis.incidents[0].runs) == (CAUSE, [0])
    assert diagnosis == diagnose_lines(lines, plain=True)


@pytest.mark.parametrize("name", LABELLED)
def test_long_interleaved_replicas_are_scanned_as_they_are_read_plainly(name):
    wrap, dice = LABELLED[name], random.Random(0)
    logs = [[*START, *traffic(900), *crash()], [*START, *[ANSWERED] * 2500], crashed_log(1500)]
    turns = [iter(wrap(lines, f"vllm-{number}")) for number, lines in enumerate(logs)]
    lines = [line for _ in range(6000) for line in islice(dice.choice(turns), dice.randrange(4))]

    diagnosis = diagnose_lines(lines)

    assert sorted(run.traffic.statuses.get("400", 0) for run in diagnosis.runs) == [0, 90, 150]
    assert diagnosis == diagnose_lines(lines, plain=True)


def test_two_replicas_with_the_same_pids_each_keep_their_traceback():
    wrap = LABELLED["kubectl"]
    logs = (wrap([*START, *crash(f"KeyError: '{key}'")], f"pod-{key}") for key in "ab")

    diagnosis = diagnose_lines(interleave(*logs))

    found = {diagnosis.runs[i.runs[0]].replica: i.cause.text for i in diagnosis.incidents}
    assert found == {"pod-a/server": "KeyError: 'a'", "pod-b/server": "KeyError: 'b'"}


def test_a_restart_under_systemd_is_the_same_replica():
    first = [f"Mar 02 10:00:01 gpu1 vllm[7]: {line}" for line in [*START, *crash()]]
    second = [f"Mar 02 10:03:01 gpu1 vllm[912]: {line}" for line in [*START, *traffic(5)]]

    diagnosis = diagnose_lines([*first, "Mar 02 10:03:00 gpu1 systemd[1]: Started vLLM.", *second])

    assert [run.outcome for run in diagnosis.runs] == ["crashed", "running"]
    assert diagnosis.incidents[0].recovered


def test_replicas_past_the_limit_are_skipped_with_a_note(monkeypatch):
    monkeypatch.setattr(lines_module, "MAX_REPLICAS", 2)
    wrap = LABELLED["compose"]
    logs = (wrap([*START, *[ANSWERED] * 90], f"vllm-{number}") for number in range(3))

    diagnosis = diagnose_lines([line for log in logs for line in log])

    assert [run.traffic.statuses for run in diagnosis.runs] == [{"200": 90}, {"200": 90}]
    assert diagnosis.inputs[0].notes == ["over 2 replicas; the later ones were skipped"]


def test_half_a_surrogate_pair_in_json_can_still_be_printed():
    records = [{"labels": {"pod": pod}, "line": f"{START[3]}\ud800"} for pod in ("a", "\ud800")]

    result = json.loads(diagnose_lines(map(json.dumps, records)).model_dump_json())

    assert [run["replica"] for run in result["runs"]] == ["a", "?"]


def test_kernel_lines_stay_whole():
    text = "Mar 02 17:00:01 gpu1 kernel: NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus"
    record = {
        "__REALTIME_TIMESTAMP": "1772470801123456",
        "_HOSTNAME": "gpu1",
        "_TRANSPORT": "kernel",
        "MESSAGE": text.partition("kernel: ")[2],
    }

    assert texts(text) == texts(json.dumps(record)) == [text]


def test_json_logging_behind_a_process_prefix():
    line = '(EngineCore_DP0 pid=7) {"message": "first\\nsecond"}'

    assert texts(line) == ["(EngineCore_DP0 pid=7) first", "(EngineCore_DP0 pid=7) second"]


def test_an_envelopes_time_serves_where_the_log_has_none():
    assert diagnose_lines([f"{STAMP} {CAUSE}"]).incidents[0].cause.time == "03-02 17:00:01"


@pytest.mark.parametrize(
    "line",
    [
        '{"object":"error","message":"The model does not exist.","type":"NotFoundError","code":404}',
        '{"error":{"message":"Bad request","type":"BadRequestError"}}',
        '{"log": 3, "stream": "stdout"}',
        '{"cut": "in the mid',
        "|   0  NVIDIA H100 80GB HBM3          On  |   00000000:18:00.0 Off |      0 |",
        "  112 |     cub::DeviceScan::InclusiveSum(a, b);",
        "   0: rust_begin_unwind",
        "Name   | Value",
        "[   12.345678] NVRM: Xid (PCI:0000:3b:00): 79",
        "[   12.345678] python3 invoked oom-killer: gfp_mask=0x140cca",
        "2026-03-02T10:00:01,123456+00:00 Out of memory: Killed process 7",
        "2026-03-02 10:00:01.123 | INFO | main:run:12 - text",
        ">>> import vllm",
        "    ~~~~~^^^^^",
        "sum(rate(errors[5m]))",
    ],
)
def test_text_that_only_resembles_an_envelope_is_left_alone(line):
    assert texts(line) == [line]


@pytest.mark.parametrize("line", [f"`{CAUSE}`", f"```{CAUSE}```", f"> > {CAUSE}", f"web | {CAUSE}"])
def test_one_pasted_line(line):
    assert texts(line) == [CAUSE]
