from pathlib import Path

import click

from vtrace.app.history.browsing import resolve
from vtrace.cli.completion import completer
from vtrace.cli.options import db_option


@click.command("resolve")
@click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=completer(ids="i"))
@click.option("--note", help="What ended it. A diagnosis shows this if it comes back.")
@db_option
def command(ids: tuple[str, ...], note: str | None, db: Path | None) -> None:
    """Mark incidents as resolved. Each reopens if it happens again."""
    resolve(ids, note, db)
    click.echo(f"Resolved {', '.join(ids)}.")
