"""What ended an incident, what was tried, and what changed since the last good run."""

from itertools import permutations

import pytest

import logs
from history_support import FAULT, OTHER_FAULT, failed, healthy, listed, said, store, write


@pytest.fixture
def diagnose(tmp_path):
    def diagnose(text):
        return said("diagnose", write(tmp_path / f"{len(list(tmp_path.iterdir()))}.log", text))

    return diagnose


def status():
    return next(i["history"]["status"] for i in listed() if i["cause"]["text"] == FAULT)


def test_what_fixed_it_is_told_when_it_returns(diagnose):
    diagnose(failed(9, max_num_seqs=64))
    assert status() == "open"
    diagnose(healthy(10, max_num_seqs=16))
    assert status() == "recovered"

    told = diagnose(failed(11, max_num_seqs=48))

    assert status() == "reopened"
    assert "What probably fixed it: --max-num-seqs 64 → 16." in told
    assert "last good run, r2, which may be the cause: --max-num-seqs 16 → 48." in told


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_order_of_diagnosis_does_not_matter(diagnose, order):
    runs = [healthy(8, seed=1), failed(9, seed=2), healthy(10, seed=3)]
    for index in order:
        diagnose(runs[index])
    assert status() == "recovered"
    assert "probably fixed it: --seed 2 → 3" in said("show", "i1")
    assert "may be the cause: --seed 1 → 2" in said("show", "i1")


@pytest.mark.parametrize(
    "other",
    [
        healthy(8),
        healthy(10, model="acme/other", model_tag="acme/other"),
        failed(10, OTHER_FAULT),
        logs.start("10:00:00"),
    ],
    ids=["earlier", "another-model", "fails-as-early", "unfinished"],
)
def test_these_runs_do_not_get_past_it(diagnose, other):
    diagnose(failed(9))
    diagnose(other)
    assert status() == "open"


def test_a_crash_is_passed_only_by_serving_and_that_can_be_taken_back(tmp_path):
    text = (
        healthy(8) + logs.crash(FAULT, "08:30:00") + logs.start("09:00:00") + logs.ready("09:01:00")
    )
    for more, expected in (("", "open"), (logs.access(), "recovered"), (logs.crash(FAULT), "open")):
        text += more
        store(tmp_path / "server.log", text)
        assert status() == expected


def test_several_changes_are_not_isolated(diagnose):
    diagnose(healthy(8))
    told = diagnose(failed(9, enforce_eager=True, max_num_seqs=4))
    assert (
        "2 changes since the last good run, r1; any may be the cause: added --enforce-eager; added --max-num-seqs 4."
        in told
    )


def test_no_change_clears_the_settings_and_a_port_is_no_suspect(diagnose):
    diagnose(healthy(8, port=8001))
    assert "they are not the cause" in diagnose(failed(9, port=8001))
    assert "No setting that affects this failure" in diagnose(failed(10, port=8002))


def test_a_log_without_its_arguments_clears_nothing(diagnose):
    diagnose(healthy(8, seed=1))
    engine = logs.logged(
        logs.ENGINE,
        "INFO",
        "Initializing a V1 LLM engine (v0.14.1) with config: model='acme/chat-8b', dtype=auto",
        "09:00:00",
    )
    told = diagnose(engine + logs.start_failure(FAULT, time="09:00:30"))
    assert "The logs do not say what changed" in told


def test_a_change_that_did_not_help_is_remembered(diagnose):
    diagnose(failed(9))
    assert "Tried in r2, and it still happened: added --enforce-eager." in diagnose(
        failed(10, enforce_eager=True)
    )


def test_a_change_that_cannot_affect_the_failure_gets_no_credit(diagnose):
    diagnose(failed(9))
    diagnose(healthy(10, chat_template="chat.jinja"))
    assert "no change that affects this failure" in said("show", "i1")
    assert "chat-template" not in said("list")
    assert "added --chat-template" in said("list", "--runs")


def test_more_free_memory_gets_the_credit_for_ending_a_shortage(diagnose):
    taken = (
        "ValueError: Free memory on device (13.58/15.99 GiB) on startup is less than desired GPU memory "
        "utilization (0.85, 13.59 GiB). Decrease GPU memory utilization or reduce GPU memory used by other processes."
    )
    free = "Free memory on device (14.66/15.99 GiB) on startup. Desired GPU memory utilization is (0.85, 13.59 GiB)."
    later = logs.start("10:00:00", chat_template="chat.jinja") + logs.logged(
        logs.ENGINE, "INFO", free
    )
    told = diagnose(failed(9, taken) + later + logs.ready())
    assert "What probably fixed it: free GPU memory 13.58 → 14.66 GiB." in told


@pytest.mark.parametrize(
    ("settings", "answers", "is_fixed"),
    [({"seed": 2}, 1, False), ({}, 90, False), ({"seed": 2}, 90, True)],
)
def test_a_run_after_an_unexplained_crash_is_a_restart_until_it_lasts(
    diagnose, settings, answers, is_fixed
):
    diagnose(healthy(8) + logs.crash(FAULT, "08:30:00"))
    diagnose(
        logs.start("09:00:00", **settings)
        + logs.ready("09:01:00")
        + logs.access(count=answers)
        + logs.stats(0)
    )
    told = said("show", "i1") + said("report", "i1")
    assert ("fixed it" in told, "restarted the server" in told) == (is_fixed, not is_fixed)


def test_a_resolved_incident_reopens_only_on_a_later_occurrence(diagnose):
    diagnose(failed(9))
    said("resolve", "i1", "--note", "reseated the [bold]card")
    diagnose(failed(9))
    diagnose(failed(7, model="acme/other", model_tag="acme/other"))
    assert status() == "resolved"

    assert "reseated the [bold]card" in diagnose(failed(10))
    assert status() == "reopened"


def test_it_stands_while_any_model_still_has_it(diagnose):
    other = {"model": "acme/other", "model_tag": "acme/other"}
    for text in (failed(8), failed(9, **other), healthy(10, **other)):
        diagnose(text)
    assert status() == "open"
    diagnose(healthy(11))
    assert status() == "recovered"
