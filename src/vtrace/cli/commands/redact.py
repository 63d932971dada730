import sys
from pathlib import Path

import click

from vtrace.app.share.output import output_file
from vtrace.app.share.redacting import redact_log
from vtrace.cli.sharing import output_option, redact_option, tell, tell_masked
from vtrace.redact.sharing import sharing_redactor
from vtrace.render.text import printable


@click.command("redact")
@click.argument("log", required=False)
@output_option
@redact_option
def command(log: str | None, output: Path | None, patterns: tuple[str, ...]) -> None:
    """Print a whole log, or standard input, with what is private masked."""
    if log is None and sys.stdin.isatty():
        raise click.UsageError("give a log file, or pipe one in")
    log = log or "-"
    redactor = sharing_redactor(patterns)
    notes: list[str] = []
    blocks = redact_log(log, redactor, notes)
    if output and str(output) != "-":
        with output_file(output, [log]) as file:
            file.writelines(blocks)
    elif sys.stdout.isatty():
        for block in blocks:
            text = block.decode().replace("\r\n", "\n").replace("\r", "\n")
            click.echo(printable(text), nl=False)
    else:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
    for note in notes:
        tell(f"{log}: {note}")
    tell_masked(redactor.counts)
