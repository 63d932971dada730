"""Brief JSON, the schemas, shell completion and --require-ready."""

import json

import pytest
from click.shell_completion import ShellComplete
from jsonschema import Draft202012Validator

import logs
from history_support import FAULT, OTHER_FAULT, failed, healthy, said, store, write
from support import CORPUS, invoke, spawn
from vtrace.cli.main import cli

OOM = CORPUS / "reconstructed" / "inductor-buffer-oom.log"


def test_brief_json_has_the_answer_in_a_fraction_of_the_size():
    whole, brief = (invoke("diagnose", OOM, "--format", form).stdout for form in ("json", "brief"))
    full, short = (json.loads(text)["incidents"][0] for text in (whole, brief))
    assert len(brief) < len(whole) / 4
    assert (short["id"], short["signature"]) == ("i1", full["signature"])
    assert short["fixes"][0]["command"] == full["fixes"][0]["command"]
    assert short["place"] == f"{OOM}:{full['cause']['line']}"


def test_each_output_fits_its_schema(tmp_path):
    log = write(tmp_path / "a.log", healthy(8, seed=1) + failed(9) + healthy(10))
    for name, arguments in (
        ("diagnosis", ["diagnose", log, "--format", "json"]),
        ("diagnosis", ["diagnose", OOM, "--format", "json"]),
        ("brief", ["diagnose", OOM, "--format", "brief"]),
        ("brief", ["show", "r1", "--format", "brief"]),
        ("incident", ["list", "--format", "json"]),
        ("run", ["list", "--runs", "--format", "json"]),
        ("diff", ["diff", "r1", "r2", "--format", "json"]),
        ("report", ["report", "i1", "--format", "json"]),
    ):
        validator = Draft202012Validator(json.loads(invoke("schema", name).stdout))
        output = json.loads(invoke(*arguments).stdout)
        for document in output if isinstance(output, list) else [output]:
            validator.validate(document)
    assert not validator.is_valid({"title": 1})


def completions(*words, typed):
    items = ShellComplete(cli, {}, "vtrace", "_VTRACE_COMPLETE").get_completions(list(words), typed)
    return [item.type if item.type == "file" else item.value for item in items]


def test_ids_and_paths_are_completed(tmp_path):
    assert completions("show", typed="") == []
    store(tmp_path / "a.log", failed(9) + failed(10, OTHER_FAULT))
    assert sorted(completions("show", typed="")) == ["i1", "i2", "r1", "r2"]
    assert sorted(completions("resolve", "i1", typed="")) == ["i1", "i2"]
    assert completions("diff", "r1", typed="r2") == ["r2"]
    assert completions("diff", typed="ser") == completions("diagnose", typed="") == ["file"]
    assert completions("show", "--db", str(tmp_path / "a.log"), typed="i") == []


def test_the_shell_gets_its_script_and_the_ids(tmp_path):
    said("diagnose", write(tmp_path / "a.log", failed(9)))
    env = {"_VTRACE_COMPLETE": "bash_complete", "COMP_WORDS": "vtrace show i", "COMP_CWORD": "2"}
    assert spawn(env=env).communicate()[0] == b"plain,i1\n"
    assert b"compdef" in spawn(env={"_VTRACE_COMPLETE": "zsh_source"}).communicate()[0]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("", 1),
        ("hello\n", 1),
        (logs.start(), 1),
        (healthy(8) + failed(9), 1),
        (failed(8) + healthy(9), 0),
        (healthy(8) + logs.crash(FAULT), 0),
    ],
)
@pytest.mark.parametrize("each", [[], ["--each"]])
def test_require_ready_asks_about_the_last_run(tmp_path, text, status, each):
    result = invoke("diagnose", write(tmp_path / "a.log", text), "--require-ready", *each)
    assert (result.exit_code, "not ready" in result.stderr) == (status, bool(status))
