"""The name that someone most likely meant."""

import difflib
import re
from collections.abc import Iterable

_ALIKE = 0.82
# What other servers, and habit, call vLLM's flags and values.
_SYNONYMS = {
    "--tp": "--tensor-parallel-size",
    "--tp-size": "--tensor-parallel-size",
    "--num-shard": "--tensor-parallel-size",
    "--pp": "--pipeline-parallel-size",
    "--pp-size": "--pipeline-parallel-size",
    "--dp": "--data-parallel-size",
    "--dp-size": "--data-parallel-size",
    "--context-length": "--max-model-len",
    "--ctx-size": "--max-model-len",
    "--max-seq-len": "--max-model-len",
    "--max-total-tokens": "--max-model-len",
    "--mem-fraction-static": "--gpu-memory-utilization",
    "--max-running-requests": "--max-num-seqs",
    "--max-batch-size": "--max-num-seqs",
    "--chunked-prefill-size": "--max-num-batched-tokens",
    "--torch-dtype": "--dtype",
    "--quantize": "--quantization",
    "fp16": "float16",
    "f16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "f32": "float32",
    "float8": "fp8",
    "flash-attention": "flash-attn",
    "flash-attention-2": "flash-attn",
    "triton": "triton-attn",
}
# Names that differ in one of these are opposites or siblings, not slips.
_MEANINGFUL_WORDS = {"enable", "disable", "min", "max", "cpu", "gpu", "no"}


def nearest(word: str, names: Iterable[str]) -> str | None:
    """None unless one of the names is close enough to be the one that was meant."""
    by_key = {_key(name): name for name in names}
    key = _key(word[:100]).removeprefix("torch.")
    if found := by_key.get(key) or by_key.get(_SYNONYMS.get(key, "")):
        return found
    matches = difflib.get_close_matches(key, by_key, cutoff=_ALIKE)
    return next((by_key[match] for match in matches if _is_slip(key, match)), None)


def _key(name: str) -> str:
    return name.lower().replace("_", "-")


def _is_slip(word: str, name: str) -> bool:
    typed, real = set(word.split("-")), set(name.split("-"))
    if (typed - real) & _MEANINGFUL_WORDS or re.findall(r"\d+", word) != re.findall(r"\d+", name):
        return False
    # Long names are alike by their shared words alone, so the rest must be alike too.
    own, other = "".join(sorted(typed - real)), "".join(sorted(real - typed))
    return not own or not other or difflib.SequenceMatcher(None, own, other).ratio() >= 0.6
