"""Makes the test fixture of the store's current format: `python scripts/store_fixture.py`."""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from vtrace import diagnose
from vtrace.app.history.browsing import resolve
from vtrace.app.history.remembering import remember
from vtrace.store.database import FORMAT_VERSION

ROOT = Path(__file__).resolve().parent.parent
LOGS = ("02-deepseek-parser.log", "03-hermes-parser.log", "09-crash-loop.log")


def main() -> None:
    target = ROOT / "tests" / "store" / "stores" / f"format-{FORMAT_VERSION}.db"
    if target.exists():
        sys.exit(f"{target.name} exists, and a format's fixture is made only once")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        db = Path("fixture.db")
        for name in LOGS:
            shutil.copy(ROOT / "corpus" / "story" / name, name)
            remember(diagnose(name), db)
        resolve(["i3"], "moved to a dense model", db)
        here = str(Path.cwd())
        with closing(sqlite3.connect(db, isolation_level=None)) as connection:
            for table, column in (
                ("runs", "path"),
                ("diagnoses", "path"),
                ("diagnoses", "excerpt"),
            ):
                connection.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, '/var/log/vllm')", [here]
                )
            connection.execute("VACUUM INTO ?", [str(target)])


if __name__ == "__main__":
    main()
