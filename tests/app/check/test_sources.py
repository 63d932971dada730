import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vtrace.app.check.sources import read_launches
from vtrace.launch.script import launches_in
from vtrace.model.errors import InputError

SCRIPT = """#!/bin/bash
set -euo pipefail  # it's strict
MODEL="org/model"
LEN=${LEN:-4096}
TP=$(nvidia-smi -L | wc -l)
export VLLM_LOGGING_LEVEL=DEBUG OTHER=1
echo "starting vllm serve $MODEL"
cat <<TEXT
don't vllm serve this
TEXT
ARGS=(
  --seed 1  # a comment
  --limit-mm-per-prompt '{"image": 2}'
)
nohup vllm serve "$MODEL" \\
  --max-model-len $LEN \\
  -tp "$TP" "${ARGS[@]}" "$@" > out.log 2>&1 &
"""
MANIFEST = """apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  MODEL: org/model
  vllm.yaml: |
    seed: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  template:
    spec:
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
      volumes: [{name: config, configMap: {name: settings}}]
      containers:
        - {name: proxy, image: nginx, args: [--quiet]}
        - name: vllm
          image: vllm/vllm-openai:v0.19.1
          args:
            - $(MODEL)
            - --max-model-len
            - 4096
            - --api-key=$(KEY)
          envFrom: [{configMapRef: {name: settings}}]
          env:
            - {name: KEY, valueFrom: {secretKeyRef: {name: a, key: b}}}
          volumeMounts: [{name: config, mountPath: /etc/vllm}]
          resources: {limits: {nvidia.com/gpu: 2, memory: 64Gi}}
"""
COMPOSE = """x-base: &base
  image: vllm/vllm-openai:${TAG:-v0.20.0}
  shm_size: 2g
services:
  web: {image: nginx}
  llm:
    <<: *base
    command: >
      /models/a
      --max-model-len ${LEN}
      --seed ${SEED}
    environment: [HF_TOKEN, VLLM_PORT=1]
    volumes: ["./models:/models:ro"]
"""


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_launches(tmp_path / name)


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_script(tmp_path, ending, encoding):
    [launch] = read(tmp_path, "serve.sh", SCRIPT.replace("\n", ending), encoding)
    assert " ".join(launch.argv) == (
        "VLLM_LOGGING_LEVEL=DEBUG nohup vllm serve org/model --max-model-len 4096 -tp ${TP}"
        ' --seed 1 --limit-mm-per-prompt {"image": 2}'
    )
    assert launch.unresolved == ["$@"]
    assert [
        launch.lines[name]
        for name in ("--model", "--max-model-len", "--seed", "VLLM_LOGGING_LEVEL")
    ] == [3, 4, 12, 6]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("A=1\nif x; then A=2; fi\nvllm serve m --seed $A", "--seed ${A}"),
        ("A=1\nif x; then\nA=2\nvllm serve m --seed $A\nfi", "--seed 2"),
        ("A=1\n[ -n x ] && A=2\nvllm serve m --seed $A", "--seed ${A}"),
        ("A=1\ncase $1 in\n a) A=2;;\n *) A=3;;\nesac\nvllm serve m --seed $A", "--seed ${A}"),
        ("A=1\nf() {\n A=2\n}\nf\nvllm serve m --seed $A", "--seed ${A}"),
        ("for A in 1 2; do vllm serve m --seed $A; done", "--seed ${A}"),
        ("source env.sh\nvllm serve m --seed ${A:-1}", "--seed ${A}"),
        (': "${A:=7}"\nvllm serve m --seed $A', "--seed 7"),
        ('A="--seed 1"\nA+=" --port 2"\nvllm serve m $A $MORE', "--seed 1 --port 2"),
        ("A=(--seed 1)\nif x; then A+=(--port 2); fi\nvllm serve m ${A[@]}", "--seed 1"),
        ("vllm serve m --seed '$A' --port $(date)", "--seed $A --port ${VALUE_AT_LINE_1}"),
        ('vllm serve m --x "{\\"a\\": \\"$(echo ")")\\"}"', '--x {"a": "${VALUE_AT_LINE_1}"}'),
        ("cd x && bash -lc 'vllm serve m --seed 3' | tee log", "--seed 3"),
    ],
)
def test_only_what_is_sure_is_resolved(script, expected):
    [launch] = launches_in(script)
    assert " ".join(launch.argv) == f"vllm serve m {expected}"


def test_manifest(tmp_path):
    [launch] = read(tmp_path, "deploy.yaml", MANIFEST)
    assert launch.argv == [
        "vllm",
        "serve",
        "org/model",
        "--max-model-len",
        "4096",
        "--api-key=${KEY}",
    ]
    assert launch.argv[-1].variables == ("KEY",)
    assert launch.lines == {"--model": 5, "--max-model-len": 24, "--api-key": 25}
    assert (launch.name, launch.vllm_version, launch.gpus, launch.gpu_name) == (
        "chat/vllm",
        "0.19.1",
        2,
        "NVIDIA-L4",
    )
    assert (launch.host.memory_limit_mib, launch.host.shm_mib) == (65536, 64)
    assert launch.config_files["/etc/vllm/vllm.yaml"] == ("seed: 1\n", 7)


@pytest.mark.parametrize("style", ["|", ">"])
def test_a_shell_and_a_template_in_a_manifest(tmp_path, style):
    ending = " \\" if style == "|" else ""
    text = (
        "kind: Pod\nspec:\n  containers:\n  {{- if .Values.on }}\n  - command: [sh, -c]\n    args:\n"
        f"    - {style}\n      vllm serve {{{{ .Values.model }}}}{ending}\n      --seed 1\n"
    )
    [launch] = read(tmp_path, "pod.yaml", text)
    assert launch.argv == ["vllm", "serve", "${TEMPLATE_VALUE}", "--seed", "1"]
    assert launch.lines["--seed"] == 9


def test_compose(tmp_path):
    (tmp_path / ".env").write_text("LEN='4096' # short\n")
    [launch] = read(tmp_path, "compose.yml", COMPOSE)
    assert (
        " ".join(launch.argv)
        == "HF_TOKEN=${HF_TOKEN} VLLM_PORT=1 vllm serve /models/a --max-model-len 4096 --seed ${SEED}"
    )
    assert (launch.lines["--max-model-len"], launch.lines["--seed"]) == (10, 11)
    assert (launch.name, launch.vllm_version, launch.host.shm_mib) == ("llm", "0.20.0", 2048)
    assert launch.mounts == {"/models": tmp_path / "models"}


def test_config_file_and_other_yaml(tmp_path):
    [launch] = read(tmp_path, "c.yaml", "model: m\nmax_model_len: 5\n")
    assert (launch.argv[2], launch.lines) == ("--config", {"--model": 1, "--max-model-len": 2})
    assert read(tmp_path, "ci.yaml", "name: ci\njobs: {}\n") == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.sh", "\nvllm serve 'm\n", "a.sh: line 2 has a quote"),
        ("a.yaml", "a: [\n", "not valid YAML"),
        ("a", "\0", "not a text"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


PIECES = [
    *"$\"'`(){}\\\n;&|<=# A@",
    "vllm serve ",
    "--seed",
    "if ",
    "fi",
    "A=",
    "export ",
    "sh -c ",
    ":-",
]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_script_gives_launches_or_a_clear_error(pieces):
    try:
        assert all("serve" in launch.argv for launch in launches_in("".join(pieces)))
    except InputError as error:
        assert "line" in str(error)
