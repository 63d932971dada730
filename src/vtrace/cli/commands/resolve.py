from pathlib import Path

import click

from vtrace.app.history.browsing import resolve
from vtrace.cli.options import db_option


@click.command("resolve")
@click.argument("incident_id", metavar="ID")
@click.option("--note", help="What ended it. A diagnosis shows this if it comes back.")
@db_option
def command(incident_id: str, note: str | None, db: Path | None) -> None:
    """Mark an incident as resolved. It reopens if it happens again."""
    resolve(incident_id, note, db)
    click.echo(f"Resolved {incident_id}.")
