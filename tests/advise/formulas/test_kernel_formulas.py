import pytest

from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library

REFUSAL = (
    "ValueError: The quantization method {} is not supported for the current GPU."
    " Minimum capability: {}. Current capability: {}.\n"
)
BANNER = "INFO 03-02 10:00:01 [api_server.py:1805] vLLM API server version {}\n"
NO_NINJA = "FileNotFoundError: [Errno 2] No such file or directory: 'ninja'\n"


def first_incident(log):
    return diagnose_text(log, builtin_library()).incidents[0]


@pytest.mark.parametrize(
    ("version", "refusal", "formats"),
    [
        ("0.11.0", ("awq", 75, 70), "GPTQ or unquantized"),
        ("0.11.0", ("fp8", 80, 75), "AWQ, GPTQ or unquantized"),
        ("0.14.1", ("mxfp4", 80, 75), "FP8, compressed-tensors W4A16, AWQ, GPTQ or unquantized"),
        ("0.6.6", ("gptq", 60, 52), "unquantized"),
    ],
)
def test_only_formats_that_the_release_runs_on_the_gpu_are_offered(version, refusal, formats):
    incident = first_incident(BANNER.format(version) + REFUSAL.format(*refusal))

    assert incident.values["formats"] == formats


def test_an_upgrade_is_offered_only_where_it_lowers_the_floor_enough():
    def offers_upgrade(capability):
        log = BANNER.format("0.11.0") + REFUSAL.format("fp8", 80, capability)
        return any("Upgrade" in fix.summary for fix in first_incident(log).fixes)

    assert offers_upgrade(75)
    assert not offers_upgrade(70)


def test_a_build_is_put_down_to_a_request_only_once_the_server_was_up():
    while_serving = first_incident("INFO:     Application startup complete.\n" + NO_NINJA)
    while_starting = first_incident(BANNER.format("0.11.0") + NO_NINJA)

    assert "started by a request" in while_serving.explanation
    assert "request" not in while_starting.explanation


@pytest.mark.parametrize(
    ("version", "architecture", "variables"),
    [
        ("0.16.0", "sm_121a", ["TRITON_PTXAS_PATH"]),
        ("0.17.0", "sm_121a", ["TRITON_PTXAS_BLACKWELL_PATH"]),
        ("0.35.0", "sm_90a", ["TRITON_PTXAS_PATH"]),
        (None, "sm_110a", ["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"]),
    ],
)
def test_ptxas_is_named_in_the_variable_that_the_releases_triton_reads(
    version, architecture, variables
):
    error = f"ptxas k.ptx, line 6; error : PTX .version 8.5 does not support .target {architecture}"

    fix = first_incident((BANNER.format(version) if version else "") + error).fixes[0]

    assert [change.name for change in fix.changes] == variables
