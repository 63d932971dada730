import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vtrace.app.library import load_library
from vtrace.app.live.running import Session, default_log_path, diagnose_session, run_server
from vtrace.cli import options
from vtrace.cli.output import Output, warn
from vtrace.library.library import Library, builtin_library
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.errors import SignatureError
from vtrace.read.streams import reason_of
from vtrace.redact import mask_for_storage
from vtrace.render.termination import termination_message

if TYPE_CHECKING:
    from vtrace.render.deployment import Form

# The exit codes that a shell uses.
_EXIT_CANNOT_RUN, _EXIT_NOT_FOUND = 126, 127


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--log",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Where to keep the copy of the output. By default, a new file in your state folder.",
)
@click.option(
    "--termination-log",
    type=click.Path(path_type=Path),
    help="On failure, write a short diagnosis here: /dev/termination-log in Kubernetes.",
)
@options.as_option
@options.format_option
@options.verbose_option
@options.signatures_option
@options.db_option
@options.no_store_option
def command(
    argv: tuple[str, ...],
    log: Path | None,
    termination_log: Path | None,
    fix_style: "Form | None",
    output_format: str,
    verbose: bool,
    signatures: tuple[Path, ...],
    db: Path | None,
    no_store: bool,
) -> None:
    """Run a server, and diagnose it when it fails."""
    try:
        session = run_server(list(argv), log or default_log_path())
    except OSError as error:
        warn(f"cannot run {argv[0]}: {reason_of(error)}")
        sys.exit(_EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_CANNOT_RUN)
    status = session.exit.shell_status
    output = Output(output_format == "json", verbose, db, not no_store, fix_style)
    try:
        diagnosis = diagnose_session(session, _usable_library(signatures))
        if diagnosis.fails_on("fatal"):
            # vLLM exits with 0 after its engine has crashed, and so would not be restarted.
            status = status or 1
            if termination_log:
                _write_termination_message(termination_log, diagnosis)
        _report(session, output.store(diagnosis), output)
    except Exception as error:
        warn(f"could not diagnose {session.transcript.path}: {error!r}")
    sys.exit(status)


def _usable_library(signatures: tuple[Path, ...]) -> Library:
    try:
        return load_library(signatures)
    except SignatureError as error:
        warn(f"warning: using only the built-in signatures: {error}")
        return builtin_library()


def _write_termination_message(path: Path, diagnosis: Diagnosis) -> None:
    try:
        path.write_text(termination_message(mask_for_storage(diagnosis)), encoding="utf-8")
    except OSError as error:
        warn(f"warning: cannot write {path}: {reason_of(error)}")


def _report(session: Session, diagnosis: Diagnosis, output: Output) -> None:
    stopped_early = any(not i.hazard and i.phase != "serving" for i in diagnosis.incidents)
    if diagnosis.fails_on("fatal") or stopped_early or output.is_json or output.verbose:
        click.echo()
        output.show(diagnosis)
    if session.transcript.failure:
        warn(f"warning: cannot write {session.transcript.path}: {session.transcript.failure}")
    else:
        warn(f"the log is in {session.transcript.path}")
