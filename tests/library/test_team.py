import json

import pytest

import vtrace
from logs import start, start_failure
from support import invoke
from vtrace.app.authoring.examples import problems_with
from vtrace.app.library import load_library
from vtrace.library import patterns
from vtrace.library.team import config_folder

OURS = """
schema = 1
id = "plan-lost"
title = "The router lost its plan"
category = "model"
explain = "Plan {plan} is gone."
runbook = "https://wiki.example.com/plan-lost"

[[match]]
literal = "lost the plan"
pattern = 'lost the plan (?P<plan>\\d+)'

[[example]]
log = "RuntimeError: router lost the plan 4"
expect = { plan = "4" }
"""


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "server.log"
    path.write_text(start() + start_failure("RuntimeError: router lost the plan 17 in '/srv/x'"))
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ours").mkdir()
    return tmp_path / "ours"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_folder_adds_signatures(log, folder, encoding):
    (folder / "plan-lost.toml").write_text(OURS, encoding=encoding, newline="\r\n")

    incident = vtrace.diagnose(log, signatures=[folder]).incidents[0]

    assert (incident.signature, incident.explanation) == ("plan-lost", "Plan 17 is gone.")
    assert vtrace.diagnose(log).incidents[0].signature is None


def test_the_config_folder_is_loaded_unasked(log):
    config_folder().mkdir(parents=True)
    (config_folder() / "plan-lost.toml").write_text(OURS)

    assert vtrace.diagnose(log).incidents[0].signature == "plan-lost"


def test_a_signature_with_a_built_in_id_replaces_it(log, folder):
    (folder / "a.toml").write_text(OURS.replace('"plan-lost"', '"process-died"'))

    assert (
        vtrace.diagnose(log, signatures=[folder]).incidents[0].title == "The router lost its plan"
    )


def test_a_built_in_signature_can_be_silenced(log, folder):
    log.write_text(start())
    (folder / "silence.toml").write_text('silence = ["log-ends-before-ready"]')

    assert vtrace.diagnose(log).incidents
    assert vtrace.diagnose(log, signatures=[folder]).incidents == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"model"', '"gremlins"', "category"),
        ("(?P<plan>", "((?P<plan>", "match.0.pattern"),
        ("[[example]]", "[[near_miss]]", "example"),
        ("title", "tilte", "tilte"),
        ("schema = 1", "schema = ", "line 2"),
        (
            "[[example]]",
            '[[derive]]\nname = "x"\ncompute = "eval"\n[[example]]',
            "no formula `eval`",
        ),
        (
            "[[example]]",
            '[[derive]]\nname = "x"\ncompute = "mended_keyword"\nkeyword = "word"\n[[example]]',
            "needs `word`, and no pattern captures it",
        ),
        (
            "[[example]]",
            '[[derive]]\nname = "x"\ncompute = "output_room"\n[[example]]',
            "needs `prompt`",
        ),
        (
            "[[example]]",
            '[[derive]]\nname = "x"\ncompute = "host_pool_size"\npool = "swap"\n[[example]]',
            "`pool` must be one of",
        ),
    ],
)
def test_a_broken_signature_names_its_file_and_field(log, folder, old, new, named):
    (folder / "broken.toml").write_text(OURS.replace(old, new))

    result = invoke("diagnose", log, "--signatures", folder)

    assert result.exit_code == 2
    assert "broken.toml" in result.stderr
    assert named in result.stderr


def test_a_pattern_that_times_out_is_reported(log, folder, monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT_SECONDS", 0.05)
    log.write_text("RuntimeError: lost the plan " + "a" * 80 + "!\n")
    (folder / "slow.toml").write_text(OURS.replace("(?P<plan>\\d+)", "(a|aa|a{3})+$"))

    (source,) = vtrace.diagnose(log, signatures=[folder]).inputs

    assert source.status == "partial"
    assert "timed out" in source.notes[0]


def test_check_reports_an_example_that_fails(folder):
    (folder / "plan-lost.toml").write_text(OURS.replace('plan = "4"', 'plan = "5"'))

    result = invoke("signatures", "check", folder)

    assert result.exit_code == 2
    assert "plan-lost.toml: example 1: plan is '4', not '5'" in result.stdout


def test_a_draft_names_the_incident_that_it_came_from(log, folder):
    (folder / "draft.toml").write_text(invoke("signatures", "new", log).stdout)

    assert (
        vtrace.diagnose(log, signatures=[folder]).incidents[0].signature == "router-lost-the-plan"
    )


def test_an_unedited_draft_fails_the_check(log, folder):
    (folder / "draft.toml").write_text(invoke("signatures", "new", log).stdout)
    library = load_library([folder])

    (problem,) = problems_with(library.get("router-lost-the-plan"), library)

    assert "marked EDIT" in problem


def test_list_and_show():
    listed = json.loads(
        invoke("signatures", "list", "--category", "performance", "--format", "json").stdout
    )

    assert {signature["category"] for signature in listed} == {"performance"}
    assert "kv-cache-saturated" in invoke("signatures", "list").stdout
    assert "--kv-cache-dtype" in invoke("signatures", "show", "kv-cache-saturated").stdout
    assert invoke("signatures", "show", "no-such-thing").exit_code == 2
