"""The longest context that vLLM allows for a model."""

import math
from typing import Any, NamedTuple

from vtrace.model.deployment import Deployment
from vtrace.sizing import budget
from vtrace.sizing.model_config import ConfigSection, ModelConfig
from vtrace.upstream.table import release_for

_LENGTH_KEYS = (
    *("max_position_embeddings", "n_positions", "max_seq_len", "seq_length"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "seq_len"),
)
_UNSCALED = ("su", "longrope", "llama3")
_YARN = ("yarn", "deepseek_yarn", "deepseek_llama_scaling")
_WITHOUT_ANY_KEY = 2048


class LengthLimit(NamedTuple):
    # None if the config gives no length: then vLLM accepts any.
    longest: int | None
    default: int


def length_limit(deployment: Deployment, config: ModelConfig) -> LengthLimit:
    text, run = config.text, deployment.run
    stated = text.count("model_max_length")
    length = stated or min(filter(None, map(text.count, _LENGTH_KEYS)), default=0)
    if not length:
        return LengthLimit(None, _WITHOUT_ANY_KEY)
    window = text.count("sliding_window") if text.get("use_sliding_window") is not False else 0
    if window and run.settings.get("--disable-sliding-window") == "true":
        length = min(length, window)
    ropes = [] if "gemma3" in text.model_type else _ropes(text)
    length = _scaled(length, ropes, release_for(run.vllm_version).is_before("0.30"))
    if deployment.files and deployment.files.model.embedding_length:
        length = deployment.files.model.embedding_length
    is_longrope = any(kind in ("su", "longrope") for kind, _ in ropes)
    short = text.count("original_max_position_embeddings") if is_longrope else 0
    return LengthLimit(max(length, stated), short or length)


def context_length(deployment: Deployment, config: ModelConfig) -> int:
    asked = budget.number(deployment.run, budget.CONTEXT)
    return math.ceil(asked or length_limit(deployment, config).default)


def _ropes(text: ConfigSection) -> list[tuple[str, ConfigSection]]:
    """A model has one set of RoPE parameters, or one for each type of layer."""
    rope: dict[str, Any] = text.table("rope_scaling") or text.table("rope_parameters")
    nested = [value for value in rope.values() if isinstance(value, dict)]
    sections = [ConfigSection(values) for values in nested or [rope] if values]
    return [(part.text("rope_type") or part.text("type"), part) for part in sections]


def _scaled(length: int, ropes: list[tuple[str, ConfigSection]], scales_yarn: bool) -> int:
    factor = 1.0
    for kind, rope in ropes:
        if kind in _UNSCALED or (kind in _YARN and not scales_yarn):
            continue
        factor = rope.values["factor"] if rope.count("factor") else factor
        if kind == "yarn":
            length = rope.count("original_max_position_embeddings") or length
    return int(length * factor) if isinstance(factor, int | float) else length
