import pytest

from logs import SITE, traceback
from vtrace.app.diagnose.case import diagnose_text

NO_DEVICE = "RuntimeError: Failed to infer device type"
TAKEN = "ValueError: Free memory on device (30.0/79.2 GiB) on startup is less than desired GPU memory utilization (0.9, 71.28 GiB)."


def advice(log):
    incident = diagnose_text(log).incidents[0]
    fixes = [f"{fix.summary} {fix.command}" for fix in incident.fixes]
    return "\n".join([*fixes, *(f"{step.what} {step.command}" for step in incident.collect)])


@pytest.mark.parametrize(
    "log",
    [
        *(f"INFO 03-02 10:00:00 [__init__.py:9] Automatically detected platform {name}.\n" + traceback(NO_DEVICE) for name in ("rocm", "tpu", "cpu")),
        traceback(NO_DEVICE, file="vllm_ascend/platform.py"),
        traceback(NO_DEVICE).replace(SITE, "/Users/me/venv/lib/python3.12/site-packages"),
    ],
)  # fmt: skip
def test_other_platforms_get_no_nvidia_commands(log):
    assert "nvidia-smi" in advice(traceback(NO_DEVICE))
    assert "nvidia-smi" not in advice(log)
    assert "--gpus all" not in advice(log)


@pytest.mark.parametrize(
    ("file", "option"),
    [
        ("verl/workers/rollout.py", "actor_rollout_ref.rollout.gpu_memory_utilization=0.3"),
        ("trl/trainer/grpo_trainer.py", "vllm_gpu_memory_utilization=0.3"),
    ],
)
def test_a_fix_is_spelled_as_the_host_takes_it(file, option):
    host = traceback("", "<module>", file=file)
    log = host + traceback(TAKEN, "init_device").partition("\n")[2]

    changes = [c for fix in diagnose_text(log).incidents[0].fixes for c in fix.changes]

    assert (changes[0].kind, changes[0].name) == ("kwarg", "gpu_memory_utilization")
    assert changes[0].host_option.startswith(option)


def test_removing_a_setting_that_nothing_shows_is_only_a_condition():
    message = "ValueError: Selected backend CUTLASS_MLA is not valid for this configuration. Reason: ['sparse not supported']"

    fixes = diagnose_text(message).incidents[0].fixes

    removals = [fix for fix in fixes if fix.changes and fix.changes[0].action == "remove"]
    assert all(fix.summary.startswith("If ") for fix in removals)
    assert fixes[len(fixes) - len(removals) :] == removals


def test_the_value_that_was_refused_is_not_offered():
    message = "AssertionError: the fp8_ds_mla layout only supports fp8 kv-cache, got auto"

    changes = [c for fix in diagnose_text(message).incidents[0].fixes for c in fix.changes]

    assert "auto" not in [change.new for change in changes]


def test_a_very_old_release_is_not_offered_as_an_upgrade():
    assert "0.6" not in advice("ModuleNotFoundError: No module named 'vllm.v1.attention'")
