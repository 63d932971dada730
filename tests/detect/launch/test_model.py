import json

import pytest

from launch_support import (
    SHAPES,
    TINY,
    config_folder,
    findings,
    model_files,
    safetensors,
    write_folder,
)

AWQ = {"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 32}}
FP8 = {"quantization_config": {"quant_method": "fp8"}}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192}
NEW = {"architectures": ["NovelForCausalLM"], "model_type": "novel"}
TOOLS = "--enable-auto-tool-choice --tool-call-parser"
OLD = {"vllm_version": "0.10.2"}


@pytest.mark.parametrize(
    ("config", "arguments", "options", "expected"),
    [
        ({}, "", {}, ""),
        ({}, "--max-model-len 8K", {}, ""),
        ({}, "--max-model-len 8193", {}, "max-model-len-above-derived"),
        ({"rope_scaling": YARN}, "--max-model-len 32768", OLD, ""),
        ({"rope_scaling": YARN}, "--max-model-len 32768", {}, "max-model-len-above-derived"),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "--max-model-len 16384", {}, ""),
        ({}, """--max-model-len 9000 --hf-overrides '{"max_position_embeddings": 9000}'""", {}, ""),
        (
            {},
            "--no-enable-chunked-prefill --max-num-batched-tokens 4096",
            {},
            "batched-tokens-below-max-model-len",
        ),
        ({}, "-tp 4", {}, ""),
        ({}, "-tp 8", {}, "heads-not-divisible-by-tp"),
        ({}, "-tp 6", {}, "kv-heads-not-divisible-by-tp"),
        ({"intermediate_size": 190}, "-tp 4", {}, "layer-not-divisible-by-tp"),
        (AWQ, "-tp 4", {}, "quant-shape-not-aligned-with-tp?"),
        ({}, "-tp 4 -dcp 2", {}, "context-parallel-size-invalid"),
        ({}, "-tp 12 -dcp 3", {}, ""),
        ({}, "--enable-expert-parallel", {}, "expert-parallel-without-experts"),
        ({"num_local_experts": 4}, "--enable-expert-parallel", {}, ""),
        ({}, "-tp 4", {"gpus": 2}, "world-size-above-gpu-count"),
        ({}, "-tp 2 -dp 2", {"gpus": 2}, "world-size-above-gpu-count"),
        ({}, "-tp 4 --distributed-executor-backend ray", {"gpus": 2}, ""),
        ({}, "-tp 4 --nnodes 2", {"gpus": 2}, ""),
        (NEW, "", {}, "architecture-unsupported"),
        (
            NEW | {"auto_map": {"AutoConfig": "a.B"}},
            "",
            {},
            "trust-remote-code-required architecture-unsupported?",
        ),
        ({"auto_map": {"AutoConfig": "a.B"}}, "", {}, ""),
        ({"architectures": ["LlamaForTokenClassification"]}, "", {}, ""),
        (
            {"architectures": ["Qwen3_5ForConditionalGeneration"], "model_type": "qwen3_5"},
            "",
            OLD,
            "architecture-unsupported",
        ),
        ({"architectures": ["BertModel"]}, "-pp 2", {}, "pipeline-parallel-unsupported"),
        ({"architectures": ["BertModel"]}, "--runner generate", {}, "runner-unsupported-by-model"),
        ({}, "--quantization awq", {}, "checkpoint-not-quantized"),
        ({}, "--quantization fp8", {}, ""),
        ({}, "--quantization mxfp4 --dtype half", {}, ""),
        (FP8, "--dtype float32", {}, "quantization-dtype-unsupported"),
        ({"model_type": "novel"}, "", {}, "model-type-unrecognized"),
        ({}, "--config-format mistral", {}, "mistral-format-mixed"),
        (AWQ, "--quantization gptq", {}, "quantization-mismatch"),
        (AWQ, "--quantization awq_marlin", {}, ""),
        (AWQ, "", OLD, ""),
        (AWQ, "--quantization awq", OLD, "quantization-dtype-unsupported"),
        (AWQ, "", OLD | {"gpu": "T4"}, ""),
        (AWQ, "", {"gpu": "V100"}, "quantization-needs-newer-gpu"),
        (FP8, "", OLD | {"gpu": "T4"}, "quantization-needs-newer-gpu"),
        (FP8, "", {"gpu": "T4"}, ""),
        ({}, "--dtype bfloat16", {"gpu": "T4"}, "bfloat16-needs-newer-gpu"),
        ({"model_type": "gemma2"}, "--dtype half", {}, "float16-unsupported-by-model"),
        ({}, f"{TOOLS} mistral", {}, "tool-parser-tokens-missing"),
        ({}, f"{TOOLS} mistral", OLD, "tool-parser-tokens-missing?"),
        ({}, f"{TOOLS} deepseek_v3", {}, ""),
        ({}, "--tool-call-parser mistral", {}, ""),
        ({}, "--reasoning-parser deepseek_r1", {}, "reasoning-parser-tokens-missing"),
        ({}, "--reasoning-parser qwen3", {}, ""),
        ({}, "--gpu-memory-utilization 0.98", {"gpu": "L4"}, "little-gpu-headroom?"),
        ({}, "--gpu-memory-utilization 1", {}, "gpu-memory-taken"),
        ({}, "--gpu-memory-utilization 1", {"vllm_version": "0.35.0"}, ""),
        ({}, "--chat-template missing.jinja", {}, "chat-template-file-missing"),
        ({}, "--chat-template '{{ messages }}'", {}, ""),
        ({}, "--ssl-keyfile missing.pem", {}, "tls-file-missing"),
    ],
)
def test_launch_against_its_model(tmp_path_factory, config, arguments, options, expected):
    tokens = ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")  # noqa: RUF001
    folder = write_folder(tmp_path_factory.mktemp("m"), model_files(TINY | config, tokens))
    assert list(findings(f"vllm serve {folder} {arguments}", **options)) == expected.split()


SHARD = "model-00001-of-00002.safetensors"
INDEX = json.dumps({"weight_map": {"a": SHARD, "b": "model-00002-of-00002.safetensors"}}).encode()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"config.json": None}, "model-config-not-found"),
        ({"config.json": b'{"model_type": '}, "model-config-invalid"),
        (
            {"model.safetensors": b"version https://git-lfs.github.com/spec/v1\n"},
            "weights-are-lfs-pointers",
        ),
        ({"model.safetensors": safetensors({"w": 100})[:-10]}, "safetensors-corrupt"),
        ({"model.safetensors": b""}, "safetensors-corrupt"),
        ({"model.safetensors": None}, "weights-not-found?"),
        ({"model.safetensors": None, "pytorch_model.bin": b"x"}, ""),
        ({"model.safetensors": None, SHARD: safetensors({"a": 2})}, "weights-not-found"),
        (
            {
                "model.safetensors": None,
                SHARD: safetensors({"a": 2}),
                "model.safetensors.index.json": INDEX,
            },
            "weights-not-found",
        ),
        ({"tokenizer_config.json": b"{}"}, "chat-template-missing?"),
        ({"tokenizer_config.json": b"{}", "chat_template.jinja": b"x"}, ""),
        ({"tokenizer_config.json": None, "tokenizer.json": None}, "tokenizer-files-missing?"),
    ],
)
def test_incomplete_folder(tmp_path, changes, expected):
    folder = write_folder(tmp_path / "m", model_files() | changes)
    assert list(findings(f"vllm serve {folder}")) == expected.split()


def test_a_near_miss_in_a_path_is_corrected(tmp_path):
    folder = write_folder(tmp_path / "models/Tiny-Instruct", model_files())
    found = findings(f"vllm serve {tmp_path}/model/tiny-instrcut")["model-path-not-found"]
    assert json.loads(found["mend"]) == {"--model": str(folder)}
    assert (
        str(folder) in findings(f"vllm serve {folder.parent}")["model-config-not-found"]["reason"]
    )


def test_a_path_of_another_machine_is_only_a_warning():
    assert list(findings("vllm serve /vtrace-elsewhere/models/a")) == ["model-path-not-found?"]


def test_an_adapter_is_checked_against_the_rank_limit(tmp_path):
    model = write_folder(tmp_path / "m", model_files())
    adapter = write_folder(tmp_path / "a", {"adapter_config.json": b'{"r": 64}'})
    command = f"vllm serve {model} --enable-lora --lora-modules a={adapter}"
    assert list(findings(command)) == ["lora-rank-too-high"]
    assert list(findings(f"{command} --max-lora-rank 64")) == []
    assert list(findings(f"{command}/none")) == ["lora-adapter-not-found"]


def test_a_draft_model_needs_the_same_vocabulary(tmp_path):
    model = write_folder(tmp_path / "m", model_files())
    for size, expected in ((100, []), (101, ["settings-conflict"])):
        draft = config_folder(tmp_path / "d", TINY | {"vocab_size": size})
        option = json.dumps({"method": "draft_model", "model": str(draft)})
        assert list(findings(f"vllm serve {model} --speculative-config '{option}'")) == expected


def test_a_parser_of_another_family_needs_no_files():
    found = findings(f"vllm serve Qwen/Qwen3-Coder-30B {TOOLS} hermes", offline=True)
    assert "qwen3_coder" in found["tool-parser-wrong-for-model?"]["reason"]


@pytest.mark.parametrize(
    ("shape", "arguments", "gpu", "expected", "advice"),
    [
        ("Llama-3.1-8B-Instruct", "", "H100", "", ""),
        ("Llama-3.1-8B-Instruct", "", "L4", "kv-cache-too-small", "tokens, or 2 GPUs"),
        ("Llama-3.1-8B-Instruct", "--max-model-len auto", "L4", "", ""),
        (
            "Llama-3.1-8B-Instruct",
            "--max-model-len 33000",
            "L4",
            "kv-cache-too-small?",
            "too close",
        ),
        (
            "Qwen3-30B-A3B",
            "",
            "L40S",
            "weights-oom",
            "2 GPUs (--tensor-parallel-size 2), or a 4-bit",
        ),
        ("Qwen3-30B-A3B", "--gpu-memory-utilization 0.6", "H100", "no-kv-cache-memory", "4-bit"),
        (
            "Qwen3.5-27B",
            "--max-model-len 8192",
            "H100",
            "mamba-cache-blocks-exceeded",
            "1,024 sequences",
        ),
        ("Qwen3.5-27B", "--max-model-len 8192 --enforce-eager", "H100", "", ""),
    ],
)
def test_memory(tmp_path, shape, arguments, gpu, expected, advice):
    found = findings(f"vllm serve {config_folder(tmp_path, SHAPES[shape])} {arguments}", gpu=gpu)
    assert list(found) == expected.split()
    assert all(advice in values["reason"] for values in found.values())
