"""vLLM inside another program, and other engines. The logs are reconstructed."""

import pytest

from logs import API, SITE, logged, raw, ready, start
from vtrace.app.diagnose.case import diagnose_text


def info(text, time="10:00:00", level="INFO"):
    return f"{level} 03-02 {time} [llm_engine.py:241] {text}\n"


def error(message, *frames, prefix=""):
    lines = [f'  File "{path}", line {line}, in {name}\n    call()' for path, line, name in frames]
    text = "\n".join(["Traceback (most recent call last):", *lines, message])
    return "".join(f"{prefix}{line}\n" for line in text.split("\n"))


def steps(first, last):
    return "".join(f"step:{n} - actor/loss:0.5\n" for n in range(first, last + 1))


LOADING = info("Initializing a V0 LLM engine (v0.8.1) with config: model='acme/chat-8b'")
LOADING += info("Starting to load model acme/chat-8b...")
STARTED = LOADING + info(
    "init engine (profile, create kv cache, warmup model) took 9 s", "10:00:40"
)
SCRIPT = ("/srv/job/train.py", 267, "<module>")
REWARD = ("/srv/job/reward.py", 12, "score")
BATCH = "Processed prompts: {}%|##| 4/4 [00:01<00:00, 3.00it/s]\n"
WORKER_DIED = "Worker VllmWorkerProcess pid 77 died, exit code: {}"


def serious(log):
    return [i for i in diagnose_text(log).incidents if i.severity != "warning"]


@pytest.mark.parametrize(
    "log",
    [
        STARTED,
        LOADING + steps(1, 3),
        LOADING + "".join(f"Epoch 1:  {n}0%|## | {n}/10 [00:01<00:09, 1.0it/s]\n" for n in (1, 2)),
        LOADING + info("Graph capturing finished in 17 secs") + "accuracy\n0.71\n",
        "Loading checkpoint shards: 100%|##| 2/2 [00:00<00:00, 23.58it/s]\n" + STARTED,
        LOADING + STARTED,
        "INFO 03-02 10:00:00 [utils.py:233] non-default args: {'model': 'acme/chat-8b'}\n"
        + info("Supported tasks: ['generate']"),
    ],
)
def test_an_embedded_engine_is_ready_without_an_api_server(log):
    diagnosis = diagnose_text(log)

    (run,) = diagnosis.runs
    assert (run.embedded, run.phase, diagnosis.incidents) == (True, "serving", [])
    assert "starting-api" not in [span.phase for span in run.phases]


def test_a_server_is_not_ready_until_it_listens():
    (run,) = diagnose_text(start() + info("init engine (profile, warmup) took 9 s")).runs

    assert (run.embedded, run.phase) == (False, "starting-api")


def test_an_engine_whose_constructor_failed_never_started():
    constructor = (f"{SITE}/vllm/entrypoints/llm.py", 240, "__init__")

    (run,) = diagnose_text(STARTED + error("ValueError: no", SCRIPT, constructor)).runs

    assert run.outcome == "failed-to-start"


def test_a_banner_printed_twice_is_one_run():
    banner = logged("APIServer pid=9", "INFO", "vLLM API server version 0.14.1", "09:59:40")

    assert len(diagnose_text(banner + start() + ready()).runs) == 1


@pytest.mark.parametrize(
    "log",
    [
        STARTED + error("ValueError: bad answer", REWARD) + steps(1, 3),
        STARTED + "Answer:\nSyntaxError: cannot assign to operator\n" + "More text.\n" * 9,
        STARTED + error("KeyError: 3", ("<string>", 1, "<module>")) + steps(1, 3),
        STARTED + (error("ValueError: no", REWARD, prefix="(Loop pid=5) ") + "x\n" * 150) * 3,
        STARTED + BATCH.format(100) + info(WORKER_DIED.format(-15), level="ERROR"),
        STARTED + BATCH.format(100) + "terminate called without an active exception\n",
        "/a/vllm/__init__.py:7: RuntimeWarning: Failed to read commit hash:\n"
        "cannot import name '_version' from partially initialized module 'vllm'\n" + LOADING,
        start() + ready() + raw(API, "No such op; falling back\n" + error("OSError: op", REWARD)),
    ],
)
def test_what_the_program_survived_is_no_failure(log):
    assert serious(log) == []


@pytest.mark.parametrize(
    "log",
    [
        STARTED + BATCH.format(100) + info(WORKER_DIED.format(-9), level="ERROR"),
        STARTED + BATCH.format(40) + info(WORKER_DIED.format(-15), level="ERROR"),
        # A progress bar is drawn once more as the program dies.
        STARTED + steps(1, 3) + error("ValueError: bad answer", REWARD) + "\n" + steps(3, 3),
    ],
)
def test_a_real_ending_is_still_fatal(log):
    assert [incident.severity for incident in serious(log)] == ["fatal"]


def test_a_kill_does_not_outrank_the_wait_before_it():
    wait = info("Waiting for creating a placement group of specs for 150 seconds.")

    (incident,) = serious(LOADING + wait + "*** SIGTERM received at time=1 on cpu 8 ***\n")

    assert incident.signature == "ray-placement-group-wait"


def test_an_error_in_the_users_script_gets_no_vllm_advice():
    template = (f"{SITE}/jinja2/sandbox.py", 293, "getitem")
    message = "jinja2.exceptions.UndefinedError: dict object has no element 0"

    (incident,) = serious(STARTED + error(message, SCRIPT, template))

    assert "your script, at train.py:267; vLLM had started normally" in incident.explanation
    assert (incident.involves_vllm, incident.fixes, incident.search_url) == (False, [], None)


@pytest.mark.parametrize(
    ("frames", "project", "tracker", "involves_vllm"),
    [
        (["/srv/job/verl/trainer/ppo.py"], "verl", "verl-project/verl", False),
        ([f"{SITE}/trl/trainer/grpo.py", f"{SITE}/torch/optim/adam.py"], "TRL", "huggingface/trl", False),
        ([f"{SITE}/vllm/v1/core.py", f"{SITE}/vllm_ascend/ops.py"], "vllm-ascend", "vllm-project/vllm-ascend", True),
        ([f"{SITE}/vllm/v1/core.py", f"{SITE}/triton/runtime/jit.py"], "Triton", "vllm-project/vllm", True),
        ([f"{SITE}/vllm/plugins/__init__.py", f"{SITE}/acme_ocr/models.py"], "acme_ocr", None, True),
        (["/home/me/vllm/run.py"], "your script", None, False),
    ],
)  # fmt: skip
def test_the_frames_say_whose_fault_it_is(frames, project, tracker, involves_vllm):
    (incident,) = serious(STARTED + error("TypeError: odd", SCRIPT, *((f, 5, "f") for f in frames)))

    assert (incident.project, incident.involves_vllm) == (project, involves_vllm)
    assert incident.tracker_url == (tracker and f"https://github.com/{tracker}/issues")


def test_a_trainers_own_oom_is_not_explained_as_vllms():
    message = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.32 GiB."

    (incident,) = serious(
        STARTED + error(message, SCRIPT, (f"{SITE}/torch/_tensor.py", 5, "backward"))
    )

    assert incident.signature == "host-program-oom"


@pytest.mark.parametrize(
    ("first_line", "path", "engine"),
    [
        ("server_args=ServerArgs(model_path='m')\n", "/srv/run.py", "SGLang"),
        ("", f"{SITE}/sglang/srt/server.py", "SGLang"),
        ("[TensorRT-LLM] TensorRT LLM version: 1.0.0\n", "/srv/run.py", "TensorRT-LLM"),
    ],
)
def test_another_engines_log_gets_only_general_advice(first_line, path, engine):
    message = "RuntimeError: CUDA error: an illegal memory access was encountered"

    diagnosis = diagnose_text(first_line + error(message, (path, 5, "<module>")))

    (incident,) = diagnosis.incidents
    assert diagnosis.runs[0].engine == engine
    assert incident.explanation.startswith(f"This log is from {engine}")
    assert [c for fix in incident.fixes for c in fix.changes if c.kind != "env"] == []


def test_a_chain_is_followed_below_the_named_exception():
    inner = error("OSError: the inner reason", REWARD)
    outer = error(
        "OSError: [Errno 98] Address already in use", (f"{SITE}/vllm/v1/a.py", 1, "<module>")
    )
    link = "\nThe above exception was the direct cause of the following exception:\n\n"

    (incident,) = serious(inner + link + outer)

    assert incident.signature
    assert "the inner reason" in incident.explanation


def test_a_program_that_never_called_vllm_is_not_told_to_upgrade_it():
    frames = (f"{SITE}/acme/cli.py", 3, "<module>"), (f"{SITE}/acme/run.py", 9, "go")

    (incident,) = serious(error("IndexError: list index out of range", *frames))

    assert (incident.project, incident.involves_vllm, incident.fixes) == ("acme", False, [])


KILLED_LOADER = "RuntimeError: DataLoader worker (pid 902) is killed by signal: Killed."
LOST_STORE = (
    "[rank1]:[W302 10:09:00.1 TCPStore.cpp:125] [c10d] recvValue failed on SocketImpl(fd=3):"
    " failed to recv, got 0 bytes\n"
)
WORKER_LOOP = (f"{SITE}/ray/_private/worker.py", 984, "main_loop")


@pytest.mark.parametrize(
    "ending",
    [
        error(KILLED_LOADER, ("/usr/lib/python3.12/weakref.py", 666, "_exitfunc")),
        error(
            "OSError: [Errno 16] Device or resource busy: '.nfs01'",
            ("/usr/lib/python3.12/multiprocessing/util.py", 303, "_run_finalizers"),
        ),
        "Final validation metrics: None\n" + error(KILLED_LOADER, WORKER_LOOP),
        "{'train_runtime': 512.4, 'epoch': 1.0}\n" + LOST_STORE,
        "Fatal Python error: PyGILState_Release: thread state 0x7f31 must be current when releasing\n",
        "fatal: not a git repository (or any of the parent directories): .git\n",
    ],
)
def test_the_noise_of_a_finished_program_is_no_incident(ending):
    assert diagnose_text(STARTED + steps(1, 3) + ending).incidents == []


@pytest.mark.parametrize("ending", [error(KILLED_LOADER, WORKER_LOOP), LOST_STORE])
def test_a_helper_that_is_lost_during_training_is_a_failure(ending):
    assert [incident.severity for incident in serious(STARTED + steps(1, 3) + ending)] == ["fatal"]


def test_the_frames_shown_are_those_of_the_worker_not_of_the_relay():
    message = "CUDA error: an illegal memory access was encountered in kernel 7"
    worker = error("RuntimeError: in kernel 7", (f"{SITE}/vllm/v1/worker/runner.py", 5, "forward"))
    relay = error(
        f"RuntimeError: Worker failed with error '{message}', please check the stack trace above",
        (f"{SITE}/vllm/v1/executor/multiproc_executor.py", 394, "get_response"),
    )
    log = (
        start() + logged("Worker pid=30", "ERROR", worker.strip()) + raw("EngineCore pid=20", relay)
    )

    shown = " ".join(cited.text for cited in serious(log)[0].evidence)

    assert "runner.py" in shown
    assert "get_response" not in shown
