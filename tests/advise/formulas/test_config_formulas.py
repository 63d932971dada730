import pytest

from launch_logs import start
from vtrace.app.diagnose.case import diagnose_text


def first_changes(log):
    fix = diagnose_text(log + "\n").incidents[0].fixes[0]
    return {change.name: change.new or change.action for change in fix.changes}


@pytest.mark.parametrize(
    ("given", "repaired"),
    [
        (r"\{\"a\":\"b\"\,\"n\":2\}", '{"a":"b","n":2}'),
        ("{'a': True, 'b': None}", '{"a":true,"b":null}'),
        ("'{\"a\": 1}'", '{"a":1}'),
        ("{model:org/draft-1.5b,sizes:[1,2],on:true}", '{"model":"org/draft-1.5b","sizes":[1,2],"on":true}'),
        ('{"a":', "set"),
        ("method:mtp", "set"),
    ],
)  # fmt: skip
def test_json_is_repaired_only_where_its_meaning_is_plain(given, repaired):
    log = f"vllm serve: error: argument --hf-overrides: Value {given} cannot be converted to <function loads at 0x7f>."
    assert first_changes(log) == {"--hf-overrides": repaired}


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("--task embed", {"--task": "remove", "--convert": "embed"}),
        ('--rope-scaling {"factor": 4.0}', {"--rope-scaling": "remove", "--hf-overrides": '{"rope_scaling":{"factor":4.0}}'}),
        ("--speculative-model d --num-speculative-tokens 5", {"--speculative-model": "remove", "--speculative-config": '{"model":"d","num_speculative_tokens":5}', "--num-speculative-tokens": "remove"}),
        ("--cuda-graph-sizes 1 2", {"--cuda-graph-sizes": "remove", "--cudagraph-capture-sizes": '["1", "2"]'}),
        ("--turbo 3", {"--turbo": "remove"}),
    ],
)  # fmt: skip
def test_a_removed_flag_is_replaced_by_its_successor(words, changes):
    assert first_changes(f"vllm: error: unrecognized arguments: {words}") == changes


def test_a_flag_that_is_too_new_asks_for_an_upgrade_first():
    log = "vllm: error: unrecognized arguments: --moe-backend triton --linear-backend auto\n"
    assert diagnose_text(log).incidents[0].fixes[0].command == "pip install --upgrade 'vllm>=0.22'"


@pytest.mark.parametrize(("heads", "size", "new"), [(9, 2, "1"), (64, 3, "2"), (14, 4, "2")])
def test_the_parallel_size_is_a_power_of_two_that_divides_the_heads(heads, size, new):
    log = f"ValueError: Total number of attention heads ({heads}) must be divisible by tensor parallel size ({size})."
    assert first_changes(log) == {"--tensor-parallel-size": new}


def test_a_layer_that_no_size_can_align_is_not_given_a_smaller_size():
    log = start("{'model': 'm', 'tensor_parallel_size': 2}")
    log += "ValueError: Weight input_size_per_partition = 100 is not divisible by weight quantization block_k = 128."
    assert "--tensor-parallel-size" not in first_changes(log)


def test_a_rank_above_every_allowed_one_gets_no_fix():
    log = "ValueError: LoRA rank 1024 is greater than max_lora_rank 16.\n"
    assert diagnose_text(log).incidents[0].fixes == []


@pytest.mark.parametrize(("arguments", "port"), [("", "8001"), (", 'port': 65535", "65534")])
def test_the_next_port_starts_from_the_one_in_effect(arguments, port):
    log = start(f"{{'model': 'm'{arguments}}}") + "OSError: [Errno 98] Address already in use"
    assert first_changes(log) == {"--port": port}
