"""Failures that no signature names. A plugin breaks one feature, and vtrace must find which.

The plugin only deletes an attribute, so that the error is raised in vLLM's own code, as a bug is.
"""

import shlex
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scripts.live.server import HOST, NotProvenError, ask, free_port, started

import vtrace

_CACHE = "--kv-cache-memory-bytes 512M"
_EAGER = "--enforce-eager"
_SECONDS_TO_LOG = 3
_LOADED = "The test plugin is loaded"
_PLUGIN = """\
import sys
from importlib.machinery import PathFinder


def damage(module):
    original = module.{name}.__init__

    def __init__(self, *args, **kwargs):
        original(self, *args, **kwargs)
        del self.{attribute}

    module.{name}.__init__ = __init__


class Finder:
    # Waits for vLLM to import the module: an early import can fail in its own way.
    def find_spec(self, name, path, target=None):
        if name != "{module}":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), damage(module))
        return spec


def register():
    if "{module}" in sys.modules:
        damage(sys.modules["{module}"])
    else:
        sys.meta_path.insert(0, Finder())
    print("{loaded}", flush=True)
"""
_SCHEMA = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}


@dataclass(frozen=True)
class BrokenFeature:
    feature: str
    # `module:Class.attribute`
    deletes: str
    flags: str = _EAGER
    request: dict[str, Any] = field(default_factory=dict)

    def install_plugin(self, folder: Path) -> None:
        module, _, target = self.deletes.partition(":")
        name, attribute = target.split(".")
        source = _PLUGIN.format(module=module, name=name, attribute=attribute, loaded=_LOADED)
        (folder / "breaker.py").write_text(source)
        info = folder / "breaker-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: breaker\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[vllm.general_plugins]\nbreak = breaker:register\n")


_SCENARIOS = (
    BrokenFeature(
        "speculative-decoding",
        "vllm.v1.spec_decode.ngram_proposer:NgramProposer.valid_ngram_draft",
        _EAGER + """ --speculative-config '{"method":"ngram","num_speculative_tokens":3}'""",
    ),
    BrokenFeature("prefix-caching", "vllm.v1.core.block_pool:BlockPool.cached_block_hash_to_block"),
    BrokenFeature(
        "torch-compile",
        "vllm.compilation.wrapper:TorchCompileWithNoGuardsWrapper._compiled_callable",
        flags="",
    ),
    BrokenFeature(
        "structured-output",
        "vllm.v1.structured_output.backend_xgrammar:XgrammarBackend.compiler",
        request={
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "colour", "schema": _SCHEMA},
            }
        },
    ),
    BrokenFeature(
        "kv-connector",
        "vllm.distributed.kv_transfer.kv_connector.v1.example_connector"
        ":ExampleConnector._requests_need_load",
        _EAGER
        + """ --kv-transfer-config '{"kv_connector":"ExampleConnector","kv_role":"kv_both","""
        """ "kv_connector_extra_config":{"shared_storage_path":"kv"}}'""",
    ),
)
BROKEN_FEATURES = {f"broken-{scenario.feature}": scenario for scenario in _SCENARIOS}


def prove_blame(name: str, model: Path, folder: Path, seconds: float) -> str:
    """The command that answered, with the plugin still in place."""
    scenario, port = BROKEN_FEATURES[name], free_port()
    scenario.install_plugin(folder)
    (folder / model.name).symlink_to(model)
    with_plugin = f"export PYTHONPATH={shlex.quote(str(folder))}; "
    broken = f"vllm serve {shlex.quote(model.name)} {_CACHE} {scenario.flags}"
    # Longer than a block, or prefix caching would have nothing to look up.
    messages = [{"role": "user", "content": "Name a colour. " * 60}]
    request = {"model": model.name, "messages": messages, "max_tokens": 8} | scenario.request
    log, fixed_log = folder / "broken.log", folder / "fixed.log"
    with started(f"{with_plugin}{broken} --host {HOST} --port {port}", folder, log) as server:
        if server.becomes_ready(seconds) and ask(port, request)[0]:
            raise NotProvenError("the broken command answered")
        time.sleep(_SECONDS_TO_LOG)
    command = _first_fix(scenario, vtrace.diagnose(log))
    with started(with_plugin + command, folder, fixed_log) as server:
        if not (server.becomes_ready(seconds) and ask(port, request)[0]):
            raise NotProvenError(f"it did not answer after: {command}")
    if _LOADED not in fixed_log.read_text(errors="replace"):
        raise NotProvenError("the plugin was not loaded in the second start")
    return command


def _first_fix(scenario: BrokenFeature, diagnosis: vtrace.Diagnosis) -> str:
    incident = next(iter(diagnosis.incidents), None)
    if incident is None or incident.meaning == "specific":
        raise NotProvenError(f"diagnosed as {incident and incident.signature}")
    blamed = [suspect.feature for suspect in incident.suspects[:1]]
    if blamed != [scenario.feature]:
        raise NotProvenError(f"it blamed {blamed or 'no feature'}")
    fix = next(iter(incident.fixes), None)
    if not (fix and fix.launch and fix.command and fix.launch.flags.get("--host") == HOST):
        raise NotProvenError(f"the first fix is not a command that starts vLLM on {HOST}")
    return fix.command
