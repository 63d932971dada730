"""Loopback stand-ins for vLLM's HTTP side and for a webhook. As a script, it is `vllm serve`."""

import contextlib
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def page(engine="0", **metrics):
    """A /metrics page. A value may be a dict, which maps further labels to values."""
    lines = []
    for name, value in metrics.items():
        for labels, number in (value if isinstance(value, dict) else {"": value}).items():
            lines.append(
                f'vllm:{name}{{engine="{engine}",{labels and labels + ","}model_name="chat"}} {number}'
            )
    return "\n".join(lines) + "\n"


def load(running=0, waiting=0, cache=0.0, tokens=100, **more):
    return page(
        num_requests_running=running,
        num_requests_waiting=waiting,
        kv_cache_usage_perc=cache,
        prompt_tokens_total=50,
        generation_tokens_total=tokens,
        **more,
    )


@contextlib.contextmanager
def serving(routes, port=0):
    """`routes` maps a path to a body, to (status, body), or to a function that gives either."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append((self.path, self.headers, body))
            answer = routes.get(self.path, (404, ""))
            answer = answer() if callable(answer) else answer
            status, text = answer if isinstance(answer, tuple) else (200, answer)
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def vllm(metrics, **routes):
    known = {"/health": "", "/version": '{"version": "0.32.0"}', "/metrics": metrics}
    return known | {f"/{name.replace('__', '/')}": answer for name, answer in routes.items()}


def never():
    time.sleep(60)
    return ""


def posted(server):
    return [json.loads(body) for _, _, body in server.requests if body]


def wait_until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


if __name__ == "__main__":
    from logs import ready, start

    port, running = (int(sys.argv[sys.argv.index(flag) + 1]) for flag in ("--port", "--seed"))
    with serving(vllm(load(running), v1__completions=never), port):
        print(start() + ready(), end="", flush=True)
        time.sleep(60)
