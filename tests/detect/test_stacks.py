import vtrace
from logs import ready, start, stats
from support import CORPUS
from vtrace.app.diagnose.case import diagnose_text

LOOP = "worker_busy_loop (vllm/v1/executor/multiproc_executor.py:1041)"
WAITING = ("all_reduce (torch/distributed/distributed_c10d.py:2935)", LOOP)
FROZEN = CORPUS / "metrics" / "stopped-worker.stacks.txt"


def dump(pid, title, *frames):
    other = f'Thread 9{pid} (idle): "monitor"\n    wait (threading.py:331)\n'
    main = f'Thread {pid} (active+gil): "MainThread"\n' + "".join(f"    {f}\n" for f in frames)
    return f"Process {pid}: {title}\nPython v3.12.9 (/usr/bin/python3.12)\n\n{other}{main}"


def test_a_real_dump_says_where_each_process_is():
    (incident,) = vtrace.diagnose(FROZEN).incidents
    assert "EngineCore (pid 15027): waiting for the workers' results." in incident.explanation
    assert "Worker (pid 15376): running the model" in incident.explanation
    assert "cpu_attn.py:441" in FROZEN.read_text().splitlines()[incident.cause.line - 1]


def test_stacks_in_several_files_name_the_rank_that_a_freeze_waits_for(tmp_path):
    (tmp_path / "server.log").write_text(
        start() + ready() + stats(0, running=2) + stats(90, running=2)
    )
    for rank in range(3):
        frames = ("_acquire (filelock/_unix.py:40)", LOOP) if rank == 2 else WAITING
        (tmp_path / f"rank{rank}.txt").write_text(
            dump(70 + rank, f"VLLM::Worker_TP{rank}", *frames)
        )

    (incident,) = vtrace.diagnose(tmp_path).incidents
    assert incident.signature == "engine-stalled"
    assert "probably waiting for Worker_TP2 (pid 72)" in incident.explanation
    assert "waiting for a file lock" in incident.explanation


def test_a_command_line_is_never_repeated():
    diagnosis = diagnose_text(dump(7, "vllm serve m --api-key hunter2hunter2", *WAITING))
    assert diagnosis.incidents and "hunter2" not in diagnosis.model_dump_json()
