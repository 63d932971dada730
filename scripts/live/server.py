"""One vLLM server on the loopback address, in a process group of its own."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
# By default vLLM reports usage, and finds its own address through a socket to a public server.
_OFFLINE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": HOST,
    "GLOO_SOCKET_IFNAME": "lo",
}
_READY = "Application startup complete"
# After a failed compile the server says this, and then hangs instead of exiting.
_GAVE_UP = ("Engine core initialization failed", "EngineCore failed to start")
_SECONDS_TO_EXIT = 20
_SECONDS_TO_ANSWER = 120


class NotProvenError(Exception):
    pass


class Server:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process = process
        self._log = log
        self.pid = process.pid

    def becomes_ready(self, seconds: float) -> bool:
        """False once it has failed. Raises TimeoutError if it does neither in time."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            has_exited = self._process.poll() is not None
            text = self._log.read_text(errors="replace")
            if has_exited or any(words in text for words in _GAVE_UP):
                self.exit_status(_SECONDS_TO_EXIT)
                return False
            if _READY in text:
                return True
            time.sleep(0.5)
        raise TimeoutError(f"neither ready nor failed after {seconds:g} s")

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def exit_status(self, seconds: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode


@contextlib.contextmanager
def started(command: str, folder: Path, log: Path) -> Iterator[Server]:
    """Gives the command to a shell as it is, the way a user pastes it."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["bash", "-c", command],
            cwd=folder,
            env=os.environ | _OFFLINE | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    server = Server(process, log)
    try:
        yield server
    finally:
        server.stop()


def ask(port: int, request: dict[str, Any]) -> tuple[bool, str]:
    """Whether a chat request got an answer, and the body of the response."""
    message = urllib.request.Request(
        f"http://{HOST}:{port}/v1/chat/completions",
        json.dumps(request).encode(),
        {"Content-Type": "application/json"},
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(message, timeout=_SECONDS_TO_ANSWER) as response:
            body = response.read().decode()
    except urllib.error.HTTPError as error:
        return False, error.read().decode()
    except OSError as error:
        return False, str(error)
    answer = json.loads(body)["choices"][0]["message"]
    return bool(answer.get("content") or answer.get("tool_calls")), body


@contextlib.contextmanager
def occupied(port: int) -> Iterator[None]:
    with socket.create_server((HOST, port)):
        yield


def free_port() -> int:
    """One whose neighbour above is free too, since the fix for a taken port moves there."""
    for port in range(18100, 18900, 2):
        with contextlib.suppress(OSError), occupied(port), occupied(port + 1):
            return port
    raise OSError("no two free ports from 18100 to 18900")
