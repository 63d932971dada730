import pytest

from memory_logs import diagnosis_of, info, report, start
from vtrace.parse.allocations import read_report


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            [
                "Loading model weights took 14.9595 GB",
                "the current vLLM instance can use total_gpu_memory (23.55GiB) x "
                "gpu_memory_utilization (0.90) = 21.19GiB",
                "model weights take 14.96GiB; non_torch_memory takes 0.08GiB; PyTorch activation "
                "peak memory takes 1.23GiB; the rest of the memory reserved for KV Cache is 4.92GiB.",
            ],
            {
                "total_gib": 23.55,
                "weights_gib": 14.96,
                "activations_gib": 1.23,
                "kv_cache_gib": 4.92,
            },
        ),
        (
            ["Available KV cache memory: 9.10 GiB", "Available KV cache memory: -0.25 GiB"],
            {"kv_cache_gib": -0.25},
        ),
        (
            [
                "Model loading took 30.0 GiB memory and 2.0 seconds",
                "Free memory on device (78.6/79.2 GiB) on startup. Desired GPU memory utilization "
                "is (0.92, 72.86 GiB). Actual usage is 31.1 GiB for consumed memory (weights + "
                "non-torch), 2.2 GiB for peak activation, and 0.7 GiB for CUDAGraph memory. Current "
                "kv cache memory in use is 38.9 GiB.",
            ],
            {
                "free_at_start_gib": 78.6,
                "non_torch_gib": 1.1,
                "graphs_gib": 0.7,
                "kv_cache_gib": 38.9,
            },
        ),
        (
            [
                "Estimated CUDA graph memory: 0.96 GiB total",
                "CUDA graph memory profiling is disabled. Consider re-enabling it and increasing "
                "--gpu-memory-utilization from 0.9000 to 0.9200.",
            ],
            {"total_estimate_gib": 48.0, "graphs_in_budget": False},
        ),
        (
            [
                "Available KV cache memory: 50.00 GiB",
                "Extended KV cache to 23900 blocks (52.51 GiB).",
                "GPU KV cache size: 382,400 tokens, Maximum concurrency for 8,192 tokens per "
                "request: 46.68x",
            ],
            {"kv_cache_gib": 52.51, "sizing": "measured", "kv_cache_tokens": 382400},
        ),
        (
            [
                "Initial free memory 22.9 GiB, reserved 4.00GiB memory for KV Cache as specified "
                "by kv_cache_memory_bytes config"
            ],
            {"kv_cache_gib": 4.0, "sizing": "fixed", "free_at_start_gib": 22.9},
        ),
    ],
    ids=["V0", "tightest rank", "advice", "size from graphs", "measured", "fixed"],
)
def test_a_starts_figures_are_read(lines, expected):
    memory = diagnosis_of(start(), *map(info, lines)).runs[0].memory

    assert {name: getattr(memory, name) for name in expected} == expected


def test_engram_tables_add_up_over_ranks():
    line = "Engram table offloaded to pinned host memory: 1000 rows x 256, 11.50 GiB per rank"
    lines = [info(line, f"Worker_TP{rank}") for rank in (0, 1, 0, 1)]

    assert diagnosis_of(start(), *lines).runs[0].memory.host.engram_gib == 46


def test_a_report_wrapped_in_mid_word_reads_the_same():
    text = report(others=9)
    wrapped = "\n".join(text[at : at + 37] for at in range(0, len(text), 37))

    assert read_report(wrapped) == read_report(text)
    assert read_report(text).others == pytest.approx(9)


def test_the_old_wording_gives_the_idle_memory():
    found = read_report(
        "CUDA out of memory. Tried to allocate 512.00 MiB (GPU 2; 16.00 GiB total capacity; "
        "12.00 GiB already allocated; 256.00 MiB free; 15.00 GiB reserved in total by PyTorch)"
    )

    assert (found.gpu, found.asked, found.free, found.idle) == (2, 0.5, 0.25, 3)


@pytest.mark.parametrize(
    ("own", "others"), [("Process 41 has 47.90", 0), ("this process has 17179869184.00", None)]
)
def test_vllms_own_process_is_no_co_tenant(own, others):
    assert read_report(report().replace("this process has 47.90", own)).others == others
