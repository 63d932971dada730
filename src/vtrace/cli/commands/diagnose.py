import sys

import click

from vtrace.app.diagnose import diagnose
from vtrace.cli.options import format_option, verbose_option
from vtrace.model.incident import SEVERITIES, Severity
from vtrace.render.diagnosis import print_diagnosis
from vtrace.render.text import make_console


@click.command("diagnose")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@format_option
@verbose_option
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="Exit with 1 if an incident of at least this severity still stands.",
)
def command(
    paths: tuple[str, ...], output_format: str, verbose: bool, fail_on: Severity | None
) -> None:
    """Find the root cause in logs and dumps, or in standard input."""
    if not paths and sys.stdin.isatty():
        raise click.UsageError("give a log file, or pipe one in")
    diagnosis = diagnose(*paths or ("-",))
    if output_format == "json":
        click.echo(diagnosis.model_dump_json(indent=2))
    else:
        print_diagnosis(make_console(), diagnosis, verbose=verbose)
    if fail_on and diagnosis.fails_on(fail_on):
        sys.exit(1)
