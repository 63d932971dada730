import gzip
import json
import random

import pytest

import logs
import vtrace
from history_support import (
    FAULT,
    OTHER_FAULT,
    db_path,
    failed,
    healthy,
    listed,
    said,
    store,
    totals,
    write,
)
from support import CORPUS, invoke
from vtrace.app.diagnose.case import diagnose_text
from vtrace.app.history.browsing import dossier
from vtrace.app.history.remembering import recall, remember


@pytest.fixture
def log(tmp_path):
    return tmp_path / "server.log"


def test_an_incident_is_shown_after_its_log_has_gone(log):
    stored = store(log, failed(9))
    log.unlink()

    assert (stored.runs[0].id, stored.incidents[0].id) == ("r1", "i1")
    assert FAULT in said("show", "i1")
    assert "Starting to load model" in said("show", "i1", "--verbose")
    shown = json.loads(invoke("show", "i1", "--format", "json").stdout)
    assert shown["incidents"] == stored.model_dump(mode="json")["incidents"]
    assert shown["runs"] == stored.model_dump(mode="json")["runs"]


def test_a_healthy_run_is_stored(log):
    store(log, healthy(9, max_num_seqs=7))
    assert totals() == (1, 0, 0)
    assert "--max-num-seqs 7" in said("show", "r1")
    assert "No failure found" in said("show", "r1")


def test_other_pids_times_and_sizes_are_one_incident(tmp_path):
    store(tmp_path / "a.log", failed(9, "RuntimeError: lost 3.5 GiB at 0x7f01"))
    again = failed(10, "RuntimeError: lost 18 MiB at 0x7fee").replace("pid=20", "pid=99")
    incident = store(tmp_path / "b.log", again).incidents[0]
    assert (incident.id, incident.history.seen_before) == ("i1", 1)
    assert [i["count"] for i in listed()] == [2]


def test_the_same_log_adds_nothing_however_it_comes(tmp_path, log):
    text = failed(9) + failed(10) + healthy(11)
    first = store(log, text)
    before = db_path().read_bytes()
    assert store(log, text) == first
    assert db_path().read_bytes() == before

    store(tmp_path / "copy.log.gz", gzip.compress(text.encode()))
    remember(diagnose_text(text), None)
    assert totals() == (3, 1, 2)
    assert first.incidents[0].history.seen_before == 0


def test_an_older_copy_or_the_tail_takes_nothing_back(tmp_path, log):
    text = healthy(9) + logs.crash(FAULT)
    store(log, text)
    store(tmp_path / "early.log", healthy(9))
    store(tmp_path / "tail.log", logs.crash(FAULT))
    assert totals() == (1, 1, 1)
    assert recall("r1", None).runs[0].outcome == "crashed"


@pytest.mark.parametrize("piped", [False, True])
def test_a_log_stored_at_every_line_ends_as_if_stored_once(log, piped):
    text = (
        "$ vllm serve acme/chat-8b\n"
        + failed(8)
        + failed(9, OTHER_FAULT)
        + healthy(10)
        + logs.crash(FAULT)
    )
    lines = text.splitlines(keepends=True)
    for end in range(1, len(lines) + 1):
        grown = "".join(lines[:end])
        remember(diagnose_text(grown), None) if piped else store(log, grown)
    assert totals() == (3, 3, 3)
    assert [(i["cause"]["text"], i["count"]) for i in listed()] == [
        (FAULT, 1),
        (OTHER_FAULT, 1),
        (FAULT, 1),
    ]


def test_a_log_that_was_rotated_as_it_grew_is_one_run(tmp_path, log):
    store(log, healthy(9))
    old = write(tmp_path / "server.log.1", healthy(9))
    for text in (logs.stats(10), logs.stats(10) + logs.crash(FAULT)):
        remember(vtrace.diagnose(old, write(log, text)), None)
    assert totals() == (1, 1, 1)


def test_more_failed_requests_raise_the_count(log):
    for count in (4, 9, 9):
        store(log, healthy(9) + logs.access("500 Internal Server Error", count))
    assert [i["count"] for i in listed()] == [9]


@pytest.mark.parametrize(
    "second",
    [failed(10), failed(9, OTHER_FAULT), failed(9).replace("pid=10", "pid=11")],
    ids=["later", "other-fault", "other-pid"],
)
def test_a_file_written_over_by_another_run_keeps_both(log, second):
    store(log, failed(9))
    store(log, second)
    assert totals()[::2] == (2, 2)


def test_pasted_errors_have_no_run_and_are_told_apart(log):
    for text in (FAULT, OTHER_FAULT, FAULT):
        store(log, logs.traceback(text, file="mine/job.py"))
    assert totals() == (0, 2, 2)
    assert recall(None, None).incidents[0].cause.text == FAULT


def test_the_latest_incident_is_the_one_last_diagnosed(tmp_path):
    store(tmp_path / "new.log", failed(15))
    store(tmp_path / "old.log", failed(9, OTHER_FAULT))
    assert recall(None, None).incidents[0].cause.text == OTHER_FAULT


def test_a_year_is_taken_from_the_file_even_across_new_year(log):
    store(log, failed(9).replace("03-02", "12-31") + healthy(9).replace("03-02", "01-01"))
    assert [entry["time"] for entry in listed("--runs")] == [
        "2025-01-01 09:00:00",
        "2024-12-31 09:00:00",
    ]


def test_every_corpus_log_is_stored_once_and_can_be_shown():
    diagnoses = [vtrace.diagnose(path) for path in sorted(CORPUS.rglob("*.log"))]
    for diagnosis in diagnoses:
        remember(diagnosis, None)
    before = totals()
    random.Random(1).shuffle(diagnoses)
    for diagnosis in diagnoses:
        # Composed logs may share their first lines, and so pass for early copies of one another.
        for incident in (i for i in remember(diagnosis, None).incidents if i.id):
            assert recall(incident.id, None).incidents[0].fingerprint == incident.fingerprint
    assert totals() == before


def test_keys_and_prompts_never_reach_the_file(log):
    key, token = "kq83hs71mmz0", "hf_" + "aB3dE5" * 6
    prompt = logs.logged(
        logs.API, "INFO", "Received request c-1: prompt: 'my diary says', params: x"
    )
    stray = logs.logged(logs.API, "INFO", f"the client sent {key} and {token}")
    text = logs.start(api_key=[key]) + logs.ready() + logs.access(count=50) + prompt + stray
    store(log, text + logs.crash(f"ValueError: refused {key}"))
    said("resolve", "i1", "--note", f"set HF_TOKEN={token}")

    kept = db_path().read_bytes().decode(errors="replace")
    assert "the client sent" in kept
    assert [secret for secret in (key, token, "diary") if secret in kept] == []


@pytest.mark.parametrize("pieces", [3, 60])
def test_the_tail_of_a_split_prompt_is_not_stored(log, pieces):
    def cri(text, flag="F"):
        return "".join(
            f"2025-03-02T10:00:01.5Z stdout {flag} {line}\n" for line in text.splitlines()
        )

    head = logs.logged(logs.API, "INFO", "Received request c-1: prompt: 'dear ")
    prompt = cri(head, "P") + cri("diary\n" * pieces, "P") + cri("diary', params: x")
    store(log, cri(healthy(9)) + prompt + cri(logs.crash(FAULT)))
    assert len(dossier("i1", None, occurrences=1).excerpt.lines) > 5
    assert b"diary" not in db_path().read_bytes()


def test_a_piped_log_keeps_its_cited_lines():
    incident = remember(diagnose_text(failed(9)), None).incidents[0]
    excerpt = dossier("i1", None, occurrences=1).excerpt
    assert (excerpt.path, excerpt.lines[incident.cause.line]) == (None, FAULT)
