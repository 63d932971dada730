from collections.abc import Iterator
from pathlib import Path

import click
from rich.text import Text

from vtrace.app.history.browsing import dossier
from vtrace.app.history.remembering import recall
from vtrace.cli.completion import completer
from vtrace.cli.options import db_option, diagnosis_format_option, verbose_option
from vtrace.model.brief import Brief
from vtrace.model.history import History
from vtrace.render.diagnosis import diagnosis_lines
from vtrace.render.layout import print_lines, width_of
from vtrace.render.listing import excerpt_lines, launch_lines, occurrence_lines
from vtrace.render.text import make_console
from vtrace.store.ids import is_run_id

_BRIEF_OCCURRENCES, _VERBOSE_OCCURRENCES = 5, 100


@click.command("show")
@click.argument("name", metavar="ID", shell_complete=completer(ids="ir"))
@diagnosis_format_option
@verbose_option
@db_option
def command(name: str, output_format: str, verbose: bool, db: Path | None) -> None:
    """Show a stored incident (i14) or run (r7), even after its log has gone."""
    if output_format == "json":
        click.echo(recall(name, db).model_dump_json(indent=2))
        return
    if output_format == "brief":
        click.echo(Brief.of(recall(name, db)).to_json())
        return
    console = make_console()
    lines = _run_lines if is_run_id(name) else _incident_lines
    print_lines(console, lines(name, db, width_of(console), verbose))


def _incident_lines(name: str, db: Path | None, width: int, verbose: bool) -> Iterator[Text]:
    found = dossier(name, db, occurrences=_VERBOSE_OCCURRENCES if verbose else _BRIEF_OCCURRENCES)
    yield from diagnosis_lines(found.diagnosis, width, verbose=verbose)
    yield Text()
    yield from occurrence_lines(found.incident.history or History(), found.occurrences, width)
    if verbose:
        yield Text()
        yield from excerpt_lines(found.excerpt, found.incident.cause.line)


def _run_lines(name: str, db: Path | None, width: int, verbose: bool) -> Iterator[Text]:
    diagnosis = recall(name, db)
    yield from diagnosis_lines(diagnosis, width, verbose=verbose)
    yield Text()
    yield from launch_lines(diagnosis.runs[0], width)
