from rich.console import Console

from logs import crash, ready, start
from support import invoke
from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library
from vtrace.model.guidance import KnownBug, PossibleCause
from vtrace.render.incident import incident_lines

LOG = start() + ready() + crash("AttributeError: 'Batch' object has no attribute 'rows'")


def shown(**fields):
    incident = diagnose_text(LOG, builtin_library()).incidents[0].model_copy(update=fields)
    console = Console(width=200, record=True)
    for line in incident_lines(incident, 200):
        console.print(line)
    return console.export_text()


def test_a_new_bug_ends_with_how_to_report_it():
    assert "vtrace report i4" in shown(id="i4")


def test_a_known_bug_links_its_thread_and_asks_for_no_report():
    text = shown(bug=KnownBug(thread="https://example.com/1"), runbook="https://wiki.example.com/a")

    assert "https://example.com/1" in text
    assert "https://wiki.example.com/a" in text
    assert "vtrace report" not in text


def test_a_broad_message_is_not_called_confirmed_and_lists_its_causes():
    causes = [PossibleCause(cause=f"Cause {n}", check="Its size", command="ls") for n in range(4)]

    text = shown(meaning="broad", possible=causes)

    assert "several possible causes" in text
    assert "confirmed" not in text
    assert "Cause 2. Check: its size." in text
    assert "1 more cause with --verbose" in text


def test_a_report_says_that_it_looks_like_a_bug(tmp_path):
    (tmp_path / "server.log").write_text(LOG)

    assert "looks like a bug in vLLM" in invoke("report", tmp_path / "server.log").stdout
