import contextlib
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import click
from scripts.live import corpus
from scripts.live.features import BROKEN_FEATURES, prove_blame
from scripts.live.options import model_option
from scripts.live.scenarios import SCENARIOS, Scenario
from scripts.live.server import HOST, NotProvenError, ask, free_port, occupied, started
from scripts.live.watching import WATCHED, prove_watched

import vtrace

_BROKEN = {scenario.signature: scenario for scenario in SCENARIOS}
_NAMES = [*_BROKEN, *BROKEN_FEATURES, *WATCHED]
_SECONDS_TO_LOG = 1


def prove(scenario: Scenario, model: Path, folder: Path, seconds: float, *, save: bool) -> str:
    """The command that mended the scenario."""
    scenario.lay_out(model, folder)
    port = free_port()
    words = (
        scenario.env and f"env {scenario.env}",
        "vllm serve",
        shlex.quote(model.name),
        scenario.flags,
    )
    broken = f"{' '.join(words).strip()} --host {HOST} --port {port}"
    messages = [{"role": "user", "content": "Name a colour."}]
    request = {"model": model.name, "messages": messages, "max_tokens": 8, "temperature": 0}
    request |= scenario.request
    log = folder / "broken.log"
    with occupied(port) if scenario.takes_the_port else contextlib.nullcontext():
        with started("set -x; " * scenario.traced + broken, folder, log) as server:
            if server.becomes_ready(seconds):
                if ask(port, request)[0]:
                    raise NotProvenError("the broken command answered")
                time.sleep(_SECONDS_TO_LOG)
        diagnosis = vtrace.diagnose(log)
        command, port = _first_fix(scenario, diagnosis)
        with started(command, folder, folder / "fixed.log") as server:
            if not server.becomes_ready(seconds):
                raise NotProvenError(f"it did not start after: {command}")
            is_answered, body = ask(port, request)
    if not is_answered:
        raise NotProvenError(f"it started after: {command}\nbut replied: {body[:300]}")
    if save:
        corpus.save(scenario, log.read_bytes().decode(), diagnosis, _places(model, folder))
    return command


def _first_fix(scenario: Scenario, diagnosis: vtrace.Diagnosis) -> tuple[str, int]:
    incident = next(iter(diagnosis.incidents), None)
    if incident is None or incident.signature != scenario.signature:
        raise NotProvenError(f"diagnosed as {incident and (incident.signature or incident.title)}")
    fix = next(iter(incident.fixes), None)
    if fix is None or fix.launch is None or fix.command is None:
        raise NotProvenError("the first fix is not a command that starts vLLM")
    if fix.launch.flags.get("--host") != HOST:
        raise NotProvenError(f"the fix would not listen on {HOST} alone: {fix.command}")
    return fix.command, int(fix.launch.flags["--port"])


def _places(model: Path, folder: Path) -> dict[str, str]:
    places = {str(folder): "/srv/llm", str(model.parent): "/srv/llm/models"}
    if cache := os.environ.get("VLLM_CACHE_ROOT"):
        places[cache] = "/var/cache/vllm"
    return places | {f"{Path.home()}/": "/home/user/"}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES), metavar="[SCENARIO]...")
@model_option
@click.option("--timeout", default=400.0, show_default=True, help="Seconds for one start.")
@click.option("--save", is_flag=True, help="Write each proven log to corpus/live.")
def main(names: tuple[str, ...], model: Path, timeout: float, save: bool) -> None:
    """Break the `vllm` on the PATH in each way, and run vtrace's first fix as it is printed."""
    if shutil.which("vllm") is None:
        raise click.UsageError("there is no `vllm` on the PATH")
    if not (model / "config.json").is_file():
        raise click.UsageError(f"{model} has no config.json")
    # Leave through `finally`, so that the server's process group goes too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    chosen = [name for name in _NAMES if not names or name in names]
    proven = 0
    for name in chosen:
        folder = Path(tempfile.mkdtemp(prefix="vtrace-live-"))
        try:
            if name in WATCHED:
                result = prove_watched(name, model, folder, timeout)
            elif name in BROKEN_FEATURES:
                result = prove_blame(name, model, folder, timeout)
            else:
                result = prove(_BROKEN[name], model, folder, timeout, save=save)
        except (NotProvenError, TimeoutError) as error:
            click.echo(f"FAILED  {name}: {error}\n        logs are in {folder}")
            continue
        click.echo(f"proven  {name}\n        {result}")
        proven += 1
        shutil.rmtree(folder)
    click.echo(f"{proven} of {len(chosen)} scenarios were proven")
    sys.exit(0 if proven == len(chosen) else 1)


if __name__ == "__main__":
    main()
