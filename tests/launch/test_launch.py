import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launch_logs import logged, run_of, run_with, start
from vtrace import InputError
from vtrace.launch.command import apply_command, parse_command
from vtrace.launch.settings import in_effect
from vtrace.launch.writing import quote

ENGINE = "Initializing a V1 LLM engine (v0.19.1) with config: model='acme/chat', speculative_config=None, dtype=torch.bfloat16, max_seq_len=8192, tensor_parallel_size=2, quantization=None, enforce_eager=False, device_config=cuda, structured_outputs_config=StructuredOutputsConfig(backend='auto', dtype=wrong), compilation_config={'mode': <CompilationMode.NONE: 0>, 'compile_ranges_endpoints': [4096]}"


def words_in_bash(command, **env):
    script = f"printf '%s\\0' {command}"
    output = subprocess.run(["bash", "-c", script], env=env, capture_output=True, check=True)
    return output.stdout.decode().split("\0")[:-1]


def test_changed_arguments_become_a_command():
    run = run_of(start("{'model_tag': 'acme/chat', 'model': 'acme/chat', 'served_model_name': ['a', 'b'], 'enforce_eager': True, 'enable_prefix_caching': False, 'allowed_origins': ['https://a.example'], 'middleware': ['m.a', 'm.b'], 'lora_modules': [LoRAModulePath(name='sql', path='/l/sql', base_model_name=None)], 'max_model_len': -1}"))  # fmt: skip
    assert run.launch.command == (
        "vllm serve acme/chat --served-model-name a b --enforce-eager --no-enable-prefix-caching"
        """ --allowed-origins '["https://a.example"]' --middleware m.a --middleware m.b"""
        " --lora-modules sql=/l/sql --max-model-len -1"
    )
    assert (run.model, run.launch.style) == ("acme/chat", "serve")


def test_a_config_object_keeps_only_what_the_user_gave():
    run = run_of(start("{'model': 'm', 'kv_transfer_config': KVTransferConfig(kv_connector='NixlConnector', engine_id='0b1c', kv_role='kv_both', kv_port=14579, kv_connector_extra_config={}), 'compilation_config': {'mode': None, 'backend': 'inductor', 'cudagraph_mode': <CUDAGraphMode.PIECEWISE: 1>, 'local_cache_dir': '/x', 'inductor_compile_config': {'enable_auto_functionalized_v2': False}}}"))  # fmt: skip
    assert json.loads(run.launch.flags["--kv-transfer-config"]) == {
        "kv_connector": "NixlConnector",
        "kv_role": "kv_both",
    }
    assert run.launch.flags["--compilation-config"] == '{"cudagraph_mode":"PIECEWISE"}'


def test_a_namespace_loses_its_defaults():
    arguments = "args: Namespace(subparser='serve', model_tag='acme/chat', config='', host=None, port=8000, uvicorn_log_level='info', allowed_origins=['*'], model='acme/chat', config_format=<ConfigFormat.AUTO: 'auto'>, gpu_memory_utilization=0.9, max_num_seqs=8, enforce_eager=True, trust_remote_code=False, limit_mm_per_prompt={'image': 2}, dispatch_function=<function serve at 0x7f00>)"
    run = run_of(logged("vLLM API server version 0.7.3", arguments, process=""))
    assert run.launch.command == (
        "vllm serve acme/chat --max-num-seqs 8 --enforce-eager --limit-mm-per-prompt image=2"
    )
    assert run.settings["--gpu-memory-utilization"] == "0.9"


@pytest.mark.parametrize(
    "arguments",
    [
        "{'model': 'm', 'max_num_seqs': 4, 'served_model_na",
        "{'model': 'm', 'max_num_seqs': 4, 'worker_cls': <class 'a.B'>}",
        "{'model': 'm', 'max_num_seqs': 4, 'seed': __import__('os').getpid()}",
        "{'model': 'm', 'max_num_seqs': 4, 'seed': " + "[" * 5000 + "]" * 5000 + "}",
    ],
    ids=["cut", "object", "code", "deep"],
)
def test_arguments_that_cannot_all_be_read_give_no_command(arguments):
    run = run_of(start(arguments))
    assert (run.launch.complete, run.launch.command) == (False, None)
    assert run.launch.flags == {"--model": "m", "--max-num-seqs": "4"}


def test_the_engine_line_gives_settings_but_no_command():
    run = run_of(logged(ENGINE))
    assert (run.vllm_version, run.platform, run.launch.command) == ("0.19.1", "cuda", None)
    assert run.settings == {
        "--model": "acme/chat",
        "--dtype": "bfloat16",
        "--max-model-len": "8192",
        "--tensor-parallel-size": "2",
        "--enforce-eager": "false",
        "--max-num-batched-tokens": "4096",
    }


def test_stated_values_are_in_effect_and_a_draft_model_does_not_replace_them():
    lines = (
        "Resolved architecture: AcmeForCausalLM",
        "Using max model len 8192",
        "Resolved architecture: AcmeMTP",
        "Using max model len 262144",
        "Chunked prefill is enabled with max_num_batched_tokens=2048.",
        "Setting attention block size to 784 tokens to ensure that attention page size is >= mamba page size.",
    )
    run = run_of(start("{'model': 'm', 'max_model_len': -1}", "0.30.0+rocm7", *lines))
    assert (run.architecture, run.platform) == ("AcmeForCausalLM", "rocm")
    names = ("--max-model-len", "--max-num-batched-tokens", "--block-size")
    assert [run.settings[name] for name in names] == ["8192", "2048", "784"]


def test_a_run_through_llm_is_a_call():
    arguments = "non-default args: {'disable_log_stats': True, 'revision': '12345', 'model': 'm'}"
    assert run_of(logged(arguments, process="")).launch.command == (
        "from vllm import LLM; LLM(model='m', disable_log_stats=True, revision='12345')"
    )


def test_an_echoed_command_keeps_its_spelling_if_the_log_agrees():
    echo = "+ NCCL_DEBUG=INFO vllm serve m -tp 2 --max_model_len=8K\n"
    agreeing = start("{'model': 'm', 'tensor_parallel_size': 2, 'max_model_len': 8192}")
    assert run_of(echo + agreeing).launch.command == echo[2:-1]
    differing = start("{'model': 'm', 'tensor_parallel_size': 4}")
    assert run_of(echo + differing).launch.command == (
        "NCCL_DEBUG=INFO vllm serve m --tensor-parallel-size 4"
    )


@pytest.mark.parametrize(
    "echo",
    [
        "vllm serve m --port 9000 \\",
        "vllm serve $MODEL --port 9000",
        'vllm serve m --port 9000 --speculative-config {"method": "mtp"}',
    ],
)
def test_an_echo_that_is_not_the_whole_command_gives_none(echo):
    launch = run_of(f"{echo}\n{logged('vLLM API server version 0.30.0')}").launch
    assert (launch.command, launch.flags["--port"]) == (None, "9000")


def test_the_command_of_the_process_that_holds_the_port_is_not_the_launch():
    log = logged("python -m vllm.entrypoints.openai.api_server --model other", ENGINE)
    assert run_of(log).model == "acme/chat"


def test_secrets_become_variables_that_a_shell_fills_in():
    run = run_of(start("{'model': 'm', 'api_key': ['first-key', 'other-key'], 'hf_token': '***', 'model_loader_extra_config': {'s3_secret_access_key': 'hunter22', 'url': 'redis://bob:hunter33@cache:6379', 'eos_token': '</s>'}}"))  # fmt: skip
    assert not any(word in run.model_dump_json() for word in ("first-key", "other-key", "hunter"))
    filled = words_in_bash(
        run.launch.command,
        VLLM_API_KEY="k 1",
        VLLM_API_KEY_2="k2",
        HF_TOKEN="t",
        S3_SECRET_ACCESS_KEY="s",
        URL_CREDENTIALS="u:p",
    )
    assert filled[3:] == [
        *("--api-key", "k 1", "k2", "--hf-token", "t", "--model-loader-extra-config"),
        '{"s3_secret_access_key":"s","url":"redis://u:p@cache:6379","eos_token":"</s>"}',
    ]


def test_log_text_stays_text_in_a_shell():
    name = "$(echo ran) `echo ran` $HOME 'a'; b\n\x1b[2J"
    command = run_of(start(repr({"model": "m", "served_model_name": [name]}))).launch.command
    assert command.isprintable()
    assert words_in_bash(command, HOME="/home")[-1] == name


@settings(max_examples=40, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_value_is_one_word(value):
    assert words_in_bash(quote(value)) == [value]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("vllm serve m \\\r\n  -tp 2 \\ \n  -O3 2>&1 | tee a.log &", "vllm serve m -tp 2 -O3"),
        ("cd /srv && export A=1; nohup vllm serve m > a.log", "A=1 vllm serve m"),
        ("--model m --port 1 # note", "vllm serve --model m --port 1"),
        ("vllm serve $M --tokenizer ~/t --root-path '$x'", """vllm serve "$M" --tokenizer "${HOME}"/t --root-path '$x'"""),
        ("HF_TOKEN=abcdef uv run vllm serve m", 'HF_TOKEN="$HF_TOKEN" uv run vllm serve m'),
        ("A=1 sudo vllm serve m", "sudo A=1 vllm serve m"),
        ("docker run --gpus all -e A=1 vllm/vllm-openai:v0.30.0 m", "docker run -e A=1 --gpus all vllm/vllm-openai:v0.30.0 m"),
    ],
)  # fmt: skip
def test_a_command_as_people_paste_it(text, command):
    assert run_with(text).launch.command == command


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "does not start a vLLM"),
        ("python train.py", "does not start a vLLM"),
        ("vllm serve 'm", "unclosed quote"),
        ("vllm serve m -tp $(nproc)", "computes a value"),
    ],
)
def test_a_command_that_cannot_be_used_says_why(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_command(text)


def test_flags_are_known_by_their_long_positive_names():
    run = run_with("vllm serve --enforce-eager m -tp=2 --no-enable_prefix_caching --kv-cache-memory 1G -cc.mode 0 -cc.pass_config.fuse_norm_quant=false")  # fmt: skip
    assert run.launch.flags == {
        "--enforce-eager": "true",
        "--model": "m",
        "--tensor-parallel-size": "2",
        "--enable-prefix-caching": "false",
        "--kv-cache-memory-bytes": "1073741824",
        "--compilation-config": '{"mode":0,"pass_config":{"fuse_norm_quant":false}}',
    }


def test_only_variables_that_concern_vllm_are_kept():
    env = {"PATH": "/bin", "CUDA_VERSION": "13", "VLLM_PORT": "1", "HF_TOKEN": "abcdef"}
    run = run_with("vllm serve m", env=env)
    assert run.launch.env == {"VLLM_PORT": "1", "HF_TOKEN": "$HF_TOKEN"}
    assert run.secrets == ["abcdef"]


def test_a_script_gives_its_variables_and_leaves_the_logged_arguments():
    run = run_of(start("{'model': 'm'}"))
    apply_command(run, ["./start.sh", "--fast"], {"NCCL_DEBUG": "INFO"})
    assert run.launch.command == "NCCL_DEBUG=INFO vllm serve m"


@pytest.mark.parametrize(
    ("command", "version", "expected"),
    [
        ("vllm serve m", "0.19.0", "0.9"),
        ("vllm serve m", "0.20.1", "0.92"),
        ("vllm serve m", "0.35.0", "1.0"),
        ("vllm serve m --no-enable-extensible-kv-cache", "0.35.0", "0.92"),
        ("vllm serve m --device-memory-utilization 0.5", "0.35.0", "0.5"),
        ("vllm serve m", "0.19.2rc1.dev7+gabc", None),
        ("vllm serve m", None, None),
        ("vllm serve m", "0.90.0", None),
        ("vllm serve m --config a.yaml", "0.30.0", None),
        (None, "0.30.0", None),
    ],
)
def test_a_default_is_in_effect_only_where_it_is_certain(command, version, expected):
    run = run_with(command, version)
    run.platform = "cuda"
    assert in_effect(run, "--gpu-memory-utilization") == expected


def test_a_variable_that_the_log_implies_is_kept():
    warning = "WARNING 03-02 10:00:02 [model.py:9] User-specified max_model_len (9000) is greater than the derived max_model_len (n_positions=2048\n"
    assert run_of(start("{'model': 'm', 'max_model_len': 9000}") + warning).launch.command == (
        "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 vllm serve m --max-model-len 9000"
    )
