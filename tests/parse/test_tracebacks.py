import pytest

from vtrace.app.diagnose.reading import SourceReader
from vtrace.library.library import builtin_library
from wrapping import ANSWERED, API, START, as_bytes, diagnose_lines

HEADING = "Traceback (most recent call last):"
FRAME = ['  File "/app/main.py", line 3, in <module>', "    run()", "    ^^^^^"]


def reader_of(lines):
    reader = SourceReader("-", builtin_library())
    reader.feed(as_bytes(lines))
    return reader


def records(lines):
    return [e for log in reader_of(lines).finish().logs for e in log.events if e.kind != "line"]


def chains(lines):
    return [[statement.text for statement in event.chain] for event in records(lines)]


def test_frames_keep_their_code_and_line_numbers():
    (event,) = records([HEADING, *FRAME, '  File "b.py", line 1, in run', "Boom"])

    frames = [(frame.number, frame.code, frame.code_number) for frame in event.chain[0].frames]
    assert frames == [(2, "run()", 3), (5, "", 0)]
    assert (event.chain[0].exception, event.end_line) == ("Boom", 6)


def test_chained_exceptions_are_one_record():
    link = "During handling of the above exception, another exception occurred:"

    (event,) = records(
        [HEADING, *FRAME, "KeyError: 1", "", link, "", HEADING, *FRAME, "OSError: 2"]
    )

    assert [(s.text, s.handled) for s in event.chain] == [
        ("KeyError: 1", True),
        ("OSError: 2", False),
    ]


def test_a_message_of_several_paragraphs_does_not_break_the_chain():
    link = "The above exception was the direct cause of the following exception:"
    first = [HEADING, *FRAME, "HubError: 403.", "", "Cannot access it.", "Ask for access."]

    assert chains([*first, "", link, "", HEADING, *FRAME, "OSError: 2", "", "Why is that?"]) == [
        ["HubError: 403.\nCannot access it.\nAsk for access.", "OSError: 2"]
    ]


def test_an_exception_group_gives_its_members():
    lines = [
        f"  + Exception Group {HEADING}",
        *(f"  | {line}" for line in FRAME),
        "  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)",
        "  +-+---------------- 1 ----------------",
        *(f"    | {line}" for line in (HEADING, *FRAME, "ValueError: inner")),
        "    +------------------------------------",
    ]

    assert chains(lines) == [["ValueError: inner"]]


def test_interleaved_processes_stay_apart():
    lines = [
        f"(W{n} pid={n}) {text.format(n)}"
        for text in (HEADING, *FRAME, "OSError: {}x")
        for n in (1, 2)
    ]

    assert [event.count_by_process for event in records(lines)] == [{"W1": 1, "W2": 1}]


def test_a_cpp_abort():
    lines = [
        "terminate called after throwing an instance of 'c10::DistBackendError'",
        "  what():  the watchdog gave up",
        "frame #0: c10::Error::Error() + 0x96",
        "Aborted (core dumped)",
    ]

    (event,) = records(lines)

    statement = event.chain[0]
    assert (event.kind, statement.exception) == ("native", "c10::DistBackendError")
    assert (statement.text, len(statement.frames)) == ("what():  the watchdog gave up", 1)


def test_a_segfault_dump():
    lines = [
        "!!!!!!! Segfault encountered !!!!!!!",
        '  File "<unknown>", line 0, in cuLaunchKernel',
    ]

    assert [(e.kind, len(e.chain[0].frames)) for e in records(lines)] == [("native", 1)]


@pytest.mark.parametrize(
    "after",
    [
        "srun: error: node1: task 0: Exited with exit code 1",
        "slurmstepd: error: Detected 1 oom_kill event",
        "Killed",
        "Segmentation fault (core dumped)",
        "./run.sh: line 4:    77 Killed      vllm serve m",
        "[1]+  Exit 1      vllm serve m",
        "/usr/lib/python3.12/multiprocessing/resource_tracker.py:254: UserWarning: leaked",
        "vllm-1 exited with code 1",
        "root@gpu1:/app# ls",
    ],
)
def test_a_message_ends_where_the_shell_speaks(after):
    assert chains([HEADING, *FRAME, "OSError: one", "two", after]) == [["OSError: one\ntwo"]]


@pytest.mark.parametrize("line", ["re.error: bad escape", "otter._lib.xOtterLibException: no"])
def test_a_class_that_starts_in_lower_case(line):
    assert chains([line]) == [[line]]


def test_a_loggers_name_is_no_class():
    assert chains(["uvicorn.error: Application startup complete."]) == []


@pytest.mark.parametrize("start", ["", f"{HEADING} ", f"{HEADING}\n  "])
def test_a_traceback_pasted_as_one_line(start):
    line = 'File "a.py", line 5, in send raise ConnectionError(e) otter.ConnectionError: refused'

    assert chains([start + line]) == [["otter.ConnectionError: refused"]]


@pytest.mark.parametrize(
    ("code", "chain"),
    [('raise ValueError("No otter fits', ['raise ValueError("No otter fits']), ("raise error", [])],
)
def test_a_traceback_cut_below_its_raise(code, chain):
    assert chains([HEADING, FRAME[0], f"    {code}"]) == [chain]


def test_a_class_from_a_module_of_errors_opens_a_record():
    lines = ["torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:", "TypeError: x"]

    assert chains(lines) == [["\n".join(lines)]]


@pytest.mark.parametrize("seconds", ["00 00 00", "00 07 31"])
def test_a_loggers_next_record_is_not_part_of_the_message(seconds):
    lines = [
        f"{API}ERROR 03-02 10:01:{second} [serving.py:12] {text}"
        for second in seconds.split()
        for text in ("Error in request:", HEADING, *FRAME, "OSError: x")
    ]

    (event,) = records(lines)

    assert (event.chain[0].text, event.count_by_process) == ("OSError: x", {"APIServer": 3})


def test_settling_closes_a_finished_traceback_and_no_other():
    reader = reader_of(
        [*(f"(A pid=1) {t}" for t in (HEADING, *FRAME, "OSError: x")), HEADING, *FRAME]
    )
    assert reader.snapshot().logs[0].events == []

    reader.settle()

    assert [event.chain[0].text for event in reader.snapshot().logs[0].events] == ["OSError: x"]


def test_an_import_failure_after_a_stopped_run_is_a_run_of_its_own():
    stop = f"{API}INFO 03-02 10:05:00 [launcher.py:110] Shutting down FastAPI HTTP server."
    failure = [
        HEADING,
        '  File "/opt/venv/bin/vllm", line 4, in <module>',
        '  File "/opt/venv/lib/python3.12/site-packages/vllm/__init__.py", line 14, in <module>',
        "ModuleNotFoundError: No module named 'otter'",
    ]

    diagnosis = diagnose_lines([*START, ANSWERED, stop, *failure])

    runs = [(run.outcome, run.line, run.end_line) for run in diagnosis.runs]
    assert runs == [("stopped", 1, 8), ("failed-to-start", 9, 12)]
    assert diagnosis.incidents[0].cause.text == failure[-1]
