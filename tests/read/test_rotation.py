import gzip
import json
import tarfile
from pathlib import Path

import pytest

import vtrace
from vtrace.read.forms import order
from vtrace.read.rotation import in_rotations
from wrapping import CAUSE, as_bytes, crashed_log, diagnose_lines, verdict

LINES = crashed_log()


@pytest.mark.parametrize(
    "oldest_first",
    [
        ["a.log.3.gz", "a.log.2.gz", "a.log.1", "a.log"],
        [f"a.log.{number}" for number in range(11, 0, -1)],
        ["a.log-20260301.gz", "a.log-20260302", "a.log"],
        ["0.log.20260301-235900.gz", "0.log.20260302-000100", "0.log"],
        ["a.log.2026-03-01", "a.log.2026-03-02"],
    ],
)
def test_rotated_names_are_one_log(oldest_first):
    names = sorted(oldest_first)

    assert [[names[at] for at in log] for log in in_rotations(names)] == [oldest_first]


@pytest.mark.parametrize(
    "names",
    [
        ["worker.log.0", "worker.log.1"],
        ["nccl.log", "nccl.log.431"],
        ["rank.1", "rank.2"],
        ["a.log", "a.log.gz"],
        ["one/a.log", "two/a.log.1"],
        ["0.log", "1.log"],
    ],
)
def test_other_names_are_not(names):
    assert in_rotations(names) == [[0], [1]]


@pytest.fixture
def rotated(tmp_path):
    """The traceback begins in one file and ends in the next."""
    folder = tmp_path / "logs"
    folder.mkdir()
    (folder / "server.log.2.gz").write_bytes(gzip.compress(as_bytes(LINES[:80])))
    (folder / "server.log.1").write_bytes(as_bytes(LINES[80:160]).rstrip())
    (folder / "server.log").write_bytes(as_bytes(LINES[160:]).decode().encode("utf-16"))
    return folder


def as_tar(folder):
    with tarfile.open(folder.with_suffix(".tgz"), "w:gz") as archive:
        archive.add(folder, "logs")
    return [folder.with_suffix(".tgz")]


@pytest.mark.parametrize("give", [lambda f: [f], lambda f: sorted(f.iterdir()), as_tar])
def test_a_run_that_spans_a_rotation_stays_whole(rotated, give):
    diagnosis = vtrace.diagnose(*give(rotated))

    def place(cited):
        return Path(cited.member or cited.source).name, cited.line, cited.end_line

    assert verdict(diagnosis) == verdict(diagnose_lines(LINES))
    incident = diagnosis.incidents[0]
    assert place(incident.cause) == ("server.log", 3, 3)
    assert place(incident.traceback) == ("server.log.1", 78, 80)
    assert place(diagnosis.runs[0]) == ("server.log.2.gz", 1, 80)
    assert [(Path(i.member or i.source).name, i.status, i.kind) for i in diagnosis.inputs] == [
        (name, "read", "vllm-log") for name in ("server.log.2.gz", "server.log.1", "server.log")
    ]


@pytest.mark.parametrize("broken", ["server.log.2.gz", "server.log.1"])
def test_an_unreadable_rotation_is_named_and_the_rest_is_read(rotated, broken):
    (rotated / broken).write_bytes(bytes(range(1, 32)) * 9)

    diagnosis = vtrace.diagnose(rotated)

    assert [Path(i.source).name for i in diagnosis.inputs if i.status == "unreadable"] == [broken]
    cause = diagnosis.incidents[0].cause
    assert (Path(cause.source).name, cause.line, cause.text) == ("server.log", 3, CAUSE)


@pytest.fixture
def newest_line_first(tmp_path):
    entries = [
        json.dumps({"labels": {}, "line": line, "timestamp": f"2026-03-02T10:00:00.{number:03}Z"})
        for number, line in enumerate(crashed_log(900))
    ]
    (tmp_path / "loki.jsonl").write_bytes(as_bytes(reversed(entries)))
    return tmp_path / "loki.jsonl"


def test_lokis_default_order_is_turned_round(newest_line_first):
    diagnosis = vtrace.diagnose(newest_line_first)

    assert verdict(diagnosis) == verdict(diagnose_lines(crashed_log(900)))
    assert diagnosis.incidents[0].cause.line == 6


def test_only_the_newest_part_of_a_large_reversed_log_is_read(newest_line_first, monkeypatch):
    monkeypatch.setattr(order, "MAX_REVERSED_BYTES", 10_000)

    diagnosis = vtrace.diagnose(newest_line_first)

    assert (diagnosis.incidents[0].cause.text, diagnosis.incidents[0].cause.line) == (CAUSE, 6)
    assert "logcli --forward" in diagnosis.inputs[0].notes[0]
