"""What the commands that make something to share have in common."""

from collections.abc import Mapping
from pathlib import Path

import click

from vtrace.redact.redactor import Redactor
from vtrace.redact.sharing import describe_masked, sharing_redactor
from vtrace.render.text import printable

redact_option = click.option(
    "--redact",
    "patterns",
    multiple=True,
    metavar="PATTERN",
    help="Also mask what this regular expression matches. May be repeated.",
)
no_redact_option = click.option("--no-redact", is_flag=True, help="Mask nothing.")
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write to this file.",
)


def redactor_for(patterns: tuple[str, ...], no_redact: bool) -> Redactor | None:
    if patterns and no_redact:
        raise click.UsageError("--redact and --no-redact contradict each other")
    return None if no_redact else sharing_redactor(patterns)


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def tell_masked(counts: Mapping[str, int] | None) -> None:
    """None is for --no-redact."""
    if counts is None:
        tell("Nothing was masked (--no-redact): it may contain keys and prompts.")
    elif masked := describe_masked(counts):
        tell(f"Masked {masked}. Read it over before you share it.")
    else:
        tell("Found nothing to mask. Read it over before you share it.")
