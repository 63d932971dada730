import re

import pytest

from support import ROOT, invoke
from vtrace.app.diagnose.case import diagnose_text
from vtrace.upstream.inference import infer_release

LOG = (ROOT / "corpus/captured/git-lfs-pointer.log").read_text(encoding="utf-8")
BARE = "".join(line for line in LOG.splitlines(True) if "0.32.0" not in line)
TRACEBACK = "".join(line for line in BARE.splitlines(True) if not re.search("INFO|WARNING", line))


def release_of(text):
    run = diagnose_text(text).runs[0]
    return run.vllm_version, run.vllm_version_range, run.vllm_version_inferred


def test_a_stated_version_is_not_marked():
    assert release_of(LOG)[1:] == (None, False)


@pytest.mark.parametrize("text", [BARE, TRACEBACK], ids=["log", "traceback"])
def test_the_release_is_inferred(text):
    assert release_of(text) == ("0.32.0", None, True)


def test_log_tags_alone_are_enough():
    log = (ROOT / "corpus/captured/healthy-sigterm.log").read_text(encoding="utf-8")
    bare = "".join(line for line in log.splitlines(True) if "0.32.0" not in line)

    assert release_of(bare) == ("0.32.0", None, True)


def test_one_file_with_other_lines_means_a_fork():
    forked = re.sub(
        r'(engine/arg_utils\.py", line )(\d+)', lambda m: f"{m[1]}{int(m[2]) + 3}", BARE
    )

    assert forked != BARE
    assert release_of(forked) == (None, None, False)


def test_too_little_evidence_gives_nothing():
    assert infer_release([], ["core.py:1165"]) is None


def test_the_headline_says_that_it_is_inferred():
    result = invoke("diagnose", "--no-store", "-", input=BARE)

    assert "vLLM 0.32.0 (inferred from line numbers)" in result.output


def test_the_headline_says_when_the_release_is_newer_than_the_table():
    result = invoke("diagnose", "--no-store", "-", input=LOG.replace("0.32.0", "0.99.0"))

    assert "(newer than vtrace knows)" in result.output
