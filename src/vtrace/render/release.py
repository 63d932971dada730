"""How a run's release is shown."""

from vtrace.model.run import Run


def release_text(run: Run) -> str | None:
    text = " to ".join(run.vllm_version_range) if run.vllm_version_range else run.vllm_version
    if run.vllm_version_inferred:
        return f"{text} (inferred from line numbers)"
    return f"{text} (newer than vtrace knows)" if run.vllm_version_is_newer else text
