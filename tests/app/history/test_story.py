"""corpus/story is five days of trial and error on one V100. Its history must tell them rightly."""

import pytest

from history_support import listed, said, store_story

ENDED_BY = {
    "request-rejected": [
        ("--enable-auto-tool-choice", None, "true"),
        ("--tool-call-parser", None, "hermes"),
    ],
    "tool-parser-tokens-missing": [("--tool-call-parser", "deepseek_v3", "hermes")],
    "log-ends-before-ready": [
        ("--kv-transfer-config.kv_connector_extra_config.num_cpu_blocks", "1800", "40")
    ],
    "quantization-mismatch": [("--quantization", "awq_marlin", None)],
}
# Each was left behind by a change of model, which shows nothing about what would have fixed it.
STILL_OPEN = {
    "model-type-unrecognized",
    "quantization-needs-newer-gpu",
    "engine-start-failed",
    "r1-narrates-tool-calls",
    # Put right for the last model, but never for the first.
    "offload-pool-too-small",
}


@pytest.mark.parametrize("backwards", [False, True])
def test_list_tells_what_ended_each_incident(tmp_path, backwards):
    store_story(tmp_path, backwards=backwards)
    histories = {incident["signature"]: incident["history"] for incident in listed()}

    assert {
        name for name, history in histories.items() if history["status"] == "open"
    } == STILL_OPEN
    assert {
        name: [(d["name"], d["old"], d["new"]) for d in history["endings"][0]["passed"]["suspects"]]
        for name, history in histories.items()
        if history["status"] == "recovered"
    } == ENDED_BY
    assert listed("--signature", "engine-start-failed")[0]["count"] == 3


def test_runs_and_differences(tmp_path):
    store_story(tmp_path)
    runs = said("list", "--runs")
    assert "since r13: --kv-transfer-config num_cpu_blocks 40 → 320" in runs
    assert "as r5" in runs
    pool = listed("--signature", "offload-pool-too-small")[0]["id"]
    assert "probably fixed it: --kv-transfer-config num_cpu_blocks 40 → 320" in said("show", pool)

    assert "One difference, which may be the cause: added --kv-transfer-config." in said(
        "diff", "r3", "r4"
    )
    swap = said("diff", "r5", "r6")
    assert "One difference, which may be the cause: model" in swap
    assert "acme/R1-Distill-32B-bnb-4bit → acme/Distill-35B-A3B" in swap
    assert "weights 18.1 GiB → 18.6 GiB" in said("diff", "r12", "r13")
    assert "Neither run had an incident" in said("diff", "r13", tmp_path / "12-larger-offload.log")
