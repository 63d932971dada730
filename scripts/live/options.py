"""The option that the proofs against a real vLLM share."""

from pathlib import Path

import click

model_option = click.option(
    "--model",
    envvar="VTRACE_LIVE_MODEL",
    show_envvar=True,
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that holds HuggingFaceTB/SmolLM2-135M-Instruct.",
)
