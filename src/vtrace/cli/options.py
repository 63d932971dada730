"""Options that several commands share."""

from pathlib import Path

import click

from vtrace.cli.completion import completer

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Print text for people, or JSON for programs.",
)
diagnosis_format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "brief"]),
    default="text",
    help="Print text for people, JSON for programs, or brief JSON with only the answer.",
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
paths_argument = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", shell_complete=completer(paths=True)
)


def _labels(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    if not texts:
        return {}
    from vtrace.app.history.filters import parse_labels

    try:
        return parse_labels(texts)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


label_option = click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_labels,
    envvar="VTRACE_LABELS",
    show_envvar=True,
    help="Store the runs under this label. Runs with equal labels are compared. May be repeated.",
)
label_filter_option = click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_labels,
    help="Only what has this label. May be repeated.",
)
no_store_option = click.option("--no-store", is_flag=True, help="Keep nothing in the history.")
as_option = click.option(
    "--as",
    "fix_style",
    type=click.Choice(["kubernetes", "compose", "config"]),
    help="Print a fix as a manifest's args and env, or as vLLM's --config file.",
)
