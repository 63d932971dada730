"""Fetches a release's Python files and package metadata with pip."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_PLATFORMS = ("1", "_2_24", "_2_28", "_2_31", "_2_34", "_2_35")


class DownloadError(Exception):
    pass


def unpacked(version: str, folder: Path) -> Path:
    """`folder/version`, downloaded unless it is there already."""
    target = folder / version
    if (target / "vllm").is_dir():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", name]
        command += ["--only-binary", ":all:", "--python-version", "3.12", f"vllm=={version}"]
        command += [f"--platform=manylinux{tag}_x86_64" for tag in _PLATFORMS]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise DownloadError(f"pip could not download vLLM {version}:\n{result.stderr.strip()}")
        files = Path(name, "files")
        with zipfile.ZipFile(next(Path(name).glob("*.whl"))) as wheel:
            wheel.extractall(
                files, [n for n in wheel.namelist() if n.endswith((".py", "METADATA"))]
            )
        files.rename(target)
    return target
