"""Runs short commands beside a supervised server."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile

# Held while such a command runs. The supervisor then reaps no orphans, since it could take the
# command's exit status with them.
RUNNING = threading.Lock()
_MAX_OUTPUT_BYTES = 1 << 20


def run_command(
    argv: Sequence[str], seconds: float, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> tuple[int | None, str]:
    """The exit status, None after a time-out, and the output. Raises OSError if it cannot start."""
    try:
        # Files, not pipes: whatever the command leaves running would hold a pipe open.
        with RUNNING, TemporaryFile() as given, TemporaryFile() as output:
            given.write(stdin)
            given.seek(0)
            process = subprocess.Popen(
                argv,
                stdin=given,
                stdout=output,
                stderr=output,
                env=os.environ | dict(env or {}),
                start_new_session=True,
                # The supervisor blocks signals in every thread, and a child would inherit that.
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, ()),
            )
            status = _wait(process, seconds)
            output.seek(0)
            return status, output.read(_MAX_OUTPUT_BYTES).decode(errors="replace")
    finally:
        # Wake the supervisor, so that it reaps what it had to leave.
        os.kill(os.getpid(), signal.SIGCHLD)


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(1)
        return None
