from hypothesis import given, settings
from hypothesis import strategies as st

from logs import API, access, logged, ready, start, stats
from vtrace.app.diagnose.case import diagnose_text

WRONG_MODEL = logged(
    API,
    "ERROR",
    "Error with model error=ErrorInfo(message='The model `gpt-4o` does not exist.', type='NotFoundError', param='model', code=404)",
)
# Each problem's lines, for one occurrence.
PROBLEMS = {
    "api-key-rejected": access("401 Unauthorized"),
    "request-rejected": access("400 Bad Request"),
    "request-failed": access("500 Internal Server Error"),
    "model-name-not-served": WRONG_MODEL + access("404 Not Found"),
    "kv-cache-saturated": logged(
        API,
        "WARNING",
        "Sequence group 4 is preempted by PreemptionMode.RECOMPUTE mode because there is not enough KV cache space.",
    ),
}
ENDINGS = {
    None: "",
    "no-tokens-produced": stats(0, generated=9.0, running=1) + stats(10, running=1),
    "engine-stalled": stats(0, running=1) + stats(90, running=1),
}


def test_a_stray_401_does_not_hide_an_error_line():
    log = (
        start()
        + ready()
        + access("401 Unauthorized")
        + logged(API, "ERROR", "Lost the link to the cache peer")
    )
    assert [i.signature for i in diagnose_text(log).incidents] == ["api-key-rejected", None]


def test_a_possible_freeze_comes_before_a_stray_401():
    log = (
        start()
        + ready()
        + access(count=9)
        + access("401 Unauthorized")
        + ENDINGS["no-tokens-produced"]
    )
    assert diagnose_text(log).incidents[0].signature == "no-tokens-produced"


def test_a_cut_traceback_belongs_to_the_warning_that_introduces_it():
    cut = 'Error in extracting tool call from response.\nTraceback (most recent call last):\n  File "vllm/hermes_tool_parser.py", line 4, in extract'
    log = start() + ready() + access() + logged(API, "ERROR", cut)
    assert [i.signature for i in diagnose_text(log).incidents] == ["tool-call-parse-failed"]


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(sorted(PROBLEMS)), st.sampled_from([1, 2, 42])), max_size=5),
    st.sampled_from(list(ENDINGS)),
)
def test_no_lesser_incident_hides_another(problems, ending):
    middle = "".join(PROBLEMS[name] * count + access(count=5) for name, count in problems)
    diagnosis = diagnose_text(start() + ready() + middle + ENDINGS[ending])

    expected = {ending, *(name for name, _ in problems)} - {None}
    assert {incident.signature for incident in diagnosis.incidents} == expected
