"""Fills a store for tests. The store is the one that conftest.py names in VTRACE_DB."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import logs
import vtrace
from support import CORPUS, invoke
from vtrace.app.history.remembering import remember

FAULT = "ValueError: the frobnicator has 12 teeth too few"
OTHER_FAULT = "KeyError: 'gearbox.ratio'"
# vLLM's timestamps take their year from the file.
WRITTEN = datetime(2025, 3, 20).timestamp()


def failed(hour, fault=FAULT, **arguments):
    return logs.start(f"{hour:02}:00:00", **arguments) + logs.start_failure(
        fault, time=f"{hour:02}:00:30"
    )


def healthy(hour, **arguments):
    return (
        logs.start(f"{hour:02}:00:00", **arguments) + logs.ready(f"{hour:02}:01:00") + logs.access()
    )


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (WRITTEN, WRITTEN))
    return path


def store(path, content):
    return remember(vtrace.diagnose(write(path, content)), None)


def store_story(folder, *, backwards=False):
    for log in sorted((CORPUS / "story").glob("*.log"), reverse=backwards):
        store(folder / log.name, log.read_bytes())


def listed(*arguments):
    result = invoke("list", "--format", "json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def said(*arguments):
    """A command's output, however it was wrapped."""
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


def db_path():
    return Path(os.environ["VTRACE_DB"])


def sql(statement):
    with closing(sqlite3.connect(db_path())) as connection, connection:
        return connection.execute(statement).fetchall()


def totals():
    """How many runs, incidents and occurrences are stored."""
    return tuple(
        sql(f"SELECT count(*) FROM {t}")[0][0] for t in ("runs", "incidents", "occurrences")
    )
