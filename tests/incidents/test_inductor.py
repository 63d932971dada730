import pytest

import vtrace
from support import CORPUS

NAME = "ck3" + "q7x2" * 12 + "m.py"
OTHER_NAME = "cb5" + "z4w6" * 12 + "a.py"
MODULE = """\
import torch
from torch._inductor.async_compile import AsyncCompile

def call(args):
    buf0 = empty_strided_cuda((s72, 4096), (4096, 1), torch.bfloat16)
    triton_red_fused_0.run(arg0_1, buf0, s72, 4096, stream=stream0)
    buf7 = empty_strided_cuda((s72, 25600), (25600, 1), torch.bfloat16)
"""
TRACEBACK = """\
Traceback (most recent call last):
  File "/var/cache/vllm/inductor_cache/k3/{name}", line {line}, in call
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 400.00 MiB.
"""


@pytest.fixture
def diagnose(tmp_path):
    def run(modules, line=7):
        log = tmp_path / "server.log"
        log.write_text(TRACEBACK.format(name=NAME, line=line))
        for name, text in modules.items():
            (tmp_path / name).write_bytes(text.encode())
        return vtrace.diagnose(log, *(tmp_path / name for name in modules))

    return run


@pytest.mark.parametrize("module", [MODULE, MODULE.replace("\n", "\r\n")], ids=["lf", "crlf"])
def test_the_buffer_is_read_from_the_module_and_cited_there(diagnose, module):
    diagnosis = diagnose({OTHER_NAME: MODULE.replace("25600", "512"), NAME: module})

    [incident] = diagnosis.incidents
    assert incident.signature == "inductor-buffer-oom"
    assert incident.values["shape"] == "s72, 25600"
    [buffer] = [cited for cited in incident.evidence if cited.text.startswith("buf7")]
    assert (buffer.source.endswith(NAME), buffer.line) == (True, 7)
    assert [source.kind for source in diagnosis.inputs[1:]] == ["inductor-module"] * 2


def test_a_renamed_module_is_used_with_a_note(diagnose):
    diagnosis = diagnose({"output_code.py": MODULE})

    assert diagnosis.incidents[0].values["shape"] == "s72, 25600"
    assert NAME in diagnosis.inputs[1].notes[0]


@pytest.mark.parametrize(
    ("modules", "line"),
    [
        ({OTHER_NAME: MODULE}, 7),
        ({"first.py": MODULE, "second.py": MODULE}, 7),
        ({NAME: MODULE}, 6),
    ],
    ids=["another-module", "two-renamed", "no-allocation-there"],
)
def test_no_buffer_is_guessed(diagnose, modules, line):
    assert "shape" not in diagnose(modules, line).incidents[0].values


def test_a_module_that_inductor_wrote_is_recognised_and_is_no_failure():
    diagnosis = vtrace.diagnose(CORPUS / "captured" / "inductor-module.txt")

    assert (diagnosis.inputs[0].kind, diagnosis.inputs[0].status) == ("inductor-module", "read")
    assert diagnosis.incidents == []
