import sys
from pathlib import Path

import click

from vtrace.cli.main import EXIT_FAULT
from vtrace.cli.options import db_option, label_option, paths_argument
from vtrace.model.errors import InputError


@click.command("tui")
@paths_argument
@label_option
@db_option
def command(paths: tuple[str, ...], labels: dict[str, str], db: Path | None) -> None:
    """Browse the history. Any paths are first diagnosed, as one case, and stored."""
    from vtrace.app.diagnose.case import diagnose
    from vtrace.app.history.remembering import remember
    from vtrace.store.database import open_store
    from vtrace.tui.app import HistoryApp

    if "-" in paths:
        raise InputError("the TUI needs standard input for keys; pipe to `vtrace diagnose` first")
    # A store that cannot be read is reported in one line, before the screen is taken over.
    with open_store(db):
        pass
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("the TUI needs a terminal; `vtrace list` prints the history")
    app = HistoryApp(db, remember(diagnose(*paths), db, labels) if paths else None)
    # Keys stay quick while a thread indexes a large log.
    sys.setswitchinterval(0.0005)
    app.run()
    sys.exit(EXIT_FAULT if app.return_code else 0)
