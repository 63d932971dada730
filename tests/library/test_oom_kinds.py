"""One message, many faults: each mix of phase, frame and figures has exactly one owner."""

import itertools

import pytest

from memory_logs import report, traceback
from vtrace.app.diagnose.reading import SourceReader
from vtrace.library.library import builtin_library
from vtrace.library.matching import match_event

STEPS = {
    "load_model": "weights-oom",
    "profile_run": "profiling-oom",
    "initialize_kv_cache": "kv-cache-allocation-oom",
    "capture_model": "graph-capture-oom",
    "compile_or_warm_up_model": "warmup-oom",
    "run_busy_loop": "serving-oom",
}
BUFFER = "call|buf1 = empty_strided_cuda((s0, 4096), (4096, 1), torch.float16)"
KERNEL = "vllm/layers/fla/ops/chunk_o.py:chunk_fwd_o"
PLACES = [
    *itertools.product(list(STEPS)[1:2] + list(STEPS)[3:], [BUFFER, KERNEL, "_dummy_sampler_run"]),
    *itertools.product(STEPS, ["forward"]),
    ("profile_run", "generate_and_run_autotune_block"),
    ("profile_run", "capture_end"),
    ("run_busy_loop", "_get_prompt_logprobs_dict"),
    ("run_busy_loop", "wake_up"),
]


def owners(step, frame, **figures):
    reader = SourceReader("-", builtin_library())
    reader.feed(f"{traceback(step, frame)}\n{report(**figures)}\n".encode())
    (log,) = reader.finish().logs
    matches = match_event(
        builtin_library(), log, log.events[0], lambda m: not m.signature.outside_vllm
    )
    return [match.signature.id for match in matches if not match.signature.general]


@pytest.mark.parametrize(("step", "signature"), STEPS.items())
def test_the_phase_decides(step, signature):
    assert owners(step, "forward") == [signature]


@pytest.mark.parametrize("figures", [{}, {"others": 12}, {"idle": "4.00 GiB"}], ids=str)
@pytest.mark.parametrize(("step", "frame"), PLACES)
def test_no_two_signatures_tie(step, frame, figures):
    assert len(owners(step, frame, **figures)) == 1
