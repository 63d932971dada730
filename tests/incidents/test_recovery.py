"""A diagnosis and the history agree on whether an incident is over."""

import pytest

import logs
import vtrace
from history_support import FAULT, failed, healthy, listed, store

NOT_FOUND = "OSError: acme/caht-8b is not a local folder and is not a valid model identifier"


def named(model):
    return {"model": model, "model_tag": model}


def misspelled(hour):
    opening = logs.start(f"{hour:02}:00:00", **named("acme/caht-8b")).splitlines(keepends=True)[:2]
    return "".join(opening) + logs.raw(logs.API, logs.traceback(NOT_FOUND))


def on_the_next_day(text):
    return text.replace("03-02", "03-03")


CASES = {
    "same-model": (failed(8), healthy(9), True),
    "other-model": (failed(8), healthy(9, **named("acme/other-1b")), False),
    "similar-model": (failed(8), healthy(9, **named("acme/chat-9b")), False),
    "corrected-name": (misspelled(8), healthy(9), True),
    "corrected-path": (misspelled(8), healthy(9, **named("/models/chat-8b")), True),
    "not-ready-yet": (failed(8), logs.start("09:00:00"), False),
    "crash": (healthy(8) + logs.crash(FAULT, "08:30:00"), on_the_next_day(healthy(9)), True),
    "one-of-two-models": (failed(7, **named("acme/other-1b")) + failed(8), healthy(9), False),
}


@pytest.mark.parametrize("name", CASES)
def test_in_one_log(tmp_path, name):
    before, after, is_over = CASES[name]
    (incident,) = (i for i in store(tmp_path / "a.log", before + after).incidents if i.exception)
    assert (incident.recovered, incident.history.status == "recovered") == (is_over, is_over)


@pytest.mark.parametrize("name", CASES)
def test_in_two_logs(tmp_path, name):
    before, after, is_over = CASES[name]
    store(tmp_path / "a.log", before)
    store(tmp_path / "b.log", after)
    together = vtrace.diagnose(tmp_path / "a.log", tmp_path / "b.log")
    assert [i.recovered for i in together.incidents if i.exception] == [is_over]
    assert [i["recovered"] for i in listed() if i["exception"]] == [is_over]


def test_an_unrelated_model_corrects_a_name_only_in_the_same_log(tmp_path):
    other = healthy(9, **named("acme/vision-70b"))
    store(tmp_path / "a.log", misspelled(8))
    store(tmp_path / "b.log", other)
    assert not listed()[0]["recovered"]
    incident = store(tmp_path / "a.log", misspelled(8) + other).incidents[0]
    assert (incident.recovered, incident.history.status) == (True, "recovered")
