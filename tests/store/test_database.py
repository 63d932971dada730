import os
import re
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlite_utils

from history_support import (
    FAULT,
    OTHER_FAULT,
    db_path,
    failed,
    listed,
    said,
    sql,
    store,
    totals,
    write,
)
from support import ROOT, invoke, spawn
from vtrace.store import database
from vtrace.store.migrations import migrations

STORES = Path(__file__).parent / "stores"
TABLES = ("runs", "incidents", "occurrences", "diagnoses", "resolutions")
KILLED_IN_MID_WRITE = """
import os, signal, sys, vtrace
from vtrace.app.history import remembering as history
from vtrace.store import recording

def die(db, incident_ids):
    # More than SQLite's cache holds, so that some of it has reached the file.
    db.execute("UPDATE diagnoses SET excerpt = zeroblob(8000000)")
    os.kill(os.getpid(), signal.SIGKILL)

recording.refresh_incidents = die
history.remember(vtrace.diagnose(sys.argv[1]), None)
"""


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "server.log", failed(9))


def python(*arguments):
    env = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)


def test_only_the_owner_can_read_it(log, tmp_path, monkeypatch):
    monkeypatch.delenv("VTRACE_DB")
    monkeypatch.setenv("HOME", str(tmp_path))
    said("diagnose", log)
    made = database.store_path(None)
    touched = tmp_path / "touched.db"
    touched.touch(0o644)
    said("diagnose", log, "--db", touched)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (made.parent, made, touched)]
    assert modes == [0o700, 0o600, 0o600]


def test_twelve_writers_at_once_lose_nothing(tmp_path):
    paths = [write(tmp_path / f"{hour}.log", failed(hour)) for hour in range(12)]
    # Builds the signatures' index once, not twelve times.
    said("diagnose", "--no-store", paths[0])
    writers = [spawn("diagnose", path) for path in paths]
    assert [writer.communicate()[1] for writer in writers] == [b""] * 12
    assert totals() == (12, 1, 12)
    assert listed()[0]["count"] == 12


def test_a_kill_in_mid_write_leaves_it_whole(log, tmp_path):
    said("diagnose", log)
    before = db_path().read_bytes()
    killed = python("-c", KILLED_IN_MID_WRITE, write(tmp_path / "b.log", failed(10, OTHER_FAULT)))
    assert killed.returncode == -signal.SIGKILL
    assert db_path().read_bytes() != before

    assert [incident["cause"]["text"] for incident in listed()] == [FAULT]
    assert db_path().read_bytes() == before


def overwrite(start, data):
    with db_path().open("r+b") as file:
        file.seek(start)
        file.write(data)


SPOILERS = {
    "text": (lambda: db_path().write_text("my notes\n" * 200), "is damaged"),
    "one-byte": (lambda: db_path().write_text("x"), "is damaged"),
    "cut-short": (lambda: os.truncate(db_path(), 10_000), "is damaged"),
    "overwritten": (lambda: overwrite(4096, b"\xff" * 60_000), "is damaged"),
    "bad-record": (lambda: sql("UPDATE runs SET run = '{'"), "is damaged"),
    "table-dropped": (lambda: sql("DROP TABLE diagnoses"), "is damaged"),
    "newer": (lambda: sql("PRAGMA user_version = 999"), "from a newer vtrace"),
    "foreign": (lambda: sql("PRAGMA application_id = 0"), "another program's"),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_bad_store_is_named_and_left_untouched(log, kind):
    spoil, words = SPOILERS[kind]
    said("diagnose", log)
    spoil()
    before = db_path().read_bytes()

    for arguments in (
        ["list", "--runs"] if kind == "bad-record" else ["list"],
        ["show", "i1"],
        ["diff", "r1", "r1"],
    ):
        result = invoke(*arguments)
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert words in result.stderr
    result = invoke("diagnose", write(log, failed(9) + failed(10)))
    assert (result.exit_code, FAULT in result.stdout) == (0, True)
    assert words in " ".join(result.stderr.split())
    assert db_path().read_bytes() == before


def test_a_store_that_cannot_be_made_or_is_locked_is_only_a_warning(log, monkeypatch):
    assert "cannot use the store" in invoke("diagnose", log, "--db", log / "below.db").stderr
    assert "is not a file" in invoke("list", "--db", log.parent).stderr
    said("diagnose", log)
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(db_path())) as other:
        other.execute("BEGIN EXCLUSIVE")
        result = invoke("diagnose", log)
    assert (result.exit_code, "locked" in result.stderr) == (0, True)


def test_a_file_name_that_is_not_utf_8_is_stored(tmp_path):
    try:
        store(tmp_path / "caf\udce9.log", failed(9))
    except OSError:
        pytest.skip("this file system refuses the name")
    assert FAULT in said("show", "i1")


@pytest.mark.parametrize("version", range(1, database.FORMAT_VERSION + 1))
def test_a_store_of_each_format_version_is_still_usable(log, version):
    """`scripts/store_fixture.py` makes a new version's. An old one is never made again."""
    shutil.copy(STORES / f"format-{version}.db", db_path())

    assert "--tool-call-parser deepseek_v3 → hermes" in said("list", "tokenizer")
    assert "moved to a dense model" in said("show", "i3")
    assert "may be the cause" in said("diff", "r1", "r2")
    assert "saved as i4" in said("diagnose", log)
    assert sql("PRAGMA user_version") == [(database.FORMAT_VERSION,)]


def test_the_format_version_counts_the_migrations(log):
    said("diagnose", log)
    with sqlite_utils.Database(db_path()) as db:
        numbers = [int(migration.name[:3]) for migration in migrations.applied(db)]
        assert [row["id"] for row in db.table("incidents").search("frobnicator")] == [1]
    assert numbers == list(range(1, database.FORMAT_VERSION + 1))


def test_every_column_is_documented(log):
    said("diagnose", log)
    page = (ROOT / "docs" / "history.md").read_text(encoding="utf-8")
    for table in TABLES:
        section = page.partition(f"### `{table}`")[2].partition("\n#")[0]
        columns = {row[1] for row in sql(f"PRAGMA table_info({table})")}
        assert columns <= set(re.findall(r"`(\w+)`", section)), table


def test_a_diagnosis_does_not_import_textual(log):
    said("diagnose", log)
    imported = python("-X", "importtime", "-m", "vtrace", "diagnose", log).stderr
    assert "vtrace.store.recording" in imported
    assert not re.search(r"\btextual\b", imported)


def test_the_diagnosis_is_printed_while_the_store_is_locked(log):
    said("diagnose", log)
    with closing(sqlite3.connect(db_path())) as other:
        other.execute("BEGIN EXCLUSIVE")
        process = spawn("diagnose", log, text=True)
        assert any(FAULT in line for line in process.stdout)
        assert process.poll() is None
    assert "saved as i1" in process.stdout.read()
    assert process.communicate()[1] == ""
