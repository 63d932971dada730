import json

import pytest

from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library

CONTEXT = "This model's maximum context length is 8192 tokens. However, "
SPLIT = CONTEXT + "you requested {} tokens ({} in the messages, {} in the completion)."
TOO_LONG = "ValueError: " + SPLIT.format(9500, 9000, 500)


def diagnose(error, version=None, **arguments):
    start = (
        f"INFO 03-02 10:00:00 [api_server.py:9] vLLM API server version {version}\n"
        f"INFO 03-02 10:00:01 [utils.py:233] non-default args: {arguments}\n"
    )
    return diagnose_text((start if version else "") + error, builtin_library()).incidents[0]


def new_values(incident):
    return {change.name: change.new for fix in incident.fixes for change in fix.changes}


@pytest.mark.parametrize(("prompt", "output", "room"), [(192, 8192, 8000), (7000, 2000, 1192)])
def test_a_prompt_that_fits_gets_the_max_tokens_that_is_left(prompt, output, room):
    incident = diagnose(SPLIT.format(prompt + output, prompt, output))

    assert f"max_tokens to {room} or less" in incident.fixes[0].summary


def test_max_tokens_is_not_blamed_when_the_prompt_alone_is_too_long():
    assert not any("max_tokens" in fix.summary for fix in diagnose(TOO_LONG).fixes)


def test_a_prompt_that_was_not_counted_to_its_end_gives_no_figure():
    error = (
        CONTEXT + "you requested 4000 output tokens and your prompt contains at least 4193 input"
    )

    assert diagnose(error).fixes[0].summary == "In the client, lower max_tokens or leave it out"


@pytest.mark.parametrize(("version", "length"), [("0.11.0", "10240"), ("0.24.0", "auto")])
def test_a_context_that_was_cut_is_raised(version, length):
    incident = diagnose(TOO_LONG, version, model="acme/chat", max_model_len=8192)

    assert new_values(incident) == {"--max-model-len": length}


@pytest.mark.parametrize("limit", [{}, {"max_model_len": -1}])
def test_a_context_that_is_already_the_longest_is_not_raised(limit):
    assert new_values(diagnose(TOO_LONG, "0.24.0", model="acme/chat", **limit)) == {}


@pytest.mark.parametrize(
    ("version", "limit"), [("0.6.6", "image=4"), ("0.11.0", '{"image": 4}')], ids=["old", "json"]
)
def test_media_limit_is_written_as_the_release_reads_it(version, limit):
    error = "ValueError: At most 1 image(s) may be provided in one request."

    assert new_values(diagnose(error, version, model="a/b")) == {"--limit-mm-per-prompt": limit}


@pytest.mark.parametrize(
    ("served", "names"),
    [({}, "acme/chat helper"), ({"served_model_name": ["a", "b"]}, "a b helper")],
)
def test_a_requested_name_is_served_beside_those_in_use(served, names):
    error = "ERROR 03-02 10:04:01 [serving.py:9] The model `helper` does not exist."

    incident = diagnose(error, "0.24.0", model="acme/chat", **served)

    assert incident.fixes[0].command.endswith(f"--served-model-name {names}")


BODY = json.dumps({"error": {"message": '"auto" tool choice requires --enable-auto-tool-choice'}})


@pytest.mark.parametrize(
    "relayed",
    [
        BODY,
        json.dumps(json.loads(BODY), indent=2),
        json.dumps({"error": {"message": f"Hosted_vllmException - {BODY}"}}),
        f"openai.BadRequestError: Error code: 400 - {json.loads(BODY)}",
        f'Exception in thread "main" com.example.HttpException: {BODY}',
        f"data: {BODY}\n\ndata: [DONE]",
    ],
    ids=["curl", "jq", "proxy", "python", "java", "stream"],
)
def test_an_error_body_is_named_however_a_client_relays_it(relayed):
    incident = diagnose(relayed)

    assert (incident.signature, incident.severity) == ("auto-tool-choice-not-enabled", "error")


@pytest.mark.parametrize(("limit", "leads"), [(4096, True), (32768, False), (262144, False)])
def test_a_longer_context_leads_only_when_the_present_one_is_short(limit, leads):
    error = (
        f"ValueError: This model's maximum context length is {limit} tokens. However, you "
        f"requested 0 output tokens and your prompt contains at least {limit + 1} input tokens."
    )
    incident = diagnose(error, "0.19.1", model="acme/chat", max_model_len=limit)

    assert bool(incident.fixes[0].changes) is leads
    assert new_values(incident) == {"--max-model-len": "auto"}
    assert "0 output tokens" not in incident.explanation
