"""Finds an earlier release of vLLM that served a model without an incident."""

import re

from sqlite_utils import Database

from vtrace.model.history import WorkingRelease
from vtrace.store.database import first
from vtrace.store.status import IS_GOOD_RUN

_RUNS_SEARCHED = 1000


def last_working_release(db: Database, incident_id: int, run_id: int) -> WorkingRelease | None:
    run = db.table("runs").get(run_id)
    current = _numbers(run["vllm_version"])
    if not current:
        return None
    good_runs = db.query(
        f"""SELECT id, model, vllm_version, started_at FROM runs
        WHERE series = ? AND started_at <= ? AND id != ? AND {IS_GOOD_RUN}
        ORDER BY started_at DESC LIMIT ?""",
        [run["series"], run["started_at"], run_id, _RUNS_SEARCHED],
    )
    rejected = set()
    for good in list(good_runs):
        version = good["vllm_version"]
        if good["model"] != run["model"] or version in rejected:
            continue
        if version == run["vllm_version"] and run["phase"] != "serving":
            # This release has started the model before, so something else changed.
            return None
        if () < _numbers(version) < current and not _had_it(db, incident_id, version):
            return WorkingRelease(version=version, run=f"r{good['id']}", time=good["started_at"])
        rejected.add(version)
    return None


def _numbers(version: str | None) -> tuple[int, ...]:
    release = re.match(r"\d+(?:\.\d+)+", version or "")
    return tuple(map(int, release[0].split("."))) if release else ()


def _had_it(db: Database, incident_id: int, version: str) -> bool:
    sql = """SELECT 1 FROM occurrences CROSS JOIN runs ON runs.id = run_id
        WHERE incident_id = ? AND vllm_version = ? LIMIT 1"""
    return first(db, sql, incident_id, version) is not None
