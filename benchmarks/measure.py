"""Times whole processes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

Command = Sequence[str | os.PathLike[str]]

# A child's peak memory counts that of the process that forked it, so a small one does.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss,
      file=sys.stderr)
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run(command: Command, *, cpu: bool) -> Cost:
    launcher = [sys.executable, "-S", "-E", "-c", _LAUNCHER]
    done = subprocess.run([*launcher, *command], capture_output=True, text=True, check=True)
    *complaints, figures = done.stderr.splitlines()
    if complaints:
        raise SystemExit("\n".join(complaints))
    wall, processor, peak = map(float, figures.split())
    return Cost(processor if cpu else wall, peak * _RSS_UNIT / 1e6, done.stdout)


def best_of(rounds: int, *commands: Command, cpu: bool) -> list[Cost]:
    """Each command's fastest run. They take turns, so that noise hits all alike."""
    turns = [[run(command, cpu=cpu) for command in commands] for _ in range(rounds)]
    return [min(costs) for costs in zip(*turns, strict=True)]
