import tomllib

import pytest

import vtrace
from support import CORPUS, ROOT

CASES = sorted((CORPUS / "live").glob("*.toml"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_the_first_fix_is_still_the_command_that_was_proven(case):
    proven = tomllib.loads(case.read_text(encoding="utf-8"))["about"].partition(" after: ")[2]
    fix = vtrace.diagnose(case.with_suffix(".log")).incidents[0].fixes[0]
    assert (fix.command, fix.proof) == (proven, "live")


def test_no_other_fix_claims_a_live_proof():
    claims = [
        path.stem
        for path in (ROOT / "signatures").rglob("*.toml")
        for fix in tomllib.loads(path.read_text(encoding="utf-8")).get("fix", [])
        if fix.get("proof") == "live"
    ]
    assert sorted(claims) == sorted(case.stem for case in CASES)
