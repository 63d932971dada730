"""Scenarios for a server that is up: healthy, frozen and overloaded."""

import contextlib
import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil
from scripts.live.server import HOST, NotProvenError, Server, ask, free_port, started

import vtrace

_VTRACE = (sys.executable, "-m", "vtrace")
_SMALL = "--enforce-eager --kv-cache-memory-bytes 512M --max-model-len 2048"
_RUN_STALL_SECONDS = 30
_PROBE_STALL_SECONDS = 10
_CLIENTS = 8


@dataclass(frozen=True)
class Setup:
    model: Path
    folder: Path
    seconds_to_start: float
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def command(self, flags: str = "") -> str:
        model = shlex.quote(str(self.model))
        return f"vllm serve {model} {_SMALL} {flags} --host {HOST} --port {self.port}"

    @contextlib.contextmanager
    def serving(self, command: str) -> Iterator[Server]:
        with started(command, self.folder, self.log) as server:
            _expect(server.becomes_ready(self.seconds_to_start), f"it did not start: {command}")
            yield server

    def under_run(self, webhook: str, *options: str) -> contextlib.AbstractContextManager[Server]:
        options += ("--no-store", "--log", "copy.log", "--stall-after", str(_RUN_STALL_SECONDS))
        run = shlex.join([*_VTRACE, "run", "--webhook", webhook, *options])
        return self.serving(f"exec {run} -- {self.command()}")

    def probe(self, status: int, state: str, *options: str) -> str:
        options += ("--stall-after", str(_PROBE_STALL_SECONDS), "--state", f"{self.folder}/probe")
        done = subprocess.run(
            [*_VTRACE, "probe", self.url, *options], capture_output=True, text=True
        )
        line = (done.stdout + done.stderr).strip()
        _expect(done.returncode == status and line.startswith(state), f"the probe said: {line}")
        return line

    @contextlib.contextmanager
    def load(self, clients: int) -> Iterator[None]:
        messages = [{"role": "user", "content": "Tell a story."}]
        request = {"messages": messages, "max_tokens": 24, "ignore_eos": True}
        is_over = threading.Event()

        def client() -> None:
            while not is_over.is_set() and ask(self.port, request)[0]:
                pass

        for _ in range(clients):
            threading.Thread(target=client, daemon=True).start()
        try:
            time.sleep(30)
            yield
        finally:
            is_over.set()


def healthy_then_frozen(setup: Setup) -> list[str]:
    with _webhook() as (url, alerts), setup.under_run(url) as server, setup.load(3):
        said = [setup.probe(0, "working")]
        incidents = vtrace.diagnose(setup.folder / "copy.log", setup.url).incidents
        _expect(not incidents, f"a healthy server gave {[i.title for i in incidents]}")
        _expect(not alerts, f"a healthy server sent {alerts}")
        _engine_of(server).suspend()
        said += [setup.probe(1, "frozen"), _first_alert(alerts)]
        time.sleep(_RUN_STALL_SECONDS + 10)
        _expect(len(alerts) == 1, f"the webhook got {len(alerts)} alerts")
    return said


def frozen_while_idle(setup: Setup) -> list[str]:
    with _webhook() as (url, alerts), setup.under_run(url, "--request", "--kill-frozen") as server:
        said = [setup.probe(0, "working", "--request")]
        time.sleep(2)
        engine = _engine_of(server)
        engine.suspend()
        said += [setup.probe(1, "frozen", "--request"), _first_alert(alerts)]
        status = server.exit_status(90)
        _expect(status == 1, f"after --kill-frozen the exit status was {status}")
        _expect(
            not engine.is_running() or engine.status() == "zombie", "the engine was left behind"
        )
        _expect(len(alerts) == 1, f"the webhook got {len(alerts)} alerts")
    return said


def overloaded(setup: Setup) -> list[str]:
    with setup.serving(setup.command("--max-num-seqs 1")), setup.load(_CLIENTS):
        said = [setup.probe(0, "working", "--request")]
        alone, before = vtrace.diagnose(setup.url), vtrace.diagnose(setup.log, setup.url)
    for diagnosis in (alone, before):
        found = [incident.signature for incident in diagnosis.incidents]
        _expect(found == ["sequence-limit-reached"], f"diagnosed as {found}")
    fix = before.incidents[0].fixes[0]
    if not (fix.command and fix.launch and fix.launch.flags.get("--host") == HOST):
        raise NotProvenError(f"the fix is not a command that listens on {HOST}: {fix.command}")
    with setup.serving(fix.command), setup.load(_CLIENTS):
        after = vtrace.diagnose(setup.url)
    waits = [_queue_seconds(diagnosis) for diagnosis in (before, after)]
    result = f"mean time in the queue: {waits[0]:.2f} s before the fix, {waits[1]:.2f} s after"
    _expect(waits[1] < waits[0] / 2 and not after.incidents, result)
    return [*said, fix.command, result]


WATCHED: dict[str, Callable[[Setup], list[str]]] = {
    "healthy-then-frozen": healthy_then_frozen,
    "frozen-while-idle": frozen_while_idle,
    "overloaded": overloaded,
}


def prove_watched(name: str, model: Path, folder: Path, seconds: float) -> str:
    return "\n        ".join(WATCHED[name](Setup(model, folder, seconds, free_port())))


def _expect(condition: object, failure: str) -> None:
    if not condition:
        raise NotProvenError(failure)


def _queue_seconds(diagnosis: vtrace.Diagnosis) -> float:
    metrics = diagnosis.runs[-1].traffic.metrics
    if metrics is None or "queue" not in metrics.latency:
        raise NotProvenError("no request ended under the load")
    return metrics.latency["queue"].mean


def _engine_of(server: Server) -> psutil.Process:
    for process in psutil.Process(server.pid).children(recursive=True):
        if process.name().startswith("VLLM::EngineCor"):
            return process
    raise NotProvenError("the server has no process named VLLM::EngineCore")


def _first_alert(alerts: list[dict[str, Any]]) -> str:
    deadline = time.monotonic() + 3 * _RUN_STALL_SECONDS
    while not alerts and time.monotonic() < deadline:
        time.sleep(0.5)
    _expect(alerts, "the webhook got nothing")
    incident = alerts[0]["incident"]
    _expect(incident["signature"] == "engine-stalled", f"the webhook got {alerts[0]['text']}")
    return f"webhook: {incident['explanation']}"


@contextlib.contextmanager
def _webhook() -> Iterator[tuple[str, list[dict[str, Any]]]]:
    alerts: list[dict[str, Any]] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/", alerts
        finally:
            server.shutdown()
