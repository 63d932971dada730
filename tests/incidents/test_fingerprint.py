import pytest

import vtrace
from history_support import failed, write
from support import CORPUS

BUILD_FAILED = "RuntimeError: Ninja build failed. Ninja output:\n[1/2] nvcc -c a.cu\n"


def fingerprint(tmp_path, fault):
    return vtrace.diagnose(write(tmp_path / "a.log", failed(9, fault))).incidents[0].fingerprint


@pytest.mark.parametrize("folder", ["reconstructed", "story"])
def test_it_is_the_same_without_the_signature(tmp_path, folder):
    compared = 0
    for log in sorted((CORPUS / folder).glob("*.log")):
        for named in vtrace.diagnose(log).incidents[:1]:
            if named.signature and named.exception:
                (tmp_path / "silence.toml").write_text(f'silence = ["{named.signature}"]')
                other = vtrace.diagnose(log, signatures=[tmp_path]).incidents[0]
                if named.traceback and other.traceback == named.traceback:
                    assert other.fingerprint == named.fingerprint, log.name
                    compared += 1
    assert compared > 3


def test_two_failed_builds_differ_by_their_errors(tmp_path):
    errors = ("a.cu:1: fatal error: cuda.h: No such file", "a.cu:9: error: unknown type")
    assert len({fingerprint(tmp_path, BUILD_FAILED + error) for error in errors}) == 2
