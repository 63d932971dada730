import json
import sys
from pathlib import Path

import pytest

import vtrace
from support import invoke

FOR = ("--vllm-version", "0.32.0", "--gpu", "H100", "--offline")
SERVE = ("--", "vllm", "serve", "model")
MANIFEST = """\
kind: Pod
metadata: {name: chat}
spec:
  containers:
    - name: vllm
      image: vllm/vllm-openai:v0.11.0
      args:
        - --model=acme/chat
        - --swap-space
        - "4"
        - --port=$(PORT)
"""


def checked(*words):
    return json.loads(invoke("check", "--format", "json", *FOR, *words).stdout)


def test_every_problem_comes_at_once_with_one_command(model):
    result = invoke("check", *FOR, *SERVE, "-tp", "2", "--max-model-len", "32k", "--dtype", "bf16")

    assert result.exit_code == 1
    assert "This launch will not start: 3 problems" in result.stdout
    assert "  vllm serve model -tp 1 --max-model-len 8192 --dtype bfloat16\n" in result.stdout


def test_a_good_launch_has_an_estimate_and_no_command(model):
    check = checked(*SERVE)

    assert (check["problems"], check["command"]) == ([], None)
    assert check["memory"]["kv_cache_tokens"] > 1_000_000
    assert invoke("check", *FOR, *SERVE).exit_code == 0


def test_a_warning_fails_only_on_request(model, monkeypatch):
    monkeypatch.setenv("VLLM_USE_V1", "1")

    assert invoke("check", *FOR, *SERVE).exit_code == 0
    assert invoke("check", "--fail-on", "warning", *FOR, *SERVE).exit_code == 1
    assert checked(*SERVE)["command"] == "env -u VLLM_USE_V1 vllm serve model"


def test_inherited_variables_and_secrets_stay_out_of_the_output(model, monkeypatch):
    monkeypatch.setenv("NCCL_DEBUG", "INFO")
    check = checked(*SERVE, "--api-keys", "sk-0123456789abcdef")

    assert "0123456789abcdef" not in json.dumps(check)
    assert check["command"].startswith("vllm serve model --api-key ")


def test_a_config_file_is_corrected_by_line(model):
    Path("serve.yaml").write_text("seed: 1\ndtype: bf16\nenforce-eager: false\n")
    in_file = checked(*SERVE, "--config", "serve.yaml")
    in_command = checked(*SERVE, "--config", "serve.yaml", "--dtype", "half", "--max-num-seqs", "0")

    assert [problem["place"] for problem in in_file["problems"]] == ["serve.yaml:2"]
    assert in_file["command"] == "vllm serve model --seed 1 --dtype bfloat16 --no-enforce-eager"
    assert in_command["command"] == "vllm serve model --config serve.yaml --dtype half"


def test_a_broken_config_file_is_fatal(model):
    Path("serve.yaml").write_text("seed: [1\n")
    (problem,) = checked(*SERVE, "--config", "serve.yaml")["problems"]

    assert (problem["signature"], problem["severity"]) == ("config-file-unreadable", "fatal")


def test_a_manifest_is_checked_for_its_image_or_for_an_upgrade(model):
    Path("pod.yaml").write_text(MANIFEST)
    upgrade = vtrace.check(Path("pod.yaml"), vllm_version="0.35.0", offline=True)

    assert vtrace.check("pod.yaml", offline=True).problems == []
    assert [(p.setting, p.place) for p in upgrade.problems] == [("--swap-space", "pod.yaml:10")]
    assert "--port: its value comes from a variable" in upgrade.not_checked
    printed = invoke("check", "pod.yaml", *FOR, "--as", "kubernetes").stdout
    assert "- --port=$(PORT)" in printed
    assert "secretKeyRef" not in printed


def test_the_hook_passes_over_other_files(model):
    Path("pod.yaml").write_text(MANIFEST)
    Path("chart.yaml").write_text("image: {{ .Values.vllm.image }}\n{{ if x }}\n")
    Path("other.yaml").write_text("a: [\n")

    assert invoke("check", "--skip-others", *FOR, "other.yaml", "chart.yaml").exit_code == 0
    assert invoke("check", "--skip-others", *FOR, "other.yaml", "pod.yaml").exit_code == 1
    assert invoke("check", *FOR, "other.yaml").exit_code == 2


def test_several_launches_are_checked_apart(model):
    Path("both.sh").write_text("vllm serve model --seed x &\nvllm serve model\n")
    check = checked("both.sh")

    assert [len(launch["problems"]) for launch in check["launches"]] == [1, 0]
    assert len(check["problems"]) == 1


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ((), "give files, or a command"),
        (("--", "python", "train.py"), "does not start a vLLM server"),
        (("missing.yaml",), "cannot read missing.yaml"),
        (("--vllm-version", "new", *SERVE), "not a vLLM version"),
    ],
)
def test_unusable_input_says_why(model, words, says):
    result = invoke("check", *words)

    assert (result.exit_code, says in result.stderr) == (2, True)


@pytest.mark.parametrize(("options", "is_started"), [((), True), (("--strict",), False)])
def test_run_checks_first(model, monkeypatch, options, is_started):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    server = Path("vllm").absolute()
    server.write_text(f"#!{sys.executable}\nopen('started', 'w')\n")
    server.chmod(0o755)
    words = (server, "serve", "model", "--host", "127.0.0.1", "--port", "0", "--seed", "x")

    result = invoke("run", "--no-store", "--no-watch", "--log", "log", *options, "--", *words)

    assert f"vtrace run -- {server} serve model --host 127.0.0.1 --port 0\n" in result.stderr
    assert Path("started").exists() == is_started
    assert result.exit_code == (0 if is_started else 1)
