"""A store that vtrace 0.1 wrote, from corpus logs whose fingerprints have changed since."""

import re
import shutil
from pathlib import Path

import pytest

import logs
import vtrace
from history_support import FAULT, db_path, failed, sql, store, totals, write
from support import CORPUS
from vtrace.app.history.remembering import remember

WRITTEN_IN = "/var/log/vllm/"
COUNTS = "SELECT id, count, (SELECT count(*) FROM runs) FROM incidents"


@pytest.fixture
def stored():
    """Each log's name, and the ids of its incidents."""
    shutil.copy(Path(__file__).parent / "stores" / "format-1-corpus.db", db_path())
    logs = {}
    for path, number in sql("SELECT path, incident_id FROM diagnoses"):
        logs.setdefault(path.removeprefix(WRITTEN_IN), set()).add(f"i{number}")
    return logs


def ids(diagnosis):
    return {incident.id for incident in diagnosis.incidents}


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_stored_log_keeps_its_ids_and_is_not_counted_again(stored, is_copy):
    before = sql(COUNTS)
    for table in () if is_copy else ("runs", "diagnoses"):
        sql(f"UPDATE {table} SET path = replace(path, '{WRITTEN_IN}', '{CORPUS.resolve()}/')")
    for _ in range(2):
        assert {
            name: ids(remember(vtrace.diagnose(CORPUS / name), None)) for name in stored
        } == stored
        assert sql(COUNTS) == before


def test_the_same_failure_on_another_day_joins_its_incident(stored, tmp_path):
    for name, known in stored.items():
        text = re.sub(r" \d\d(-\d\d \d\d:)", r" 07\1", (CORPUS / name).read_text(encoding="utf-8"))
        later = store(tmp_path / Path(name).name, text)
        assert ids(later) == known, name
    assert all(count > 1 for _, count, _ in sql(COUNTS))


def test_another_signature_cause_and_phase_change_no_id(stored):
    before = sql(COUNTS)
    name = "story/06-unknown-model-type.log"
    diagnosis = vtrace.diagnose(CORPUS / name)
    incident, run = diagnosis.incidents[0], diagnosis.runs[0]
    incident.fingerprint, incident.signature, incident.traceback = "0" * 16, "other", None
    incident.cause.text = "ValueError: a better explanation"
    incident.phase = run.phase = run.phases[0].phase = "loading-weights"
    assert ids(remember(diagnosis, None)) == stored[name]
    assert sql(COUNTS) == before


def as_one_run(diagnosis):
    first, last = diagnosis.runs
    first.end_line, first.ended = last.end_line, last.ended
    diagnosis.runs, diagnosis.incidents[0].runs, diagnosis.incidents[0].count = [first], [0], 1
    return diagnosis


@pytest.mark.parametrize("was_one_run", [True, False])
def test_a_log_that_is_now_cut_into_other_runs_is_not_counted_again(tmp_path, was_one_run):
    log = write(tmp_path / "a.log", logs.start("08:00:00") + failed(9))
    two, one = vtrace.diagnose(log), vtrace.diagnose(log)
    two.incidents = one.incidents = [i for i in two.incidents if i.cause.text == FAULT]
    one = as_one_run(one.model_copy(deep=True))
    earlier, later = (one, two) if was_one_run else (two, one)
    remember(earlier, None)
    sql("UPDATE runs SET stored_by = '0.0.1'")
    assert ids(remember(later, None)) == {"i1"}
    assert totals() == (len(later.runs), 1, 1)
