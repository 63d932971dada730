"""Times the history with 100,000 occurrences stored, against 100: `python -m benchmarks.store`."""

import argparse
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.measure import Command, compare
from vtrace import diagnose
from vtrace.app.history.remembering import remember

LOG = Path(__file__).resolve().parent.parent / "corpus" / "story" / "08-gpu-too-old.log"
NEW_LOG = LOG.with_name("07-quantization-mismatch.log")
FEW, MANY = 100, 100_000
FIRST_DIAGNOSIS = "diagnose a new log"
MOST_SLOWDOWN = 2.0
# How many incidents the occurrences belong to, in the small store and in the large.
SHAPES = {"many incidents": (50, 10_000), "one crash loop": (1, 1)}

FIRST_SCREEN = """
import asyncio, pathlib, sys
from vtrace.tui.app import HistoryApp

async def main():
    app = HistoryApp(pathlib.Path(sys.argv[1]))
    async with app.run_test() as pilot:
        await pilot.pause()
        print(app.browser.details.dossier.incident.title)

asyncio.run(main())
"""
_MINUTES_EARLIER = "datetime({}, -n || ' minutes')"


def fill(db: Path, occurrences: int, incidents: int) -> None:
    """One real diagnosis, copied by SQL: each occurrence has a run, each incident a diagnosis."""
    remember(diagnose(LOG), db, {"service": "chat"})
    owner = f"(n - 1) % {incidents} + 1"
    with closing(sqlite3.connect(db)) as connection, connection:
        times = {name: _MINUTES_EARLIER.format(name) for name in ("started_at", "ended_at")}
        copy(connection, "runs", occurrences, opening="n", closing="n", path="path || n", **times)
        copy(
            connection,
            "incidents",
            incidents,
            fingerprint="n",
            diagnosis_id="n",
            diagnosed_at="NULL",
            last_seen=_MINUTES_EARLIER.format("last_seen"),
            search_text="search_text || ' word' || n",
        )
        copy(connection, "diagnoses", incidents, incident_id="n")
        copy(
            connection,
            "occurrences",
            occurrences,
            incident_id=owner,
            diagnosis_id=owner,
            run_id="n",
            key="'r' || n",
            seen_at=_MINUTES_EARLIER.format("seen_at"),
        )
        connection.execute("UPDATE incidents SET count = ?", [occurrences // incidents])


def copy(connection: sqlite3.Connection, table: str, total: int, **changed: str) -> None:
    """Rows 2 to `total`, like the first but for the SQL in `changed`, in which `n` is the id."""
    columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(({"id": "n"} | changed).get(column, column) for column in columns)
    connection.execute(
        f"""WITH RECURSIVE ids(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ids WHERE n < ?)
        INSERT INTO {table} SELECT {values} FROM ids, {table} WHERE id = 1 AND n > 1""",
        [total],
    )


def tasks(db: Path) -> dict[str, Command]:
    vtrace = [sys.executable, "-m", "vtrace"]
    return {
        "list": [*vtrace, "list", "--limit", "30", "--format", "json", "--db", db],
        "search, matching all": [
            *vtrace,
            "list",
            "capab",
            "--limit",
            "30",
            "--format",
            "json",
            "--db",
            db,
        ],
        "list by label": [
            *vtrace,
            "list",
            "--label=service=chat",
            "--limit=30",
            "--format=json",
            "--db",
            db,
        ],
        "the TUI's first screen": [sys.executable, "-c", FIRST_SCREEN, db],
        FIRST_DIAGNOSIS: [*vtrace, "diagnose", NEW_LOG, "--label=service=chat", "--db", db],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    print(f"| Store | Task | {FEW:,} | {MANY:,} | Ratio |\n|---|---|---|---|---|")
    worst = 0.0
    for shape, (few, many) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            small, large = Path(folder, "small.db"), Path(folder, "large.db")
            fill(small, FEW, few)
            fill(large, MANY, many)
            for task, command in tasks(small).items():
                # Only the first time does a diagnosis write.
                rounds = 1 if task == FIRST_DIAGNOSIS else options.rounds
                ratio, *costs = compare(rounds, tasks(large)[task], command, cpu=options.cpu)
                if not all("uantization" in cost.output for cost in costs):
                    sys.exit(f"{task} did not show the incident")
                after, before = (cost.seconds for cost in costs)
                worst = max(worst, ratio)
                print(f"| {shape} | {task} | {before:.2f} s | {after:.2f} s | {ratio:.2f} |")
    if worst > MOST_SLOWDOWN:
        sys.exit(f"a task took over {MOST_SLOWDOWN:g} times as long")


if __name__ == "__main__":
    main()
