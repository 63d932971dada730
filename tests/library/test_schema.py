import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

import vtrace
from vtrace.app.library import load_library
from vtrace.library.folders import builtin_folder
from vtrace.library.loading import load_signature
from vtrace.library.remedies import remedy_names
from vtrace.library.schema import Bug, FixRule, Signature

FIRST_FORMAT = Path(__file__).parent / "first_format"
SMALLEST = """
schema = 1
id = "plan-lost"
title = "The router lost its plan"
category = "model"
explain = "The plan is gone."
match = [{ literal = "lost the plan" }]
example = [{ log = "RuntimeError: lost the plan" }]
"""


def signature(**fields):
    return Signature.model_validate(tomllib.loads(SMALLEST) | fields)


@pytest.mark.parametrize("path", sorted(FIRST_FORMAT.glob("*.toml")), ids=lambda path: path.stem)
def test_a_file_in_the_first_format_loads_and_matches(path, tmp_path):
    log = tmp_path / "server.log"
    log.write_text(load_signature(path).example[0].log + "\n")

    incident = vtrace.diagnose(log, signatures=[FIRST_FORMAT]).incidents[0]

    assert incident.signature == path.stem
    assert incident.fixes


def test_a_fix_needs_only_a_summary():
    (fix,) = signature(fix=[{"summary": "Restart the router"}]).fix

    assert (fix.cost, fix.proof) == ("", "inferred")


@pytest.mark.parametrize("name", remedy_names())
def test_each_remedy_is_a_valid_fix(name):
    # The index does not read remedies, so the scan would not look for these lines.
    assert FixRule.model_validate({"use": name}).when.not_nearby == []


def test_no_signature_copies_a_remedy():
    def action(rule):
        return rule.changes, rule.command

    shared = [action(FixRule.model_validate({"use": name})) for name in remedy_names()]
    copies = [
        path.stem
        for path in builtin_folder().rglob("*.toml")
        for rule in load_signature(path, is_tested=True).fix
        if not rule.use and any(action(rule)) and action(rule) in shared
    ]
    assert copies == []


def test_a_fix_adds_to_its_remedy():
    fix = FixRule.model_validate({"use": "no-aiter", "summary": "Ours", "when": {"since": "0.20"}})

    assert (fix.summary, fix.when.since, fix.when.platform) == ("Ours", "0.20", ["rocm"])
    assert fix.set_[0].env == "VLLM_ROCM_USE_AITER"
    assert FixRule.model_validate({"use": "no-aiter"}).when.since is None


def test_an_unknown_remedy_gets_the_nearest_name():
    with pytest.raises(ValidationError, match="Did you mean `enforce-eager`"):
        FixRule.model_validate({"use": "enforce-eagre"})


def test_a_higher_rank_wins_only_inside_its_family():
    high, low = signature(family="a", rank=20), signature(family="a", rank=10)

    assert high.beats(low)
    assert not low.beats(high)
    assert not high.beats(high)
    assert not high.beats(signature(family="b", rank=10))
    assert not high.beats(signature())


def test_links_between_signatures_follow_aliases(tmp_path):
    links = "".join(f'{key} = ["old-name"]\n' for key in ("explains", "supports", "overrides"))
    (tmp_path / "a.toml").write_text(SMALLEST + links)
    (tmp_path / "b.toml").write_text(
        SMALLEST.replace("plan-lost", "new-name") + 'aliases = ["old-name"]'
    )

    library = load_library([tmp_path])
    ours = library.get("plan-lost")

    assert ours.explains == ours.supports == ["new-name"]
    assert ours.beats(library.get("old-name"))


def test_a_general_signature_is_broad_unless_it_says_otherwise():
    assert signature().meaning == "specific"
    assert signature(general=True).meaning == "broad"
    assert signature(general=True, meaning="specific").meaning == "specific"


@pytest.mark.parametrize(
    "releases",
    [{}, {"affected": ["0.12.0"], "fixed_in": "0.12.0"}, {"last_good": "0.13", "fixed_in": "0.9"}],
)
def test_a_bug_needs_releases_in_order(releases):
    with pytest.raises(ValidationError):
        Bug.model_validate(releases | {"thread": "https://example.com/1"})
