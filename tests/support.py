import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from vtrace.cli.main import cli

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "corpus"
VTRACE = (sys.executable, "-m", "vtrace")


def invoke(*arguments, input=None):
    """Run the command line in this process."""
    return CliRunner().invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)


def spawn(*arguments, **options):
    """Start the command line as a process of its own."""
    env = os.environ | {"PYTHONPATH": str(ROOT / "src")} | options.pop("env", {})
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([*VTRACE, *map(str, arguments)], env=env, **options)
