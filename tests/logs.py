"""Composes small vLLM logs for tests. All of them are reconstructed."""

SITE = "/opt/venv/lib/python3.12/site-packages"
API, ENGINE = "APIServer pid=10", "EngineCore pid=20"


def logged(process, level, text, time="10:00:00", place="core.py:70"):
    return "".join(
        f"({process}) {level} 03-02 {time} [{place}] {line}\n" for line in text.split("\n")
    )


def raw(process, text):
    return "".join(f"({process}) {line}\n" for line in text.split("\n"))


def traceback(exception, *functions, file="vllm/v1/engine/core.py"):
    frames = "".join(
        f'  File "{SITE}/{file}", line {40 + depth}, in {name}\n    step_{depth}()\n'
        for depth, name in enumerate(functions or ("<module>", "main"))
    )
    return f"Traceback (most recent call last):\n{frames}{exception}"


def start(time="10:00:00", **arguments):
    arguments = {"model_tag": "acme/chat-8b", "model": "acme/chat-8b"} | arguments
    return (
        logged(API, "INFO", "vLLM API server version 0.14.1", time, "api_server.py:1272")
        + logged(API, "INFO", f"non-default args: {arguments}", time, "utils.py:263")
        + logged(ENGINE, "INFO", "Starting to load model acme/chat-8b...", time, "runner.py:38")
    )


def ready(time="10:01:00"):
    return (
        logged(ENGINE, "INFO", "GPU KV cache size: 80,000 tokens", time, "kv_cache_utils.py:9")
        + logged(API, "INFO", "Starting vLLM API server 0 on http://0.0.0.0:8000", time)
        + raw(API, "INFO:     Application startup complete.")
    )


def access(status="200 OK", count=1):
    return raw(API, f'INFO:     10.0.0.2:4000 - "POST /v1/completions HTTP/1.1" {status}') * count


def stats(seconds, prompt=0.0, generated=0.0, running=0, waiting=0, cache=0.0):
    text = (
        f"Engine 000: Avg prompt throughput: {prompt} tokens/s, Avg generation throughput: {generated} tokens/s, "
        f"Running: {running} reqs, Waiting: {waiting} reqs, GPU KV cache usage: {cache}%, Prefix cache hit rate: 0.0%"
    )
    time = f"{11 + seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return logged(API, "INFO", text, time, "loggers.py:257")


def start_failure(exception, process=ENGINE, time="10:00:30"):
    inner = "EngineCore failed to start.\n" + traceback(exception, "run_engine_core", "load_model")
    outer = traceback("RuntimeError: Engine core initialization failed. See root cause above.")
    return logged(process, "ERROR", inner, time) + raw(API, outer)


def crash(exception, time="12:30:00"):
    inner = "EngineCore encountered a fatal error.\n" + traceback(
        exception, "run_busy_loop", "forward"
    )
    outer = "AsyncLLM output_handler failed.\n" + traceback(
        "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue.",
        "output_handler",
    )
    return logged(ENGINE, "ERROR", inner, time) + logged(
        API, "ERROR", outer, time, "async_llm.py:5"
    )


def shutdown(time="13:00:00"):
    return logged(API, "INFO", "Shutting down FastAPI HTTP server.", time, "launcher.py:110")
