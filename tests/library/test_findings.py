import pytest

from vtrace.library.library import builtin_library
from vtrace.model.evidence import Citation
from vtrace.model.findings import FINDING_NAMES, Finding


def test_signatures_claim_exactly_the_listed_findings():
    claimed = {matcher.finding for signature in builtin_library() for matcher in signature.match}
    assert claimed - {None} == FINDING_NAMES


def test_a_finding_that_is_not_listed_is_refused():
    with pytest.raises(ValueError, match="not listed"):
        Finding("made-up", Citation(source="-", line=1, end_line=1, text=""))
