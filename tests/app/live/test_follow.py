import json
import subprocess

import pytest

from logs import access, crash, ready, start, start_failure, stats
from support import spawn
from vtrace.app.diagnose.hints import Hints
from vtrace.app.live.follow import Follower
from vtrace.app.live.tailing import Tail
from vtrace.library.library import builtin_library

BUG = "RuntimeError: gate rows do not add up"


@pytest.fixture
def follower():
    return Follower("server.log", builtin_library(), Hints(), stall_seconds=100)


def reported(follower, *times):
    return [
        incident
        for now in times
        if (new := follower.poll(now))
        for incident in new.diagnosis.incidents
    ]


def test_an_incident_is_reported_once_when_it_is_complete(follower):
    failure = start_failure(BUG).encode()
    follower.feed(start().encode() + failure[:300], 0)
    assert reported(follower, 0, 1) == []

    follower.feed(failure[300:], 1)
    (incident,) = reported(follower, 1, 4, 8, 500)
    assert (incident.cause.text, len(incident.consequences) > 0) == (BUG, True)

    follower.feed(start().encode() + failure, 501)
    assert reported(follower, 501, 505, 510) == []
    assert follower.finish() is None


def test_a_fault_that_returns_after_a_good_run_is_news_again(follower):
    for now, log in enumerate(
        [start() + start_failure(BUG), start() + ready(), start() + start_failure(BUG)]
    ):
        follower.feed(log.encode(), now * 10)
        assert len(reported(follower, now * 10 + 3, now * 10 + 6)) == (now != 1)


def test_a_start_that_makes_progress_is_not_reported(follower):
    follower.feed(start().encode(), 0)
    assert reported(follower, 5, 90) == []

    follower.feed(ready().encode(), 95)
    assert reported(follower, 100, 1000) == []


@pytest.mark.parametrize(("running", "signatures"), [(2, ["no-tokens-produced"]), (0, [])])
def test_silence_is_noticed_only_while_requests_are_held(follower, running, signatures):
    follower.feed((start() + ready() + stats(0, 9.0, 40.0, running)).encode(), 0)

    assert reported(follower, 3, 90) == []
    assert [incident.signature for incident in reported(follower, 110, 120)] == signatures


def test_each_step_of_a_start_gets_its_own_time():
    follower = Follower("server.log", builtin_library(), Hints(), 100, step_seconds=500)
    follower.feed(start().encode(), 0)
    assert reported(follower, 5, 400) == []

    follower.feed(ready().splitlines(keepends=True)[0].encode(), 450)
    assert reported(follower, 455, 900) == []
    assert [incident.signature for incident in reported(follower, 960)] == ["log-ends-before-ready"]


def test_after_a_rotation_the_run_goes_on_and_lines_count_from_the_new_file(follower):
    follower.feed((start() + ready() + access(count=500)).encode(), 0)
    follower.begin_file()
    follower.feed(crash(BUG).encode(), 1)

    news = follower.poll(5).diagnosis

    assert news.runs[0].model == "acme/chat-8b"
    assert crash(BUG).split("\n")[news.incidents[0].cause.line - 1].endswith(BUG)


def drain(tail):
    return b"".join(tail.read(0) for _ in range(4))


def test_a_tail_survives_rotation_and_truncation(tmp_path):
    path, starts = tmp_path / "server.log", []
    path.write_bytes(b"one\n")
    with Tail(str(path), lambda: starts.append(1)) as tail, path.open("ab", buffering=0) as writer:
        assert drain(tail) == b"one\n"
        path.rename(tmp_path / "server.log.1")
        writer.write(b"two\n")
        path.write_bytes(b"three\n")
        assert drain(tail) == b"two\nthree\n"
        path.write_bytes(b"longer than before\n")
        assert drain(tail) == b"longer than before\n"

    assert len(starts) == 2


def test_a_pipe_gives_a_json_line_before_it_closes():
    process = spawn("diagnose", "--follow", "--format", "json", stdin=subprocess.PIPE)
    process.stdin.write((start() + ready() + crash(BUG)).encode())
    process.stdin.flush()

    incident = json.loads(process.stdout.readline())
    out, _ = process.communicate()

    assert (incident["cause"]["text"], incident["id"]) == (BUG, "i1")
    assert (out, process.returncode) == (b"", 0)
