"""Settings that changed their name, or moved between a variable and a flag."""

from collections.abc import Iterator

Setting = tuple[str, str | None]

# Each group holds names for one setting, the present one first.
_NAMES = (
    ("--attention-backend", "--attention-config.backend", "VLLM_ATTENTION_BACKEND"),
    ("--attention-config.flash_attn_version", "VLLM_FLASH_ATTN_VERSION"),
    ("--all2all-backend", "VLLM_ALL2ALL_BACKEND"),
    ("--moe-backend", "--kernel-config.moe_backend"),
    ("--mm-processor-cache-gb", "VLLM_MM_INPUT_CACHE_GIB"),
    ("--cudagraph-capture-sizes", "--compilation-config.cudagraph_capture_sizes"),
    (
        "--max-cudagraph-capture-size",
        "--compilation-config.max_cudagraph_capture_size",
        "--cuda-graph-sizes",
    ),
    ("--compilation-config.mode", "--compilation-config.level"),
    ("--structured-outputs-config.backend", "--guided-decoding-backend"),
    ("--structured-outputs-config.disable_fallback", "--guided-decoding-disable-fallback"),
    (
        "--structured-outputs-config.disable_any_whitespace",
        "--guided-decoding-disable-any-whitespace",
    ),
    ("--hf-overrides.rope_scaling", "--rope-scaling"),
    ("--hf-overrides.rope_theta", "--rope-theta"),
    ("--pooler-config", "--override-pooler-config"),
    ("--speculative-config.model", "--speculative-model"),
    ("--speculative-config.num_speculative_tokens", "--num-speculative-tokens"),
    ("--speculative-config.prompt_lookup_max", "--ngram-prompt-lookup-max"),
    ("--speculative-config.prompt_lookup_min", "--ngram-prompt-lookup-min"),
    ("--speculative-config.max_model_len", "--speculative-max-model-len"),
    ("--speculative-config.draft_tensor_parallel_size", "--speculative-draft-tensor-parallel-size"),
    ("--eplb-config.window_size", "--eplb-window-size"),
    ("--eplb-config.step_interval", "--eplb-step-interval"),
    ("--eplb-config.num_redundant_experts", "--num-redundant-experts"),
)
# A switch whose variable took 1 or 0.
_SWITCHES = (
    ("--attention-config.use_trtllm_attention", "VLLM_USE_TRTLLM_ATTENTION"),
    ("--attention-config.disable_flashinfer_prefill", "VLLM_DISABLE_FLASHINFER_PREFILL"),
    (
        "--attention-config.disable_flashinfer_q_quantization",
        "VLLM_FLASHINFER_DISABLE_Q_QUANTIZATION",
    ),
)
# Pairs that mean the same only with these values, the present one first.
_VALUES: tuple[tuple[Setting, Setting], ...] = (
    (("--runner", "generate"), ("--task", "generate")),
    (("--convert", "embed"), ("--task", "embed")),
    (("--convert", "embed"), ("--task", "embedding")),
    (("--convert", "classify"), ("--task", "classify")),
    (("--runner", "pooling"), ("--task", "score")),
    (("--runner", "pooling"), ("--task", "reward")),
    (("--speculative-config.method", "ngram"), ("--speculative-model", "[ngram]")),
    (("--language-model-only", "true"), ("--limit-mm-per-prompt", '{"image":0,"video":0}')),
    (("--mm-processor-cache-gb", "0"), ("--disable-mm-preprocessor-cache", "true")),
    (("--mm-encoder-tp-mode", "data"), ("--enable-multimodal-encoder-data-parallel", "true")),
    (("--distributed-executor-backend", "ray"), ("--worker-use-ray", "true")),
    (("--moe-backend", "marlin"), ("VLLM_MXFP4_USE_MARLIN", "1")),
    *(((flag, "true"), (variable, "1")) for flag, variable in _SWITCHES),
    *(((flag, "false"), (variable, "0")) for flag, variable in _SWITCHES),
)


def other_names(name: str) -> list[str]:
    group = next((names for names in _NAMES if name in names), ())
    return [other for other in group if other != name]


def equivalents(name: str, value: str | None) -> Iterator[Setting]:
    """Other ways to say the same, likeliest first. No release need have all of them."""
    for pair in _VALUES:
        if (name, value) in pair:
            yield pair[1 - pair.index((name, value))]
    if name == "--cuda-graph-sizes" and (value or "").startswith("["):
        yield "--cudagraph-capture-sizes", value
    yield from ((other, value) for other in other_names(name))
