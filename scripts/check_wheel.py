"""Builds the wheel, installs it into a new environment, and diagnoses a log from another folder."""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOG = ROOT / "corpus/reconstructed/inductor-buffer-oom.log"


def run(*command: str | Path, cwd: Path) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    expected = tomllib.loads(LOG.with_suffix(".toml").read_text(encoding="utf-8"))["signature"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
        run(sys.executable, "-m", "venv", "env", cwd=folder)
        run(folder / "env/bin/pip", "install", "-q", *folder.glob("*.whl"), cwd=folder)
        shutil.copy(LOG, folder / "server.log")
        arguments = ("diagnose", "server.log", "--format", "json", "--db", "history.db")
        result = json.loads(run(folder / "env/bin/vtrace", *arguments, cwd=folder))
    found = result["incidents"][0]["signature"]
    if found != expected:
        sys.exit(f"the installed wheel found {found}, not {expected}")
    print(f"the installed wheel found {found}")


if __name__ == "__main__":
    main()
