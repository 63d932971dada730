"""Short logs, composed from the lines that a start prints."""

from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library

READY = "INFO:     Application startup complete."
UTILIZATION = "--gpu-memory-utilization"


def info(text, process="EngineCore"):
    return f"({process} pid=7) INFO 03-02 10:00:01 [gpu_worker.py:1] {text}"


def start(version="0.24.0", **arguments):
    lines = (
        f"vLLM API server version {version}",
        f"non-default args: {dict(model='acme/chat', **arguments)}",
    )
    return "\n".join(info(line, "APIServer") for line in lines)


def figures(weights, cache, tokens=None, context=None):
    lines = [
        f"Model loading took {weights} GiB memory and 9.1 seconds",
        f"Available KV cache memory: {cache} GiB",
    ]
    if tokens:
        lines += [
            f"GPU KV cache size: {tokens:,} tokens",
            f"Maximum concurrency for {context:,} tokens per request: {tokens / context:.2f}x",
        ]
    return "\n".join(map(info, lines))


def traceback(*frames):
    lines = ["Traceback (most recent call last):"]
    for frame in frames:
        place, _, code = frame.partition("|")
        path, _, function = place.rpartition(":")
        lines += [f'  File "/venv/{path or "vllm/worker.py"}", line 1, in {function}']
        lines += [f"    {code or 'step()'}"]
    return "\n".join(lines)


def report(asked="256.00 MiB", total=48.0, *, idle="40.00 MiB", others=0.0):
    listed = f"Process 88 has {others:.2f} GiB memory in use. " if others else ""
    own = total - others - 0.1
    size, unit = idle.split()
    allocated = own - 0.5 - float(size) / (1 if unit == "GiB" else 1024)
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked}. GPU 1 has a total "
        f"capacity of {total:.2f} GiB of which 102.40 MiB is free. {listed}Including non-PyTorch "
        f"memory, this process has {own:.2f} GiB memory in use. Of the allocated memory "
        f"{allocated:.2f} GiB is allocated by PyTorch, and {idle} is reserved by PyTorch but "
        "unallocated."
    )


def serving_oom(*arguments, frame="forward", **options):
    return "\n".join([READY, traceback("run_busy_loop", frame), report(*arguments, **options)])


def too_small(length, needed, available, fits):
    return (
        f"ValueError: To serve at least one request with the model's max seq len ({length}), "
        f"({needed} GiB KV cache is needed, which is larger than the available KV cache memory "
        f"({available} GiB). Based on the available memory, the estimated maximum model length "
        f"is {fits}."
    )


def diagnosis_of(*parts):
    return diagnose_text("\n".join(parts) + "\n", builtin_library())


def incident_of(*parts):
    return diagnosis_of(*parts).incidents[0]


def changes(fix):
    return {change.name: change.new for change in fix.changes}


def offered(incident):
    """Each setting's new value in the first fix that changes it."""
    return {name: new for fix in reversed(incident.fixes) for name, new in changes(fix).items()}
