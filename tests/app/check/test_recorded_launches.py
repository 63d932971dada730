"""Replays launches that a real vLLM judged. `python -m scripts.launches --save` records them."""

import json
from pathlib import Path

import vtrace

LINES = Path(__file__).with_name("launches.jsonl").read_text("utf-8").splitlines()
JUDGE, *ROWS = map(json.loads, LINES)


def test_the_check_agrees_with_vllm(model):
    checks = [
        (
            row,
            vtrace.check(
                row["command"], vllm_version=JUDGE["vllm"], platform=JUDGE["platform"], offline=True
            ),
        )
        for row in ROWS
    ]
    refused = [(row, check) for row, check in checks if row["refused"]]
    caught = [row for row, check in refused if check.fails_on("fatal")]
    # Only a command that vLLM itself accepted counts as a mend.
    mended = [
        row for row, c in refused if row["verdict"] == "mended" and c.command == row["corrected"]
    ]

    assert [row for row, check in checks if check.fails_on("fatal") and not row["refused"]] == []
    assert len(caught) >= 0.92 * len(refused)
    assert len(mended) >= 0.8 * len(refused)
