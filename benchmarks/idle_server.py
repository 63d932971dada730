"""An idle vLLM's /health and /metrics, on the loopback address."""

import contextlib
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

_PAGE = Path(__file__).parent.parent / "corpus" / "metrics" / "overloaded.txt"


@contextlib.contextmanager
def idle_server() -> Iterator[str]:
    page = re.sub(rb"(?m)^(vllm:num_requests_\S+) \S+", rb"\1 0.0", _PAGE.read_bytes())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(page if self.path == "/metrics" else b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
