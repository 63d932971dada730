"""The Hub is a server on the loopback address that these tests start."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from launch_support import model_files, write_folder
from vtrace.host import hub
from vtrace.host.models import ModelFinder

FILES = model_files(tokens=("<think>",))
REFUSALS = {
    "gated": (401, {"X-Error-Code": "GatedRepo", "X-Error-Message": "restricted"}),
    "missing": (401, {"X-Error-Message": "Invalid username or password."}),
    "deleted": (404, {"X-Error-Code": "RepoNotFound"}),
    "proxy401": (401, {}),
    "proxy404": (404, {}),
    "busy": (503, {}),
    "limited": (429, {}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers.get("Range")))
        name = self.path.partition("org/")[2].partition("?")[0].partition("/")[0]
        status, headers, body = *REFUSALS.get(name, (200, {})), b""
        if name == "dropped":
            return self.connection.close()
        if name == "portal":
            body = b"<html>Log in</html>"
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": file, "size": len(data)} for file, data in FILES.items()]
            body = json.dumps({"id": f"org/{name}", "siblings": siblings}).encode()
        elif status == 200:
            body = FILES[self.path.rpartition("/")[2]]
        self.send_response(status)
        for header in (*headers.items(), ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "build_hf_headers", lambda **_: {})
    monkeypatch.setattr("huggingface_hub.utils._headers.get_token", lambda: None)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.env = {
            "HF_HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_metadata_is_read_and_nothing_is_stored(server, tmp_path):
    checkpoint = ModelFinder(server.env).find("org/tiny")
    assert checkpoint.config["model_type"] == "llama"
    assert list(checkpoint.tensors) == ["model.norm.weight"]
    assert not any(path.endswith("tokenizer.json") for path, _ in server.asked)
    assert (checkpoint.has_token("<think>"), checkpoint.has_token("[TOOL_CALLS]")) == (True, False)
    assert [part for path, part in server.asked if path.endswith("safetensors")] == [
        "bytes=0-65535"
    ]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "lookup"), [("gated", "needs-token"), ("missing", "no-repo"), ("deleted", "no-repo")]
)
def test_the_hub_refuses(server, name, lookup):
    assert ModelFinder(server.env).find(f"org/{name}").lookup == lookup


@pytest.mark.parametrize("name", ["proxy401", "proxy404", "busy", "limited", "dropped", "portal"])
def test_a_network_error_is_no_missing_model(server, name):
    assert ModelFinder(server.env).find(f"org/{name}").lookup == "unknown"


def test_offline_asks_nothing(server):
    assert ModelFinder(server.env, offline=True).find("org/tiny").lookup == "unknown"
    assert ModelFinder(server.env | {"HF_HUB_OFFLINE": "1"}).find("org/tiny").lookup == "not-cached"
    assert server.asked == []


def test_the_cache_comes_first(server, tmp_path):
    repository = tmp_path / "hub/models--org--tiny-instruct"
    write_folder(repository / "snapshots/abc", FILES)
    write_folder(repository / "refs", {"main": b"abc"})
    assert ModelFinder(server.env).find("org/tiny-instruct").lookup == "found"
    assert server.asked == []
    assert (
        ModelFinder(server.env, offline=True).find("org/tiny-instrut").suggestion
        == "org/tiny-instruct"
    )
