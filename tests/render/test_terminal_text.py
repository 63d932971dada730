"""Log text stays text in a terminal."""

import re

import pytest

import vtrace
from support import CORPUS, invoke
from vtrace.app.history.remembering import remember

MARKUP = "[bold]b[/bold][/nothing][link=a]:smile:"
ESCAPES = "\x1b]0;title\x07\x1b]52;c;aGk=\x07\x1bc\x9b2J\x08\u202e"
OWN_COLOURS = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def hostile_log(tmp_path):
    text = (CORPUS / "reconstructed" / "inductor-buffer-oom.log").read_text(encoding="utf-8")
    for spot in ("Qwen3-32B", "CUDA out of memory. ", "buf7 = ", "'fp8", "gpu_worker"):
        text = text.replace(spot, spot + MARKUP + ESCAPES)
    path = tmp_path / "[red]\x1b]0;a\x07.log"
    path.write_text(f"{text}ValueError: {MARKUP}{ESCAPES}\n", encoding="utf-8")
    remember(vtrace.diagnose(path), None)
    return path


@pytest.mark.parametrize("colour", ["FORCE_COLOR", "NO_COLOR"])
@pytest.mark.parametrize(
    "command",
    [
        "diagnose LOG",
        "diagnose -v LOG",
        "show i1",
        "show -v i1",
        "show r1",
        "list --runs",
        "report LOG",
    ],
)
def test_markup_and_escapes_are_shown_not_obeyed(command, colour, hostile_log, monkeypatch):
    monkeypatch.setenv(colour, "1")
    monkeypatch.setenv("COLUMNS", "400")
    result = invoke(*(hostile_log if word == "LOG" else word for word in command.split()))
    output = OWN_COLOURS.sub("", result.output)
    assert result.exit_code == 0
    assert "[bold]b[/bold]" in output
    assert not re.search("[\x1b\x07\x08\x9b\u202e]", output)


def test_a_long_path_is_cut_before_the_words_after_it():
    folder = "/home/user/projects/serving/.venv/lib/python3.12/site-packages"
    line = f"ImportError: {folder}/flash_attn_2_cuda.cpython-312-x86_64-linux-gnu.so: undefined symbol: _ZN3c10"

    brief, verbose = (invoke("diagnose", *flags, input=line).output for flags in ([], ["-v"]))

    assert "…/flash_attn_2_cuda" in brief
    assert "undefined symbol: _ZN3c10" in brief
    assert folder in verbose
