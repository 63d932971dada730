"""Going back to the release that last served the model."""

import pytest

from history_support import FAULT, failed, healthy, said, store, write

BUG = "AttributeError: 'Runner' object has no attribute 'positions'"
OTHER_MODEL = {"model": "acme/other-1b", "model_tag": "acme/other-1b"}


def on(version, text):
    return text.replace("version 0.14.1", f"version {version}")


def diagnose_after(tmp_path, earlier, fault=BUG):
    store(tmp_path / "earlier.log", earlier)
    return said("diagnose", write(tmp_path / "now.log", failed(12, fault)))


def test_without_a_known_release_the_guess_is_printed_once(tmp_path):
    assert diagnose_after(tmp_path, healthy(8)).count("If this began with an upgrade") == 1


def test_a_bug_gets_the_last_release_that_served_the_model(tmp_path):
    told = diagnose_after(tmp_path, on("0.12.0", healthy(8)) + on("0.13.0", healthy(9)))
    assert "Go back to vLLM 0.13.0, which served this model on 2025-03-02 (run r2)." in told
    assert "pip install vllm==0.13.0" in told
    assert "If this began with an upgrade" not in told
    assert "0.13.0 served this model" in said("report")


@pytest.mark.parametrize(
    ("earlier", "fault"),
    [
        (on("0.13.0", healthy(9)), FAULT),
        (on("0.13.0", healthy(9, **OTHER_MODEL)), BUG),
        (on("0.13.0", healthy(8)) + healthy(9), BUG),
        (on("0.13.0", healthy(8) + failed(9, BUG)), BUG),
        (on("0.15.0", healthy(9)), BUG),
    ],
    ids=["not-a-bug", "other-model", "this-release-worked", "it-failed-too", "newer"],
)
def test_no_release_is_offered(tmp_path, earlier, fault):
    assert "Go back" not in diagnose_after(tmp_path, earlier, fault)
