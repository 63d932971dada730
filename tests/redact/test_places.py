import re

import pytest

from support import CORPUS, invoke


@pytest.mark.parametrize(
    "marked",
    [
        'File "/«opt/acme/.venv»/lib/python3.12/site-packages/vllm/a.py", line 4'.replace("»/lib", "/lib»"),
        'File "/«srv/acme»/vllm/v1/engine/core.py", line 4, in run',
        "No such file: '/«mnt/acme/run-7»/config.json', ./«acme/a.yaml», C:\\«acme\\b»",
        "vllm serve «acme/next-7b» --served-model-name «falcon2»; «next-7b» and «falcon2» failed",
        "{'model': '/«ckpt/next-7b»', 'served_model_name': ['«a-bot»']} The model `«next-7b»`",
        "[LoRAModulePath(name='«sql-v2»', path='/«adapters/sql»')]",
        "https://huggingface.co/«acme/next-7b»/resolve/main/config.json",
        "model='Qwen/Qwen3-8B', tokenizer_mode=auto, model=None, /dev/shm, /usr/lib/libcuda.so.1",
        '"POST /v1/chat/completions HTTP/1.1" 3/4 [00:01<00:00, 2.1it/s] Loading model weights',
    ],
)  # fmt: skip
def test_paths_and_private_models_are_masked_only_on_request(marked):
    text = re.sub("[«»]", "", marked)
    masked = invoke("redact", "--mask-paths", input=text).stdout
    assert re.sub(r"REDACTED_(?:PATH|MODEL)_\d+", "X", masked) == re.sub("«.*?»", "X", marked)
    assert invoke("redact", "--mask-paths", input=masked).stdout == masked
    assert invoke("redact", input=text).stdout == text


@pytest.mark.parametrize("model", ["acme/zebra-7b", "/mnt/acme/zebra-7b", "zebra"])
def test_a_report_names_neither_the_model_nor_the_folder(model, tmp_path):
    log = tmp_path / "server.log"
    failure = (CORPUS / "reconstructed" / "inductor-buffer-oom.log").read_text("utf-8")
    log.write_text(re.sub(r"Qwen/[\w.-]+", model, failure), "utf-8")
    assert "zebra" in invoke("report", log).stdout
    report = invoke("report", log, "--mask-paths").output
    assert "out of memory" in report
    assert not re.search(f"zebra|acme|{tmp_path.name}", report)
