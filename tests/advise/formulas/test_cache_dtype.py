import pytest

from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library

LOG = """\
INFO 03-02 10:00:00 [api_server.py:1] vLLM API server version {version}
INFO 03-02 10:00:00 [utils.py:233] non-default args: {{'model': 'example/chat'{given}}}
INFO 03-02 10:00:01 [core.py:1] Initializing a V1 LLM engine (v{version}) with config: \
model='example/chat', dtype=torch.bfloat16, max_seq_len=8192, quantization={method}, \
kv_cache_dtype=fp8, device_config=cuda
NotImplementedError: FlashAttention does not support fp8 kv-cache on this device.
"""
GIVEN = ", 'kv_cache_dtype': 'fp8'"


@pytest.mark.parametrize(
    ("version", "method", "given", "offered"),
    [
        ("0.19.1", "None", GIVEN, ["auto"]),
        ("0.11.0", "modelopt", GIVEN, ["auto"]),
        ("0.19.1", "modelopt_fp4", GIVEN, ["bfloat16"]),
        ("0.19.1", "modelopt", "", ["bfloat16"]),
        ("0.19.1", "compressed-tensors", "", []),
        ("0.22.0", "compressed-tensors", "", ["bfloat16"]),
    ],
)
def test_the_offered_dtype_really_turns_the_fp8_cache_off(version, method, given, offered):
    log = LOG.format(version=version, method=method, given=given)

    incident = diagnose_text(log, builtin_library()).incidents[0]

    changes = [change for fix in incident.fixes for change in fix.changes]
    assert [change.new for change in changes if change.name == "--kv-cache-dtype"] == offered
    assert ("follows from the checkpoint" in incident.explanation) == (not given)
