"""The two modes of `diagnose` that print as they go: --each and --follow."""

import sys
from pathlib import Path

import click
from rich.progress import track

from vtrace.app.diagnose.fleet import cases_under, diagnose_each
from vtrace.app.diagnose.hints import Hints
from vtrace.app.library import load_library
from vtrace.app.live.follow import Follower, follow
from vtrace.app.live.freezes import FreezeWatch
from vtrace.cli.alerting import LiveOptions
from vtrace.cli.output import Output, warn
from vtrace.incidents.fleet import Fleet
from vtrace.model.errors import InputError
from vtrace.model.incident import Severity
from vtrace.render.fleet import print_fleet
from vtrace.render.text import make_console


def print_each(
    paths: tuple[str, ...],
    signatures: tuple[Path, ...],
    hints: Hints,
    output: Output,
    fail_on: Severity | None,
) -> bool:
    """Return True if any log has an incident at or above `fail_on`."""
    cases = cases_under(paths)
    fleet, fails, any_read = Fleet(), False, False
    diagnoses = track(
        diagnose_each(cases, signatures, hints),
        "Diagnosing",
        total=len(cases),
        console=make_console(stderr=True),
        transient=True,
        # Its redirection of stdout would take the JSON to stderr.
        disable=output.is_json or not sys.stderr.isatty(),
    )
    for diagnosis in diagnoses:
        is_read = any(source.status != "unreadable" for source in diagnosis.inputs)
        stored = output.store(diagnosis) if is_read else diagnosis
        any_read |= is_read
        fails |= fail_on is not None and stored.fails_on(fail_on)
        fleet.add(stored)
        if output.is_json:
            click.echo(stored.model_dump_json())
    if not output.is_json:
        print_fleet(make_console(), fleet, verbose=output.verbose)
    if not any_read:
        raise InputError("none of the inputs could be read")
    return fails


def print_following(
    path: str,
    signatures: tuple[Path, ...],
    hints: Hints,
    output: Output,
    fail_on: Severity | None,
    live: LiveOptions,
) -> bool:
    """Returns when a pipe closes, or at the first incident that meets `fail_on`."""
    server, alerts, freezes = live.server(), live.alerts(output), None
    if server:
        freezes = FreezeWatch(lambda _: (server, None), live.stall_after, live.request, warn)
    elif live.request:
        raise click.UsageError("with --follow, --request needs --url")
    follower = Follower(path, load_library(signatures), hints, live.stall_after, freezes)
    try:
        for report in follow(path, follower):
            stored = output.store(report.diagnosis, live=True)
            alerts.send(stored, report.revised)
            for incident in stored.incidents:
                if output.is_json:
                    click.echo(incident.model_dump_json())
                else:
                    output.show(stored.model_copy(update={"incidents": [incident]}))
                    click.echo()
            if fail_on and stored.fails_on(fail_on):
                return True
    finally:
        alerts.close()
    return False
