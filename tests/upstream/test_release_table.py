import pytest

from vtrace.upstream.renames import equivalents, renames, value_for
from vtrace.upstream.spelling import nearest
from vtrace.upstream.table import is_newer_than_table, latest_release, lifetime, release_for, span


@pytest.mark.parametrize(
    ("version", "name", "expected"),
    [
        ("0.17.0", "--swap-space", True),
        ("0.18.0+cu130", "--swap-space", False),
        ("0.17.2rc1.dev5+gabc", "--swap-space", None),
        ("0.10.1", "--kv-cache-memory-bytes", False),
        ("0.10.2rc2.dev9+gabc", "--kv-cache-memory-bytes", None),
        ("0.10.2", "VLLM_RPC_TIMEOUT", True),
        ("0.19.1", "VLLM_RPC_TIMEOUT", False),
        ("0.10.1", "--enforce-eager", True),
        ("0.99.0", "--swap-space", False),
        ("0.1.dev1+gabc", "--swap-space", None),
        ("0.14.0", "VLLM_ATTENTION_BACKEND", True),
        ("0.15.0", "VLLM_ATTENTION_BACKEND", False),
        ("0.30.0", "NCCL_DEBUG", None),
        ("0.11.0", "--compilation-config.mode", False),
        ("0.11.0", "--hf-overrides.anything", True),
    ],
)
def test_a_release_has_a_name_lacks_it_or_cannot_tell(version, name, expected):
    assert release_for(version).has(name) is expected


def test_every_renamed_setting_is_one_that_some_release_has():
    names = {name for group in renames()["names"] + renames()["switches"] for name in group}
    names |= {name for pair in renames()["pairs"] for name, _ in pair}
    known = {n for n in names if lifetime(n) or n.startswith("--hf-overrides.")}
    assert names - known == set()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--gpu-memory-utilisation", "--gpu-memory-utilization"),
        ("--tensor-paralel-size", "--tensor-parallel-size"),
        ("--trust-remote-codes", "--trust-remote-code"),
        ("--context-length", "--max-model-len"),
        ("--disable-prefix-caching", None),
        ("--min-num-seqs", None),
        ("--expert-parallel-size", None),
        ("--enable-turbo", None),
    ],
)
def test_a_slip_is_mended_but_a_different_flag_is_not(typed, meant):
    assert nearest(typed, latest_release().names("flags")) == meant


def test_a_switch_and_its_former_variable_are_the_same_setting():
    assert ("VLLM_USE_TRTLLM_ATTENTION", "0") in equivalents(
        "--attention-config.use_trtllm_attention", "false"
    )


@pytest.mark.parametrize(
    ("version", "name", "value", "expected"),
    [
        ("0.10.2", "VLLM_ATTENTION_BACKEND", "TRITON_ATTN", "TRITON_ATTN_VLLM_V1"),
        ("0.11.0", "VLLM_ATTENTION_BACKEND", "TRITON_ATTN", "TRITON_ATTN"),
        ("0.30.0", "--attention-backend", "TRITON_ATTN_VLLM_V1", "TRITON_ATTN"),
        ("0.10.0", "--tool-call-parser", "glm45", "glm4_moe"),
        ("0.30.0", "--attention-backend", "MY_PLUGIN", "MY_PLUGIN"),
    ],
)
def test_a_value_gets_the_name_that_the_release_uses(version, name, value, expected):
    assert value_for(release_for(version), name, value) == expected


@pytest.mark.parametrize(
    ("version", "name", "value", "expected"),
    [
        ("0.10.2", "VLLM_ALL2ALL_BACKEND", "allgather_reducescatter", False),
        ("0.11.0", "VLLM_ALL2ALL_BACKEND", "allgather_reducescatter", True),
        ("0.32.0", "--all2all-backend", "passthrough", False),
        ("0.32.0", "--attention-backend", "triton_attn", True),
        ("0.32.0", "--dtype", "fp16", False),
        ("0.32.0", "--quantization", "from_a_plugin", None),
        ("0.32.0", "--compilation-config.cudagraph_mode", "piecewise", True),
        ("0.32.0", "--kv-transfer-config.kv_role", "both", False),
        ("0.99.0", "--dtype", "fp16", None),
    ],
)
def test_a_release_accepts_a_value_refuses_it_or_cannot_tell(version, name, value, expected):
    assert release_for(version).accepts(name, value) is expected


@pytest.mark.parametrize(
    ("name", "section", "expected"),
    [
        ("--gpu-memory-utilization", None, {"type": "float", "gt": 0, "le": 1}),
        ("--max-model-len", None, {"type": "size_or_auto"}),
        ("--served-model-name", None, {"kind": "many", "nargs": "+"}),
        ("--compilation-config", None, {"kind": "json", "closed": True}),
        ("--quantization", None, {"deprecated_values": {"fp8": "fp8_per_tensor"}}),
        ("--speculative-config.num_speculative_tokens", None, {"type": "int", "gt": 0}),
        ("awq", "quantizations", {"min_capability": 75, "dtypes": ["bfloat16", "float16"]}),
        ("LlamaForCausalLM", "architectures", {"pp": True, "lora": True}),
    ],
)
def test_what_a_name_takes(name, section, expected):
    spec = release_for("0.32.0").spec(name, section)

    assert {key: spec.get(key) for key in expected} == expected


def test_a_variable_that_vllm_overwrites_is_known():
    assert release_for("0.19.1").has("TRITON_CACHE_DIR", "assigned_variables")
    assert not release_for("0.35.0").has("TRITON_CACHE_DIR", "assigned_variables")


def test_a_name_has_a_first_and_a_last_release():
    assert span("Qwen3_5MoeForConditionalGeneration", "architectures") == ("0.17.0", None)
    assert span("MllamaForConditionalGeneration", "architectures") == ("0.6.2", "0.10.2")
    assert span("vllm.nothing", "modules") is None


def test_only_a_later_minor_release_or_its_nightly_is_newer_than_the_table():
    major, minor, _ = map(int, latest_release().samples[0].split("."))
    newer = [f"{major}.{minor + 1}.0", f"{major}.{minor}.9rc1.dev3+gabc"]
    others = [f"{major}.{minor}.9", "0.4.0", "0.1.dev1+gabc", None]

    assert [version for version in newer + others if is_newer_than_table(version)] == newer
