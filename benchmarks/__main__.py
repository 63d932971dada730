"""Prints vtrace's speed against its targets. Exits with 1 if one is missed."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from benchmarks import libraries, logs, untidy
from benchmarks.idle_server import idle_server
from benchmarks.measure import Command, Cost, compare, run

MIB = 1 << 20
# Times the rounds, for a short run or a close target.
_CLOSE = 5
_MODEL_CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "max_position_embeddings": 8192,
}
# What any tool built on these libraries pays before it does anything.
_FLOOR = """
import click, hyperscan, msgspec, platformdirs, pydantic, regex, rich.console, sqlite_utils, tomli
class Model(pydantic.BaseModel):
    name: str
"""


class Row(NamedTuple):
    work: str
    figure: float
    target: float
    unit: str
    detail: str


class Bench:
    def __init__(self, folder: Path, large: int, rounds: int, cpu: bool) -> None:
        self._folder, self._rounds, self._cpu = folder, rounds, cpu
        self._large, self._medium = large * MIB, large * MIB * 100 // 1024
        self._shipped = libraries.install(folder / "shipped", 1)
        self._log = folder / "server.log"

    def busy(self) -> Iterator[Row]:
        size = f"{self._large // MIB:,} MiB"
        work = f"{size}, busy"
        row, large = self._against_grep(work, 1.2, logs.requests(), self._large, more=_CLOSE)
        yield row
        for name, envelope in (("Docker", logs.docker), ("CRI", logs.cri)):
            work = f"  in {name}'s envelope"
            yield self._against_grep(work, 2, logs.requests(), self._large, envelope)[0]
        yield self._against_grep("  with prompts", 4, logs.prompts(), self._large)[0]
        medium = self._against_grep("", 0, logs.requests(), self._medium)[1]
        detail = f"{medium.megabytes:.0f} MB at {self._medium // MIB} MiB"
        yield Row("  peak memory", large.megabytes, 100, " MB", "")
        yield Row("  its growth", large.megabytes / medium.megabytes, 1.1, "×", detail)

    def untidy(self) -> Iterator[Row]:
        size = self._large * 10**8 // (1024 * MIB)
        cases: tuple[tuple[str, int, Callable[[], logs.Lines], dict[str, Any]], ...] = (
            (f"{size / 1e6:.0f} MB, one in five rejected", 10, untidy.rejections, {}),
            ("  each with a traceback", 20, untidy.rejections_with_tracebacks, {}),
            ("  from two replicas", 15, untidy.two_replicas, {"envelope": untidy.compose}),
            ("  a trainer's output", 10, untidy.trainer, {"start": untidy.TRAINER_START}),
            (
                "  the same in CRI's envelope",
                15,
                untidy.trainer,
                {"start": untidy.TRAINER_START, "envelope": logs.cri},
            ),
            ("  DEBUG level", 8, untidy.debug, {}),
        )
        growths = {}
        for work, target, body, options in cases:
            row, cost = self._against_grep(work, target, body(), size, more=_CLOSE, **options)
            yield row
            logs.write_log(self._log, body(), size=3 * size, **options)
            growths[work.strip()] = self._peak_memory() / cost.megabytes
        starts = size // 20_000
        untidy.write_crash_loop(self._log, starts)
        work = f"  a crash loop of {starts:,} starts"
        row, cost = self._compare(work, 60, "× grep", self._vtrace(), self._grep())
        if f"{starts:,} times" not in " ".join(cost.output.split()):
            raise SystemExit(f"the starts were not all counted:\n{cost.output}")
        yield row
        untidy.write_crash_loop(self._log, 3 * starts)
        growths[work.strip()] = self._peak_memory() / cost.megabytes
        worst = max(growths, key=growths.__getitem__)
        yield Row("  memory for 3 times as much", growths[worst], 1.1, "×", f"the most: {worst}")

    def tracebacks(self) -> Iterator[Row]:
        work = f"{self._medium // MIB} MiB of distinct tracebacks"
        row, whole = self._against_grep(work, 100, logs.distinct_tracebacks(), self._medium)
        yield row
        half = self._against_grep("", 0, logs.distinct_tracebacks(), self._medium // 2)[1]
        detail = f"{half.seconds:.2f} s for half"
        yield Row("  over half as much", whole.seconds / half.seconds, 2.2, "×", detail)
        yield self._against_grep("  repeated", 100, logs.repeated_tracebacks(), self._medium)[0]

    def small(self) -> Iterator[Row]:
        logs.write_log(self._log, logs.requests(), lines=1954)
        floor = [sys.executable, "-c", _FLOOR]
        yield self._compare("2,000 lines", 1.5, "× imports", self._vtrace(), floor, more=_CLOSE)[0]

    def probe(self) -> Iterator[Row]:
        logs.write_log(self._log, logs.requests(), lines=1954)
        with idle_server() as url:
            probe = [*self._vtrace()[:-2], "probe", url, "--state", self._folder / "probe.json"]
            ratio, cost, small = compare(
                self._rounds * _CLOSE, probe, self._vtrace(), cpu=self._cpu
            )
        if not cost.output.startswith("idle"):
            raise SystemExit(f"the probe did not find an idle server: {cost.output}")
        detail = f"{cost.seconds:.2f} s against {small.seconds:.2f} s"
        yield Row("A probe, over 2,000 lines", ratio, 0.5, "×", detail)

    def signatures(self) -> Iterator[Row]:
        tenfold = self._vtrace(libraries.install(self._folder / "tenfold", 10))
        logs.write_log(self._log, logs.requests(), lines=1954)
        work = "10× the signatures, 2,000 lines"
        yield self._compare(work, 1.3, "×", tenfold, self._vtrace(), more=_CLOSE)[0]
        logs.write_log(self._log, logs.requests(), size=self._large)
        work = f"  {self._large // MIB:,} MiB"
        yield self._compare(work, 1.75, "×", tenfold, self._vtrace(), more=_CLOSE)[0]

    def check(self) -> Iterator[Row]:
        logs.write_log(self._log, logs.requests(), lines=1954)
        (model := self._folder / "model").mkdir()
        (model / "config.json").write_text(json.dumps(_MODEL_CONFIG))
        launch = ["vllm", "serve", model, "-tp", "3", "--max-model-len", "64k", "--dtype", "bf16"]
        options = ["--vllm-version", "0.35.0", "--gpu", "H100", "--offline"]
        # The check exits with 1, because it finds the three mistakes.
        check = [
            "sh",
            "-c",
            '"$@" || true',
            "-",
            *self._vtrace()[:-2],
            "check",
            *options,
            "--",
            *launch,
        ]
        ratio, cost, small = compare(self._rounds * _CLOSE, check, self._vtrace(), cpu=self._cpu)
        if "3 problems" not in cost.output:
            raise SystemExit(f"the check did not find the mistakes: {cost.output}")
        detail = f"{cost.seconds:.2f} s against {small.seconds:.2f} s"
        yield Row("A check, over 2,000 lines", ratio, 2, "×", detail)

    def _vtrace(self, package: Path | None = None) -> Command:
        place = f"PYTHONPATH={package or self._shipped}"
        return ["env", place, sys.executable, "-m", "vtrace", "diagnose", self._log]

    def _against_grep(
        self,
        work: str,
        target: float,
        body: logs.Lines,
        size: int,
        envelope: logs.Envelope = logs.bare,
        start: Sequence[str] = logs.START,
        more: int = 1,
    ) -> tuple[Row, Cost]:
        logs.write_log(self._log, body, size=size, envelope=envelope, start=start)
        return self._compare(work, target, "× grep", self._vtrace(), self._grep(), more)

    def _grep(self) -> Command:
        return ["env", "LC_ALL=C", "grep", "-ciE", "error|traceback", self._log]

    def _peak_memory(self) -> float:
        return run(self._vtrace(), cpu=self._cpu).megabytes

    def _compare(
        self, work: str, target: float, unit: str, ours: Command, other: Command, more: int = 1
    ) -> tuple[Row, Cost]:
        ratio, cost, baseline = compare(self._rounds * more, ours, other, cpu=self._cpu)
        if logs.CRASH not in cost.output:
            raise SystemExit(f"the crash was not found in: {work}\n{cost.output}")
        detail = (
            f"{cost.seconds:.2f} s against {baseline.seconds:.2f} s, in {cost.megabytes:.0f} MB"
        )
        return Row(work, ratio, target, unit, detail), cost


GROUPS = ("busy", "untidy", "tracebacks", "small", "probe", "check", "signatures")


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
@click.option("--size", default=1024, type=click.IntRange(32), help="MiB in the large log.")
@click.option("--rounds", default=3, type=click.IntRange(1), help="The median round counts.")
@click.option("--cpu/--wall", default=True, help="Compare processor time (default) or wall time.")
def main(groups: tuple[str, ...], size: int, rounds: int, cpu: bool) -> None:
    missed = False
    with tempfile.TemporaryDirectory(prefix="vtrace-bench-") as folder:
        os.environ.update(VTRACE_DB=f"{folder}/vtrace.db", XDG_CONFIG_HOME=folder)
        bench = Bench(Path(folder), size, rounds, cpu)
        click.echo(f"{'Work':<34}{'Measured':<17}{'At most':<25}Fastest runs")
        for group in groups or GROUPS:
            for row in getattr(bench, group)():
                holds = row.figure <= row.target
                missed |= not holds
                figure, target = f"{row.figure:.3g}{row.unit}", f"{row.target:g}{row.unit}"
                verdict = "ok" if holds else "MISSED"
                click.echo(f"{row.work:<34}{figure:<17}{target:<17}{verdict:<8}{row.detail}")
    sys.exit(missed)


main()
