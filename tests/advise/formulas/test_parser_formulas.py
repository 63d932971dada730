import pytest

from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library
from vtrace.upstream.parser_families import families
from vtrace.upstream.table import lifetime

NO_PARSER = "TypeError: Error: --enable-auto-tool-choice requires --tool-call-parser"
NO_THINK_TOKENS = "RuntimeError: Step3 reasoning parser could not locate think end token"
BAD_CALL = "ERROR 03-02 10:04:01 [parser.py:148] Error in extracting tool call from response."


def first_changes(error, version="0.30.0", **arguments):
    log = (
        f"INFO 03-02 10:00:00 [api_server.py:9] vLLM API server version {version}\n"
        f"INFO 03-02 10:00:01 [utils.py:233] non-default args: {arguments}\n{error}\n"
    )
    incident = diagnose_text(log, builtin_library()).incidents[0]
    return {change.name: change.new or change.action for change in incident.fixes[0].changes}


@pytest.mark.parametrize(
    ("model", "parser"),
    [
        ("unsloth/DeepSeek-R1-Distill-Qwen-32B-bnb-4bit", "hermes"),
        ("deepseek-ai/DeepSeek-R1-Distill-Llama-8B", "llama3_json"),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "hermes"),
        ("deepseek-ai/DeepSeek-R1-0528", "deepseek_v3"),
        ("NousResearch/Hermes-3-Llama-3.1-8B", "hermes"),
        ("Qwen/Qwen3-8B", "hermes"),
        ("Qwen/Qwen3.5-9B", "qwen3_coder"),
        ("/srv/qwen3/Mistral-Small-3.2-24B", "mistral"),
        ("/cache/models--openai--gpt-oss-20b/snapshots/6cee5e81", "openai"),
    ],
)
def test_tool_parser_follows_the_tokenizer_and_not_the_brand(model, parser):
    assert first_changes(NO_PARSER, model=model) == {"--tool-call-parser": parser}


@pytest.mark.parametrize(
    ("architecture", "parser"), [("Qwen2ForCausalLM", "hermes"), ("LlamaForCausalLM", "set")]
)
def test_a_nameless_model_is_placed_only_by_a_telling_architecture(architecture, parser):
    error = f"INFO 03-02 10:00:02 [model.py:7] Resolved architecture: {architecture}\n{NO_PARSER}"

    assert first_changes(error, model="/models/current") == {"--tool-call-parser": parser}


@pytest.mark.parametrize(("version", "parser"), [("0.11.0", "hermes"), ("0.24.0", "granite4")])
def test_only_a_parser_of_the_release_is_offered(version, parser):
    changes = first_changes(NO_PARSER, version, model="ibm-granite/granite-4.0-h-small")

    assert changes == {"--tool-call-parser": parser}


@pytest.mark.parametrize(
    ("model", "change"), [("Qwen/QwQ-32B", "deepseek_r1"), ("Qwen/Qwen2.5-7B-Instruct", "remove")]
)
def test_reasoning_parser_is_swapped_or_dropped(model, change):
    changes = first_changes(NO_THINK_TOKENS, model=model, reasoning_parser="step3")

    assert changes == {"--reasoning-parser": change}


def test_an_equivalent_parser_is_left_alone():
    assert first_changes(BAD_CALL, model="Qwen/Qwen3-Coder-30B", tool_call_parser="qwen3_xml") == {}


@pytest.mark.parametrize(
    ("given", "model", "changes"),
    [
        ("Llama3-JSON", "acme/chat", {"--tool-call-parser": "llama3_json"}),
        ("qwen", "Qwen/Qwen2.5-7B-Instruct", {"--tool-call-parser": "hermes"}),
        ("glm47", "zai-org/GLM-4.7", {}),
    ],
)
def test_a_refused_name_is_respelt_replaced_or_needs_an_upgrade(given, model, changes):
    choices = "{ glm45,hermes,llama3_json }"
    error = f"KeyError: 'invalid tool call parser: {given} (chose from {choices})'"

    assert first_changes(error, "0.11.0", model=model, tool_call_parser=given) == changes


def test_every_parser_in_the_table_is_in_some_release():
    named = [(name, "tool_parsers") for family in families() for name in family.tool]
    named += [(name, "reasoning_parsers") for family in families() for name in family.reasoning]

    assert [name for name, section in named if lifetime(name, section) is None] == []
