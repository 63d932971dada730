import pytest
import yaml

from launch_logs import start
from vtrace import VtraceError
from vtrace.app.diagnose.case import diagnose_text
from vtrace.render.deployment import fix_as

FAILURE = "ValueError: Total number of attention heads (28) must be divisible by tensor parallel size (8).\n"
WHOLE = "+ NCCL_DEBUG=INFO vllm serve m\n" + start(
    "{'model': 'm', 'api_key': ['hunter2222'], 'served_model_name': ['a$(B)', 'no'], 'tensor_parallel_size': 8, 'enable_prefix_caching': False, 'hf_overrides': {'a': 1}}"
)


def printed(log, form):
    return fix_as(diagnose_text(log + FAILURE), form)


def arguments(secret):
    return [
        *("m", "--api-key", secret, "--served-model-name", "a$$(B)", "no"),
        *("--tensor-parallel-size", "4", "--no-enable-prefix-caching", "--hf-overrides", '{"a":1}'),
    ]


def test_kubernetes_takes_secrets_from_a_secret():
    reference = {"secretKeyRef": {"name": "vllm", "key": "VLLM_API_KEY"}}
    assert yaml.safe_load(printed(WHOLE, "kubernetes")) == {
        "command": ["vllm", "serve"],
        "args": arguments("$(VLLM_API_KEY)"),
        "env": [
            {"name": "VLLM_API_KEY", "valueFrom": reference},
            {"name": "NCCL_DEBUG", "value": "INFO"},
        ],
    }


def test_compose_takes_secrets_from_the_environment():
    assert yaml.safe_load(printed(WHOLE, "compose")) == {
        "entrypoint": ["vllm", "serve"],
        "command": arguments("${VLLM_API_KEY}"),
        "environment": {"NCCL_DEBUG": "INFO"},
    }


def test_a_config_file_leaves_secrets_and_variables_to_the_command():
    text = printed(WHOLE, "config")
    assert yaml.safe_load(text) == {
        "model": "m",
        "served-model-name": ["a$(B)", "no"],
        "tensor-parallel-size": 4,
        "no-enable-prefix-caching": True,
        "hf-overrides": '{"a":1}',
    }
    assert "NCCL_DEBUG=INFO" in text
    assert '"$VLLM_API_KEY"' in text


@pytest.mark.parametrize(("version", "reads_lists"), [("0.10.0", False), ("0.10.2", True)])
def test_a_list_stays_in_the_command_of_a_release_that_cannot_read_it(version, reads_lists):
    arguments = "{'model': 'm', 'served_model_name': ['a', 'b'], 'tensor_parallel_size': 8}"
    text = printed(start(arguments, version), "config")

    assert ("served-model-name" in yaml.safe_load(text)) == reads_lists
    assert ("command: --served-model-name a b" in text) != reads_lists


def test_a_launch_that_is_partly_known_gives_the_changes_alone():
    text = printed("", "kubernetes")
    assert yaml.safe_load(text) == {"args": ["--tensor-parallel-size", "4"]}
    assert "keep every other setting" in text


@pytest.mark.parametrize(
    "log", [WHOLE, "vllm serve: error: argument --port: expected one argument\n"]
)
def test_without_a_setting_to_change_it_says_so(log):
    with pytest.raises(VtraceError, match=r"no failure|no flag"):
        fix_as(diagnose_text(log), "compose")
