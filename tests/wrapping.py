"""A small log, the envelopes that logs arrive in, and what must not differ between them."""

import json
import re
from itertools import cycle, islice, pairwise, zip_longest

from vtrace.app.diagnose.case import diagnose_parsed
from vtrace.app.diagnose.reading import SourceReader
from vtrace.library.library import builtin_library

API, ENGINE = "(APIServer pid=1) ", "(EngineCore pid=88) "
START = [
    f"{API}INFO 03-02 10:00:01 [utils.py:299]  ▄▄ ▄█ █     █     █ ▀▄▀ █  version 0.19.1",
    f"{API}INFO 03-02 10:00:01 [utils.py:233] non-default args: {{'model': 'acme/otter-7b'}}",
    f"{ENGINE}INFO 03-02 10:00:09 [core.py:105] Initializing a V1 LLM engine (v0.19.1) with config: model='acme/otter-7b', dtype=torch.bfloat16",
    f"{ENGINE}INFO 03-02 10:00:12 [gpu_model_runner.py:4735] Starting to load model acme/otter-7b...",
    f"{ENGINE}INFO 03-02 10:00:31 [gpu_model_runner.py:4820] Model loading took 14.2 GiB memory and 18.1 seconds",
    f"{API}INFO:     Application startup complete.",
]
ANSWERED = f'{API}INFO:     10.0.0.7:41022 - "POST /v1/chat/completions HTTP/1.1" 200 OK'
REJECTED = f'{API}INFO:     10.0.0.9:52100 - "POST /v1/chat/completions HTTP/1.1" 400 Bad Request'
STATS = f"{API}INFO 03-02 10:01:00 [loggers.py:259] Engine 000: Avg prompt throughput: 812.0 tokens/s, Avg generation throughput: 95.5 tokens/s, Running: 3 reqs, Waiting: 0 reqs, GPU KV cache usage: 4.1%, Prefix cache hit rate: 12.0%"
CAUSE = "ZeroDivisionError: <otter> has no whiskers & cannot divide"


def crash(cause=CAUSE):
    engine = f"{ENGINE}ERROR 03-02 10:02:00 [core.py:1110] "
    api = f"{API}ERROR 03-02 10:02:00 [async_llm.py:707] "
    return [
        f"{engine}EngineCore encountered a fatal error.",
        f"{engine}Traceback (most recent call last):",
        f'{engine}  File "/opt/venv/vllm/v1/engine/core.py", line 1101, in run_busy_loop',
        f"{engine}    self._process_engine_step()",
        f'{engine}  File "/opt/venv/otter/model.py", line 40, in forward',
        f"{engine}    return fish / whiskers",
        f"{engine}{cause}",
        f"{api}AsyncLLM output_handler failed.",
        f"{api}Traceback (most recent call last):",
        f'{api}  File "/opt/venv/vllm/v1/engine/async_llm.py", line 663, in output_handler',
        f"{api}    outputs = await engine_core.get_output_async()",
        f"{api}vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue. See stack trace (above) for the root cause.",
    ]


def traffic(count):
    return list(islice(cycle([*[ANSWERED] * 7, REJECTED, ANSWERED, STATS]), count))


def crashed_log(requests=150):
    return [*START, *traffic(requests), *crash()]


def as_bytes(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def interleave(*logs):
    return [line for lines in zip_longest(*logs) for line in lines if line is not None]


STAMP = "2026-03-02T17:00:01.123456789Z"


def _go_json(record):
    text = json.dumps(record, separators=(",", ":"), ensure_ascii=False)
    return text.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")


def _pieces(line, size):
    return [line[at : at + size] for at in range(0, len(line), size)] or [""]


def docker(lines, size=16384):
    return [
        _go_json({"log": piece, "stream": "stdout", "time": STAMP})
        for line in lines
        for piece in _pieces(f"{line}\n", size)
    ]


def cri(lines, size=16384):
    wrapped = []
    for line in lines:
        *pieces, last = _pieces(line, size)
        wrapped += [*(f"{STAMP} stdout P {piece}" for piece in pieces), f"{STAMP} stdout F {last}"]
    return wrapped


def _journal_record(line, name):
    return {
        "__REALTIME_TIMESTAMP": "1772470801123456",
        "_HOSTNAME": "gpu1",
        "SYSLOG_IDENTIFIER": name,
        "_PID": "7",
        "MESSAGE": list(line.encode()) if "\x1b" in line or "\r" in line else line,
    }


def json_logging(lines):
    """As vLLM 0.35 logs with python-json-logger: one record for a message and its traceback."""
    records = []
    for line in lines:
        process, pid, level, time, module, text = re.fullmatch(
            r"\((\w+) pid=(\d+)\) (\w+)(?:: +| (\S+ \S+) \[(\w+)\S+ )(.*)", line
        ).groups()
        if text.startswith(("Traceback", "  ")) or re.match(r"[\w.]+Error: ", text):
            records[-1]["exc_info"] = f"{records[-1].get('exc_info', '')}\n{text}".lstrip()
            continue
        records.append(
            {
                "asctime": f"2026-{time or '03-02 10:01:00'},250",
                "levelname": level,
                "name": f"vllm.{module}" if module else "uvicorn.access",
                "processName": process,
                "process": int(pid),
                "message": re.sub(r'(HTTP/1.1" \d+) .*', r"\1", text),
            }
        )
    return [json.dumps(record) for record in records]


def _each(wrap):
    return lambda lines, name="vllm-1": [wrap(line, name) for line in lines]


# These name the replica that printed a line.
LABELLED = {
    "compose": _each(lambda line, name: f"{name}  | {line}"),
    "compose-coloured": _each(lambda line, name: f"\x1b[36m{name}  | \x1b[0m{STAMP} {line}"),
    "kubectl": _each(lambda line, name: f"[pod/{name}/server] {STAMP} {line}"),
    "journald": _each(lambda line, name: f"Mar 02 17:00:01 gpu1 {name}[7]: {line}"),
    "journald-iso": _each(lambda line, name: f"2026-03-02T17:00:01+0000 gpu1 {name}[7]: {line}"),
    "journald-full": _each(lambda line, name: f"Mon 2026-03-02 17:00:01 UTC h {name}[7]: {line}"),
    "journald-unix": _each(lambda line, name: f"1772470801.250000 gpu1 {name}[7]: {line}"),
    "journald-json": _each(lambda line, name: json.dumps(_journal_record(line, name))),
    "loki": _each(
        lambda line, name: _go_json({"labels": {"pod": name}, "line": line, "timestamp": STAMP})
    ),
    "logcli": _each(lambda line, name: f'{STAMP} {{pod="{name}"}} {line}'),
    "srun": _each(lambda line, name: f"{name[-1]:>2}: {line}"),
}
# These keep one line for each line.
ENVELOPES = {
    **LABELLED,
    "docker": docker,
    "cri": cri,
    "timestamps": _each(lambda line, _: f"{STAMP} {line}"),
    "quote": _each(lambda line, _: f"> {line}".rstrip(" ")),
    "cri-in-loki": lambda lines: LABELLED["loki"](cri(lines)),
    "quoted-compose": lambda lines: [f"> {line}" for line in LABELLED["compose"](lines)],
}
RENUMBERING = {
    "docker-split": lambda lines: docker(lines, 37),
    "cri-split": lambda lines: cri(lines, 37),
    "fence": lambda lines: ["It fails:", "", "```text", *lines, "```", "Any idea?"],
}


def diagnose_bytes(data, *, cuts=(), plain=False):
    library = builtin_library()
    reader = SourceReader("-", library, plain=plain)
    edges = [0, *sorted(cuts), len(data)]
    for start, end in pairwise(edges):
        reader.feed(data[start:end])
    return diagnose_parsed([reader.finish()], library)


def diagnose_lines(lines, **options):
    return diagnose_bytes(as_bytes(lines), **options)


def verdict(diagnosis):
    """What a diagnosis says, apart from where."""
    runs = [(r.outcome, r.phase, r.vllm_version, r.traffic.statuses) for r in diagnosis.runs]
    incidents = [
        (i.signature, i.severity, i.confidence, i.count, i.cause.text) for i in diagnosis.incidents
    ]
    return runs, incidents
