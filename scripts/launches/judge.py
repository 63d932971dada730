"""Asks vLLM whether it accepts each launch. Runs in vLLM's Python, and starts no server.

Reads one {"env": {...}, "arguments": [...]} a line. Writes one JSON line for each: null if vLLM
accepts the launch, else its error message.
"""

import contextlib
import importlib
import io
import json
import os
import signal
import sys
from typing import Any

_SECONDS = 60
# Most of a launch's time would go to importing these again after each fork.
_WARM = (
    "vllm.model_executor.models.llama",
    "vllm.model_executor.layers.quantization.fp8",
    "vllm.model_executor.layers.quantization.compressed_tensors.compressed_tensors",
    "vllm.v1.executor.multiproc_executor",
    "vllm.v1.executor.uniproc_executor",
)


def _find(name: str, *modules: str) -> Any:
    """A name from whichever module holds it in this release."""
    for module in modules:
        with contextlib.suppress(ImportError, AttributeError):
            return getattr(importlib.import_module(f"vllm.{module}"), name)
    raise SystemExit(f"this vLLM has no {name}")


class Vllm:
    def __init__(self) -> None:
        self.parser = _find("FlexibleArgumentParser", "utils.argparse_utils", "utils")()
        self.serve = _find("ServeSubcommand", "entrypoints.cli.serve")()
        self.serve.subparser_init(self.parser.add_subparsers(dest="subparser"))
        self.engine_arguments = _find("AsyncEngineArgs", "engine.arg_utils")
        self.context = _find("UsageContext", "usage.usage_lib").OPENAI_API_SERVER
        self.validate = _find(
            "validate_api_server_args",
            "entrypoints.launchers.launcher",
            "entrypoints.openai.api_server",
        )
        for module in _WARM:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        with contextlib.suppress(Exception):
            _find("get_quantization_config", "model_executor.layers.quantization")("fp8")

    def configure(self, arguments: list[str]) -> None:
        parsed = self.parser.parse_args(["serve", *arguments])
        self.serve.validate(parsed)
        parsed.model = parsed.model_tag or parsed.model
        self.validate(parsed)
        self.engine_arguments.from_cli_args(parsed).create_engine_config(self.context)

    def refusal(self, launch: dict[str, Any]) -> str | None:
        read, write = os.pipe()
        if (child := os.fork()) == 0:
            signal.alarm(_SECONDS)
            os.environ.update(launch["env"])
            os.write(write, json.dumps(self._error_of(launch["arguments"])).encode())
            os._exit(0)
        os.close(write)
        with os.fdopen(read) as pipe:
            answer = pipe.read()
        os.waitpid(child, 0)
        refusal: str | None = json.loads(answer or '"the process died"')
        return refusal

    def _error_of(self, arguments: list[str]) -> str | None:
        printed = io.StringIO()
        try:
            with contextlib.redirect_stderr(printed):
                self.configure(arguments)
        except SystemExit:
            return printed.getvalue().partition("error: ")[2].strip()[:300] or "exited"
        except Exception as error:
            return " ".join(f"{type(error).__name__}: {error}".split())[:300]
        return None


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    # vLLM logs to the standard output.
    os.dup2(2, 1)
    vllm = Vllm()
    print(json.dumps(importlib.import_module("vllm").__version__), file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps(vllm.refusal(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
