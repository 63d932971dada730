import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from fake_vllm import load, posted, serving, vllm, wait_until
from logs import access, crash, ready, start, stats
from support import CORPUS, ROOT, invoke, spawn
from vtrace.app.diagnose.case import diagnose_text
from vtrace.app.diagnose.hints import Hints
from vtrace.app.live import alerts
from vtrace.app.live.follow import Follower
from vtrace.app.live.freezes import FreezeWatch
from vtrace.host import webhook
from vtrace.host.server import Server
from vtrace.library.library import builtin_library

KEY = "wq83hd0a7c1m5z"
CRASH = start(api_key=[KEY]) + ready() + crash(f"RuntimeError: <!channel> & $(touch made) {KEY}")


@pytest.fixture
def hook():
    with serving({"/hook": ""}) as server:
        server.url += "/hook"
        yield server


@pytest.fixture
def run(tmp_path):
    """Runs the stand-in server under vtrace, with this many requests that never move."""
    started = []

    def start_server(running, *options, env=()):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        server = (
            sys.executable,
            ROOT / "tests" / "fake_vllm.py",
            "--port",
            port,
            "--seed",
            running,
        )
        options = ("--log", tmp_path / "copy.log", "--stall-after", 2, *options)
        started.append(
            spawn(
                "run", "--no-check", *options, "--", *server, env=dict(env), start_new_session=True
            )
        )
        return started[-1]

    yield start_server
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def deliver(webhooks=(), commands=(), threshold="warning", log=CRASH):
    warnings = []
    sender = alerts.Alerts(webhooks, commands, threshold, {"service": "chat"}, warnings.append)
    sender.send(diagnose_text(log))
    sender.close()
    return warnings


def test_the_payload_is_masked_and_safe_for_slack(hook):
    assert deliver([hook.url]) == []
    (payload,) = posted(hook)
    assert (payload["model"], payload["host"], payload["labels"]) == (
        "acme/chat-8b",
        socket.gethostname(),
        {"service": "chat"},
    )
    assert "&lt;!channel&gt; &amp;" in payload["text"]
    assert KEY not in json.dumps(payload)


def test_a_command_gets_log_text_only_on_its_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert deliver(commands=["sh -c 'cat > $VTRACE_SEVERITY.json'"]) == []
    assert "$(touch made)" in json.loads((tmp_path / "fatal.json").read_text())["text"]
    assert not (tmp_path / "made").exists()


def test_a_command_that_fails_or_hangs_is_reported(monkeypatch):
    monkeypatch.setattr(alerts, "COMMAND_SECONDS", 0.5)
    said = " ".join(deliver(commands=["sh -c 'echo no; exit 3'", "sleep 30"]))
    assert "exited with 3: no" in said and "did not end within" in said


@pytest.mark.parametrize(
    ("statuses", "attempts", "fails"),
    [([503, 429, 200], 3, False), ([500] * 9, 4, True), ([404], 1, True), ([302], 1, True)],
)
def test_only_a_passing_failure_is_retried(monkeypatch, statuses, attempts, fails):
    monkeypatch.setattr(webhook, "PAUSES", (0, 0, 0))
    answers = iter(statuses)
    with serving({"/s3cret": lambda: (next(answers), "")}) as server:
        warnings = deliver([f"{server.url}/s3cret"])
    assert (len(server.requests), bool(warnings), "s3cret" in str(warnings)) == (
        attempts,
        fails,
        False,
    )


def test_an_incident_below_the_threshold_is_not_sent(hook):
    deliver([hook.url], threshold="fatal", log=start() + ready() + access("401 Unauthorized", 9))
    assert posted(hook) == []


@pytest.mark.parametrize(
    "option",
    [("--webhook", "chat-room"), ("--on-incident", "no-such-program"), ("--on-incident", "'")],
)
def test_a_bad_target_is_refused_before_the_server_starts(tmp_path, option):
    result = invoke("run", *option, "--", "touch", tmp_path / "started")
    assert (result.exit_code, (tmp_path / "started").exists()) == (2, False)


def test_follow_alerts_once_and_every_printed_id_stays_valid(hook):
    process = spawn(
        "diagnose",
        "--follow",
        "--format",
        "json",
        "--stall-after",
        1,
        "--webhook",
        hook.url,
        "--label",
        "service=chat",
        stdin=subprocess.PIPE,
    )
    printed = []
    for part in (
        start() + ready() + access("401 Unauthorized") + stats(0, running=1),
        stats(10, generated=9.0) + crash("RuntimeError: bug"),
    ):
        process.stdin.write(part.encode())
        process.stdin.flush()
        printed += [json.loads(process.stdout.readline()) for _ in range(1 if printed else 2)]
    assert process.communicate()[0] == b""

    assert [p["incident"]["id"] for p in posted(hook)] == [i["id"] for i in printed]
    assert posted(hook)[0]["labels"] == {"service": "chat"}
    assert [invoke("show", incident["id"]).exit_code for incident in printed] == [0, 0, 0]


def test_a_freeze_that_ends_and_returns_is_reported_again(monkeypatch):
    routes, clock, seen = vllm(load(2)), [0.0], []
    monkeypatch.setattr("vtrace.app.live.probing.time.time", lambda: clock[0])
    with serving(routes) as server:
        watch = FreezeWatch(lambda _: (Server.at(server.url), None), 60, False, print)
        follower = Follower("log", builtin_library(), Hints(), 60, watch)
        follower.feed((start() + ready() + stats(0, running=2)).encode(), 0)
        for clock[0] in range(0, 400, 20):
            routes["/metrics"] = load(2, tokens=clock[0] // 200)
            if report := follower.poll(clock[0]):
                seen += [(clock[0], i.signature) for i in report.diagnosis.incidents]
    assert seen == [(60, "engine-stalled"), (260, "engine-stalled")]


def test_run_reports_a_crash_while_the_server_is_still_up_and_only_once(hook, tmp_path):
    code = f"import sys; print({CRASH!r}, flush=True); sys.stdin.read()"
    process = spawn(
        "run",
        "--log",
        tmp_path / "log",
        "--webhook",
        hook.url,
        "--",
        sys.executable,
        "-c",
        code,
        stdin=subprocess.PIPE,
    )
    wait_until(lambda: posted(hook))
    _, errors = process.communicate()
    assert (len(posted(hook)), b"vtrace: FATAL" in errors, KEY.encode() in errors) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(("running", "options"), [(2, ()), (0, ("--request",))])
def test_run_saves_the_stacks_of_a_frozen_server_and_ends_it(run, hook, tmp_path, running, options):
    spy = tmp_path / "py-spy"
    spy.write_text(f"#!/bin/sh\ncat '{CORPUS}/metrics/stopped-worker.stacks.txt'\n")
    spy.chmod(0o700)
    process = run(
        running,
        "--webhook",
        hook.url,
        "--kill-frozen",
        *options,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
    )
    output, _ = process.communicate(timeout=50)

    (payload,) = posted(hook)
    assert (process.returncode, payload["incident"]["signature"]) == (1, "engine-stalled")
    assert "running the model" in payload["incident"]["explanation"]
    assert b"Hung while serving" in output
    assert (tmp_path / "copy.stacks.txt").stat().st_mode & 0o077 == 0


def test_run_sees_a_stopped_process_and_leaves_it_alone(run, hook):
    process = run(0, "--webhook", hook.url)
    wait_until(lambda: b"startup complete" in process.stdout.readline())
    (server,) = psutil.Process(process.pid).children()
    server.suspend()
    wait_until(lambda: posted(hook))
    assert posted(hook)[0]["incident"]["fixes"][0]["command"] == f"kill -CONT {server.pid}"
    assert process.poll() is None


def test_run_never_probes_a_port_that_another_program_holds(tmp_path):
    code = f"import time; print({start() + ready()!r}, flush=True); time.sleep(3)"
    with serving(vllm(load(2))) as other:
        options = ("--log", tmp_path / "log", "--stall-after", 1, "--kill-frozen")
        process = spawn(
            "run", *options, "--", sys.executable, "-c", code, "--port", other.server_port
        )
        process.communicate()
    assert (process.returncode, other.requests) == (0, [])
