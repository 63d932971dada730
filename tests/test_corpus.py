import tomllib

import pytest

import vtrace
from support import CORPUS

CASES = sorted(CORPUS.rglob("*.toml"))
INCIDENT_KEYS = ("signature", "severity", "confidence", "count", "recovered")
KNOWN_KEYS = {"origin", "about", "inputs", "outcomes", "cause", "fix", *INCIDENT_KEYS}


@pytest.mark.parametrize("case", CASES, ids=lambda path: str(path.relative_to(CORPUS)))
def test_case_gives_its_expected_result(case):
    expected = tomllib.loads(case.read_text(encoding="utf-8"))
    assert set(expected) <= KNOWN_KEYS
    assert expected["origin"] in ("captured", "reconstructed")
    names = expected.get("inputs", [case.with_suffix(".log").name])

    diagnosis = vtrace.diagnose(*(case.parent / name for name in names))

    assert [run.outcome for run in diagnosis.runs] == expected["outcomes"]
    if "cause" not in expected:
        assert [incident.title for incident in diagnosis.incidents] == []
        return
    assert {"severity", "confidence"} <= set(expected)
    incident = diagnosis.incidents[0]
    assert expected["cause"] in incident.cause.text
    wanted = {"signature": None} | {key: expected[key] for key in INCIDENT_KEYS if key in expected}
    assert {key: getattr(incident, key) for key in wanted} == wanted
    if "fix" in expected:
        assert {c.name: c.new or c.action for c in incident.fixes[0].changes} == expected["fix"]
