import pytest

from memory_logs import (
    READY,
    UTILIZATION,
    changes,
    diagnosis_of,
    figures,
    incident_of,
    info,
    offered,
    report,
    serving_oom,
    start,
    too_small,
    traceback,
)

GIB = 2**30
NO_CACHE = "ValueError: No available memory for the cache blocks."
BUFFER = "call|buf1 = empty_strided_cuda((s0, 16384), (16384, 1), torch.bfloat16)"


def hybrid(block):
    return info(f"Setting attention block size to {block} tokens")


def sized(total):
    return info(f"Free memory on device ({total - 0.5}/{total} GiB) on startup. Desired GPU")


@pytest.mark.parametrize(
    ("old", "asked", "total", "new"),
    [
        (0.98, "256.00 MiB", 44.4, "0.95"),
        (0.975, "138.00 MiB", 23.6, "0.95"),
        (0.94, "3.00 GiB", 80, "0.86"),
    ],
)
def test_utilization_leaves_room_for_the_allocation(old, asked, total, new):
    incident = incident_of(start(gpu_memory_utilization=old), serving_oom(asked, total))

    assert changes(incident.fixes[0]) == {UTILIZATION: new}
    assert incident.fixes[0].changes[0].working.endswith(new)


@pytest.mark.parametrize(("cache", "new"), [(20, 18.796875), (8, 6.796875)])
def test_a_fixed_cache_shrinks_instead_of_the_utilization(cache, new):
    incident = incident_of(start(kv_cache_memory_bytes=cache * GIB), serving_oom())

    assert changes(incident.fixes[0]) == {"--kv-cache-memory-bytes": str(int(new * GIB))}
    assert UTILIZATION not in offered(incident)


@pytest.mark.parametrize(("total", "new"), [(24, "0.93"), (80, "0.96")])
def test_a_cap_on_a_measured_cache_passes_its_own_margin(total, new):
    incident = incident_of(start("0.35.0", gpu_memory_utilization=1.0), serving_oom(total=total))

    assert offered(incident)[UTILIZATION] == new


@pytest.mark.parametrize(("tokens", "context"), [(66_000, "51200"), (200_000, None)])
def test_context_shrinks_only_if_the_smaller_cache_needs_it(tokens, context):
    incident = incident_of(start(), figures(34, 8, tokens, 65536), serving_oom())

    assert changes(incident.fixes[0]).get("--max-model-len") == context
    assert ("context" in incident.fixes[0].cost) == bool(context)


@pytest.mark.parametrize(("tokens", "sequences"), [(130_000, "192"), (900_000, None)])
def test_sequences_shrink_only_if_mamba_blocks_may_run_short(tokens, sequences):
    incident = incident_of(start(), hybrid(528), figures(34, 8, tokens, 8192), serving_oom())

    assert changes(incident.fixes[0]).get("--max-num-seqs") == sequences


@pytest.mark.parametrize(
    "log",
    [
        [figures(42, 0.9), serving_oom()],
        [serving_oom("30.00 GiB")],
        [traceback("profile_run", BUFFER), report()],
        [traceback("load_model"), report()],
    ],
    ids=["no cache would be left", "too large", "profiling", "loading"],
)
def test_utilization_is_not_lowered_where_it_cannot_help(log):
    incident = incident_of(start(), *log)

    assert incident.fixes
    assert UTILIZATION not in offered(incident)


@pytest.mark.parametrize(
    ("limit", "asked", "tokens", "new"),
    [(8192, "256.00 MiB", "8,192", "4096"), (16384, "96.00 MiB", "about 3,072", "1024")],
)
def test_batched_tokens_come_from_the_buffers_shape(limit, asked, tokens, new):
    incident = incident_of(start(max_num_batched_tokens=limit), serving_oom(asked, frame=BUFFER))

    assert incident.values["tokens"] == tokens
    assert offered(incident)["--max-num-batched-tokens"] == new


@pytest.mark.parametrize(("block", "new"), [(2096, "2096"), (4096, None)])
def test_batched_tokens_stay_above_a_hybrid_block(block, new):
    incident = incident_of(
        start(max_num_batched_tokens=4096), hybrid(block), serving_oom("128.00 MiB", frame=BUFFER)
    )

    assert offered(incident).get("--max-num-batched-tokens") == new
    assert UTILIZATION in changes(incident.fixes[0])


@pytest.mark.parametrize(
    ("arguments", "is_offered"),
    [({}, True), ({"kv_transfer_config": {"kv_connector": "NixlConnector"}}, False)],
)
def test_expandable_segments_do_not_go_with_a_connector(arguments, is_offered):
    incident = incident_of(start(**arguments), serving_oom(idle="3.00 GiB"))

    assert ("PYTORCH_CUDA_ALLOC_CONF" in offered(incident)) == is_offered


@pytest.mark.parametrize(
    ("error", "context"),
    [
        (too_small(131072, 16.0, 4.0, 32768), "30720"),
        (too_small(8000, 2.0, 1.0, 0).partition(" Based")[0], "3712"),
        (too_small(8192, 4.0, 0.01, 16), None),
    ],
)
def test_longest_context_that_fits(error, context):
    assert offered(incident_of(start(), error)).get("--max-model-len") == context


@pytest.mark.parametrize(("needed", "new"), [(5.0, "0.86"), (9.0, None)])
def test_utilization_is_raised_only_if_that_is_enough(needed, new):
    incident = incident_of(
        start(gpu_memory_utilization=0.8),
        sized(24),
        figures(14, 4),
        too_small(8192, needed, 4, 3600),
    )

    assert offered(incident).get(UTILIZATION) == new
    assert ("is not enough" in incident.avoid[0]) == (new is None)


@pytest.mark.parametrize(("old", "deficit", "new"), [(0.5, -2, "0.63"), (0.9, -2.1, None)])
def test_a_deficit_is_made_up_with_room_for_a_cache(old, deficit, new):
    incident = incident_of(
        start(gpu_memory_utilization=old), sized(24), figures(11, deficit), NO_CACHE
    )

    assert offered(incident).get(UTILIZATION) == new
    assert offered(incident).get("--max-model-len") == (new and "auto")


@pytest.mark.parametrize(
    ("arguments", "name", "new"),
    [
        ({"kv_cache_memory_bytes": GIB}, "--kv-cache-memory-bytes", str(GIB * 169 // 64)),
        ({}, "VLLM_CPU_KVCACHE_SPACE", "3"),
        ({"kv_cache_memory_bytes": 8 * GIB}, "VLLM_CPU_KVCACHE_SPACE", "3"),
    ],
)
def test_a_cpu_cache_grows_by_the_setting_that_sized_it(arguments, name, new):
    incident = incident_of(
        start("0.32.0", **arguments),
        info("Explicitly set (1.0/31.2) GiB for KV cache on node 0."),
        too_small(32768, 2.5, 1.0, 13056),
    )

    assert changes(incident.fixes[1]) == {name: new}
    assert name in incident.avoid[0]
    assert UTILIZATION not in offered(incident)


@pytest.mark.parametrize(("fits", "dtype"), [(20000, "fp8"), (12000, None)])
def test_an_8_bit_cache_is_offered_if_twice_the_tokens_fit(fits, dtype):
    incident = incident_of(start(), too_small(32768, 4.0, fits / 8192, fits))

    assert offered(incident).get("--kv-cache-dtype") == dtype


@pytest.mark.parametrize(("graphs", "eager"), [(2.4, "true"), (0.48, None)])
def test_eager_mode_is_offered_if_the_graphs_are_large_enough(graphs, eager):
    charged = info(
        "CUDA graph memory profiling is enabled. The current --gpu-memory-utilization=0.9500 is "
        f"equivalent to --gpu-memory-utilization={0.95 - graphs / 24:.4f} without it."
    )
    estimate = info(f"Estimated CUDA graph memory: {graphs} GiB total")
    log = [start(gpu_memory_utilization=0.95), estimate, figures(19, -0.4), charged, NO_CACHE]

    assert offered(incident_of(*log)).get("--enforce-eager") == eager


@pytest.mark.parametrize(
    ("free", "first", "new"), [(70.0, True, "0.85"), (20.0, False, "0.23"), (0.6, False, None)]
)
def test_utilization_fits_the_free_memory(free, first, new):
    incident = incident_of(
        f"ValueError: Free memory on device ({free}/80.0 GiB) on startup is less than desired GPU "
        "memory utilization (0.9, 72.0 GiB)."
    )

    assert offered(incident).get(UTILIZATION) == new
    assert bool(incident.fixes[0].changes) == first


@pytest.mark.parametrize(
    ("checkpoint", "expected"),
    [
        (28, {"--tensor-parallel-size": "2", "--quantization": "fp8", "--cpu-offload-gb": "9"}),
        (62, {"--tensor-parallel-size": "4", "--cpu-offload-gb": "43"}),
        (640, {}),
    ],
)
def test_weights_are_shrunk_only_in_ways_that_are_enough(checkpoint, expected):
    stated = info(f"Checkpoint size: {checkpoint}.00 GiB. Available RAM: 120.00 GiB.")
    incident = incident_of(start(), stated, traceback("load_model"), report(total=24))

    assert offered(incident) == expected
    assert any("smaller model" in fix.summary for fix in incident.fixes)


def test_what_had_loaded_rules_out_fixes_that_are_too_small():
    spilled = report(total=8).replace("7.36 GiB is allocated", "15.00 GiB is allocated")
    incident = incident_of(start(), traceback("load_model"), spilled)

    assert offered(incident) == {"--tensor-parallel-size": "4", "--cpu-offload-gb": None}
    assert "smaller model" in incident.fixes[0].summary


@pytest.mark.parametrize(("version", "method"), [("0.30.0", "fp8"), ("0.35.0", "fp8_per_tensor")])
def test_eight_bit_weights_have_the_releases_name(version, method):
    incident = incident_of(start(version), traceback("load_model"), report())

    assert offered(incident)["--quantization"] == method


@pytest.mark.parametrize(
    ("signature", "frame", "idle"),
    [
        ("inductor-buffer-oom", BUFFER, "40.00 MiB"),
        ("kernel-scratch-oom", "chunk_fwd_o", "40.00 MiB"),
        ("fragmentation-oom", "forward", "2.10 GiB"),
        ("sampler-warmup-oom", "_dummy_sampler_run", "40.00 MiB"),
        ("graph-capture-oom", "profile_cudagraph_memory", "40.00 MiB"),
        ("profiling-oom", "forward", "40.00 MiB"),
    ],
)
def test_only_less_weight_helps_when_the_weights_fill_the_budget(signature, frame, idle):
    incident = incident_of(
        start(gpu_memory_utilization=0.9, max_num_batched_tokens=8192),
        info("Model loading took 44.5 GiB memory and 9.1 seconds"),
        traceback("profile_run", frame),
        report(idle=idle),
    )

    assert incident.signature == signature
    assert set(offered(incident)) == {
        "--tensor-parallel-size",
        "--quantization",
        "--cpu-offload-gb",
    }
    assert "The weights alone take 44.5 GiB" in incident.explanation


@pytest.mark.parametrize(
    ("platform", "kept", "new"), [("cuda", 1, "0.94"), ("rocm", 1, "0.88"), ("cuda", 8, "0.78")]
)
def test_a_measured_caches_margin_follows_the_platform_and_the_peak(platform, kept, new):
    incident = incident_of(
        start("0.35.0"),
        info(f"Automatically detected platform {platform}.", "APIServer"),
        info(f"Memory after warmup: 20.0 GiB free, {kept}.0 GiB kept for transient activations"),
        serving_oom(total=32),
    )

    assert offered(incident)[UTILIZATION] == new


@pytest.mark.parametrize(("dtype", "new"), [("float32", "auto"), ("bfloat16", None)])
def test_32_bit_weights_are_halved(dtype, new):
    incident = incident_of(start(dtype=dtype), traceback("load_model"), report())

    assert offered(incident).get("--dtype") == new


@pytest.mark.parametrize(("weights", "is_over"), [(23, True), (18, False)])
def test_no_batch_is_blamed_when_the_weights_fill_the_budget(weights, is_over):
    incident = incident_of(start(), sized(24), figures(weights, -2), NO_CACHE)

    assert ("no smaller batch can help" in incident.explanation) == is_over
    assert ("--max-num-seqs" in offered(incident)) != is_over


@pytest.mark.parametrize(
    ("version", "utilization", "total", "is_warned"),
    [
        ("0.24.0", 0.98, 24, True),
        ("0.24.0", 0.98, 140, False),
        ("0.24.0", 0.92, 8, False),
        ("0.35.0", 1.0, 24, False),
    ],
)
def test_only_little_headroom_is_a_hazard(version, utilization, total, is_warned):
    log = [start(version, gpu_memory_utilization=utilization), sized(total), figures(4, 2), READY]

    found = [incident.signature for incident in diagnosis_of(*log).incidents]

    assert found == ["little-gpu-headroom"] * is_warned


def test_prose_that_quotes_a_figure_is_not_a_figure():
    incident = incident_of(report(), "An earlier try had Available KV cache memory: -1.20 GiB.")

    assert incident.signature == "gpu-oom"


def trial_run_oom(frame, weights, total, **arguments):
    loaded = info(f"Model loading took {weights} GiB memory and 9.1 seconds")
    begun = start(max_num_batched_tokens=8192, **arguments)
    return incident_of(begun, loaded, traceback("profile_run", frame), report(total=total))


@pytest.mark.parametrize("frame", ["forward", "generate_and_run_autotune_block"])
@pytest.mark.parametrize(
    ("weights", "total", "utilization", "offloaded"), [(44, 48, 0.75, "12"), (22, 24, 0.9, "3")]
)
def test_weights_over_the_budget_get_only_fixes_that_leave_a_cache(
    frame, weights, total, utilization, offloaded
):
    incident = trial_run_oom(frame, weights, total, gpu_memory_utilization=utilization)
    assert offered(incident) == {
        "--tensor-parallel-size": "2",
        "--quantization": "fp8",
        "--cpu-offload-gb": offloaded,
    }


@pytest.mark.parametrize(
    "arguments",
    [
        {"gpu_memory_utilization": 0.95},
        {"gpu_memory_utilization": 0.5, "kv_cache_memory_bytes": GIB},
    ],
    ids=["within-budget", "budget-ignored"],
)
def test_a_shorter_trial_step_is_offered_where_a_cache_can_follow(arguments):
    assert (
        offered(trial_run_oom("forward", 44, 48, **arguments))["--max-num-batched-tokens"] == "4096"
    )
