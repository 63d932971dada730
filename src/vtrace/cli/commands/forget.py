from pathlib import Path

import click

from vtrace.app.history.browsing import forget
from vtrace.cli.completion import completer
from vtrace.cli.options import db_option


@click.command("forget")
@click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=completer(ids="ir"))
@db_option
def command(ids: tuple[str, ...], db: Path | None) -> None:
    """Delete incidents (i14) or runs (r7) from the store."""
    forget(list(ids), db)
    click.echo(f"Forgot {', '.join(ids)}.")
