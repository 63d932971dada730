import json

import pytest

from logs import crash, ready, start
from support import invoke, spawn

BUG = "RuntimeError: gate rows do not add up"


@pytest.fixture
def fleet(tmp_path):
    (tmp_path / "a.log").write_text(start() + ready() + crash(BUG, "12:30:00"))
    (tmp_path / "b.log.1").write_text(start() + ready())
    (tmp_path / "b.log").write_text(crash(BUG, "11:05:00"))
    (tmp_path / "c.log").write_text(start() + ready())
    (tmp_path / "d.log").write_bytes(bytes(range(256)) * 9)
    return tmp_path


def test_the_table_groups_hosts_by_incident(fleet):
    out = spawn("diagnose", "--each", ".", cwd=fleet).communicate()[0].decode()

    assert out.count("gate rows") == 1
    assert "a.log" in out
    assert "b.log" in out
    assert out.index("03-02 11:05:00") < out.index("03-02 12:30:00")
    assert "4 logs: 2 failed, 1 healthy, 1 unreadable · 1 distinct incident" in out
    assert "d.log: binary" in out


def test_many_incidents_fit_a_screen_and_have_ids(tmp_path):
    for number in range(20):
        fault = f"RuntimeError: fault {'abcdefghijklmnopqrst'[number]} in the gate"
        (tmp_path / f"{number}.log").write_text(
            start(f"10:00:{number:02}") + ready() + crash(fault)
        )
        (tmp_path / f"{number}.txt").write_text("notes\n")
    env = {"LINES": "24", "COLUMNS": "80"}
    lines = spawn("diagnose", "--each", tmp_path, env=env).communicate()[0].decode().splitlines()

    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert lines[0].startswith("i1 ")
    assert "40 logs: 20 failed, 20 with no evidence · 20 distinct incidents" in lines
    assert invoke("diagnose", "--each", tmp_path, "--verbose").stdout.count("in the gate") == 20


def test_json_is_a_diagnosis_a_line_and_a_bad_file_stops_nothing(fleet):
    result = invoke("diagnose", "--each", fleet, "--format", "json", "--fail-on", "fatal")
    diagnoses = [json.loads(line) for line in result.stdout.splitlines()]

    assert [len(diagnosis["incidents"]) for diagnosis in diagnoses] == [1, 1, 0, 0]
    assert diagnoses[3]["inputs"][0]["status"] == "unreadable"
    assert result.exit_code == 1


def test_nothing_readable_is_an_error(tmp_path):
    assert invoke("diagnose", "--each", tmp_path / "missing.log").exit_code == 2
