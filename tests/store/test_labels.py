import pytest

import logs
import vtrace
from history_support import FAULT, OTHER_FAULT, failed, healthy, listed, said, totals, write
from support import invoke
from vtrace.app.history.remembering import remember

OTHER_MODEL = {"model": "acme/other-1b", "model_tag": "acme/other-1b"}


@pytest.fixture
def diagnose(tmp_path):
    def diagnose(name, text, *labels):
        return said(
            "diagnose", write(tmp_path / name, text), *(f"--label={each}" for each in labels)
        )

    return diagnose


def statuses(*filters):
    return {i["id"]: i["history"]["status"] for i in listed(*filters)}


def test_only_a_run_with_the_same_labels_gets_past_an_incident(diagnose):
    diagnose("a.log", failed(9), "service=chat", "env=prod")
    diagnose("b.log", healthy(10), "service=chat", "env=test")
    diagnose("c.log", healthy(11))
    assert statuses() == {"i1": "open"}
    diagnose("d.log", healthy(12, **OTHER_MODEL), "env=prod", "service=chat")
    assert statuses() == {"i1": "recovered"}
    assert "model acme/chat-8b → acme/other-1b" in said("show", "i1")


def test_a_label_filter_gives_the_status_and_count_under_that_label(diagnose):
    diagnose("a.log", failed(8), "service=chat")
    diagnose("b.log", failed(9), "service=code")
    diagnose("c.log", healthy(10), "service=chat")
    assert statuses() == statuses("--label", "service=code") == {"i1": "open"}
    assert statuses("--label", "service=chat", "--status", "open") == {}
    (chat,) = listed("--label", "service=chat")
    history = chat["history"]
    assert (chat["count"], history["status"], history["host"]) == (1, "recovered", "localhost")
    assert [e["labels"] for e in listed("--runs", "--label", "service=code")] == [
        {"service": "code"}
    ]


def test_a_stored_log_keeps_its_labels_until_it_is_given_others(diagnose):
    diagnose("a.log", failed(9))
    diagnose("b.log", healthy(10))
    for name, text, labels, status in (
        ("b.log", healthy(10), ["service=chat"], "open"),
        ("b.log", healthy(10), [], "open"),
        ("a.log", failed(9), ["service=chat"], "recovered"),
    ):
        diagnose(name, text, *labels)
        assert (statuses(), totals()) == ({"i1": status}, (2, 1, 1))


def test_filters_by_log_host_and_severity(diagnose):
    diagnose("chat.log", failed(9))
    diagnose("code.log", healthy(10) + logs.access("500 Internal Server Error", 9))
    diagnose("job.log", logs.traceback(OTHER_FAULT, file="mine/job.py"), "job=eval")
    assert list(statuses("--log", "CHAT.log")) == ["i1"]
    assert list(statuses("--log", "job.log")) == list(statuses("--label", "job=eval")) == ["i3"]
    assert list(statuses("--severity", "error")) == ["i2"]
    assert len(statuses("--host", "local", "--severity", "error", "--severity", "fatal")) == 3
    assert statuses("--host", "elsewhere") == {}


@pytest.mark.parametrize("labels", [["chat"], ["=chat"], ["service="], ['a"b=c'], ["a=1", "a=2"]])
def test_a_bad_label_is_refused(labels):
    result = invoke("diagnose", "-", *(f"--label={each}" for each in labels), input=failed(9))
    assert (result.exit_code, "--label" in result.stderr) == (2, True)


def test_several_incidents_are_resolved_together_or_not_at_all(diagnose):
    diagnose("a.log", failed(9) + failed(10, OTHER_FAULT))
    assert invoke("resolve", "i1", "i9").exit_code == 2
    assert set(statuses().values()) == {"open"}
    said("resolve", "i1", "i2", "--note", "new driver")
    assert set(statuses().values()) == {"resolved"}


def test_an_id_that_was_reported_live_stays(tmp_path):
    log = tmp_path / "server.log"
    errors = healthy(9) + logs.access("500 Internal Server Error", 9)
    remember(vtrace.diagnose(write(log, errors)), None, live=True)
    news = vtrace.diagnose(write(log, errors + logs.stats(0) + logs.crash(FAULT)))
    news.incidents = news.incidents[:1]
    remember(news, None, live=True)
    remember(
        vtrace.diagnose(write(log, log.read_text() + logs.shutdown())).model_copy(
            update={"incidents": []}
        ),
        None,
    )
    assert totals() == (1, 2, 2)
