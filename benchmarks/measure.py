"""Times whole processes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from statistics import median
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


def compare(rounds: int, ours: Command, other: Command, *, cpu: bool) -> tuple[float, Cost, Cost]:
    """The median of the rounds' ratios, and each command's fastest run.

    A shared host's speed can change by half within seconds. The two runs of one round mostly
    meet the same speed, and the two fastest runs may not.
    """
    turns = [(run(ours, cpu=cpu), run(other, cpu=cpu)) for _ in range(rounds)]
    ratio = median(first.seconds / second.seconds for first, second in turns)
    return ratio, min(first for first, _ in turns), min(second for _, second in turns)
