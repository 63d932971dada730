"""Options that several commands share."""

from pathlib import Path

import click

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Print text for people, or JSON for programs.",
)
db_option = click.option(
    "--db",
    type=click.Path(path_type=Path),
    envvar="VTRACE_DB",
    show_envvar=True,
    help="The store. By default, a file in your data folder.",
)
verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show every detail.")
signatures_option = click.option(
    "--signatures",
    multiple=True,
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Also load the signatures in this folder.",
)
no_store_option = click.option("--no-store", is_flag=True, help="Keep nothing in the history.")
as_option = click.option(
    "--as",
    "fix_style",
    type=click.Choice(["kubernetes", "compose", "config"]),
    help="Print a fix as a manifest's args and env, or as vLLM's --config file.",
)
