import sys
from pathlib import Path

import click

from vtrace.app.live.probe_state import default_state_path, load_marks, save_marks
from vtrace.app.live.probing import Prober
from vtrace.host.server import Server

# Time for the samples around a wait of --stall-after.
_MARGIN_SECONDS = 5
_SECONDS = click.FloatRange(min=1, max=86400)


@click.command("probe")
@click.argument("url")
@click.option(
    "--stall-after",
    type=_SECONDS,
    default=60,
    metavar="SECONDS",
    show_default=True,
    help="How long an engine that holds requests may make no progress.",
)
@click.option(
    "--timeout",
    type=_SECONDS,
    metavar="SECONDS",
    help="End within this time; the next probe goes on counting. Default: --stall-after + 5.",
)
@click.option("--request", is_flag=True, help="Send an idle engine a one-token request.")
@click.option("--api-key", envvar="VLLM_API_KEY", show_envvar=True, help="The server's key.")
@click.option("--insecure", is_flag=True, help="Do not check the server's TLS certificate.")
@click.option(
    "--state",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Where to keep the last sample. By default, a file in your state folder.",
)
def command(
    url: str,
    stall_after: float,
    timeout: float | None,
    request: bool,
    api_key: str | None,
    insecure: bool,
    state: Path | None,
) -> None:
    """Exit with 0 if the engine at URL is working or idle, and 1 if it is frozen or dead."""
    server = Server.at(url, api_key, verifies_tls=not insecure)
    state = state or default_state_path(server.url)
    prober = Prober(server, stall_after, sends_request=request)
    prober.marks = load_marks(state)
    health = prober.decide(timeout or stall_after + _MARGIN_SECONDS)
    line = f"{health.state}: {health.reason}"
    is_saved = save_marks(state, {} if health.state == "dead" else prober.marks)
    if health.state == "undecided" and not is_saved:
        line += f"; cannot write {state}, so the next probe counts from zero (set --state)"
    click.echo("".join(character for character in line if character.isprintable()))
    sys.exit(1 if health.is_failing else 0)
