import pytest

from vtrace.upstream.renames import _NAMES, _VALUES
from vtrace.upstream.spelling import nearest
from vtrace.upstream.table import latest_release, lifetime, release_for


@pytest.mark.parametrize(
    ("version", "name", "expected"),
    [
        ("0.17.0", "--swap-space", True),
        ("0.18.0+cu130", "--swap-space", False),
        ("0.17.2rc1.dev5+gabc", "--swap-space", None),
        ("0.10.1", "--kv-cache-memory-bytes", None),
        ("0.10.1", "--enforce-eager", True),
        ("0.99.0", "--swap-space", False),
        ("0.1.dev1+gabc", "--swap-space", None),
        ("0.14.0", "VLLM_ATTENTION_BACKEND", True),
        ("0.15.0", "VLLM_ATTENTION_BACKEND", False),
        ("0.30.0", "NCCL_DEBUG", None),
        ("0.11.0", "--compilation-config.mode", False),
        ("0.11.0", "--hf-overrides.anything", True),
    ],
)
def test_a_release_has_a_name_lacks_it_or_cannot_tell(version, name, expected):
    assert release_for(version).has(name) is expected


def test_every_renamed_setting_is_one_that_some_release_has():
    names = {name for group in _NAMES for name in group}
    names |= {name for pair in _VALUES for name, _ in pair}
    known = {n for n in names if lifetime(n) or n.startswith("--hf-overrides.")}
    assert names - known == set()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--gpu-memory-utilisation", "--gpu-memory-utilization"),
        ("--tensor-paralel-size", "--tensor-parallel-size"),
        ("--trust-remote-codes", "--trust-remote-code"),
        ("--context-length", "--max-model-len"),
        ("--disable-prefix-caching", None),
        ("--min-num-seqs", None),
        ("--expert-parallel-size", None),
        ("--enable-turbo", None),
    ],
)
def test_a_slip_is_mended_but_a_different_flag_is_not(typed, meant):
    assert nearest(typed, latest_release().names("flags")) == meant
