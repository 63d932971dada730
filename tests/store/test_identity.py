"""A store that vtrace 0.1 wrote, from corpus logs whose fingerprints have changed since."""

import re
import shutil
from pathlib import Path

import pytest

import vtrace
from history_support import db_path, sql, store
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
