from pathlib import Path

import click

from vtrace.app.history.browsing import prune
from vtrace.cli.options import db_option
from vtrace.cli.times import when
from vtrace.render.text import plural


@click.command("prune")
@click.option(
    "--older-than",
    "before",
    type=when,
    required=True,
    help="An age (12h, 90d, 8w) or a date (2026-03-05).",
)
@click.option("--dry-run", is_flag=True, help="Say what would be deleted, and delete nothing.")
@db_option
def command(before: str, dry_run: bool, db: Path | None) -> None:
    """Delete old occurrences and runs, and the incidents left with none."""
    pruned = prune(before, db, dry_run=dry_run)
    click.echo(
        f"{'Would delete' if dry_run else 'Deleted'} {plural(pruned.incidents, 'incident')}, "
        f"{plural(pruned.occurrences, 'occurrence')} and {plural(pruned.runs, 'run')} "
        f"from before {before}."
    )
