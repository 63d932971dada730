import pytest

from memory_logs import figures, info, serving_oom, start, too_small
from vtrace.advise.formulas.host_memory import offload_pool_that_fits
from vtrace.advise.formulas.inputs import CannotHelpError, Inputs
from vtrace.advise.ledger import ledgers_for
from vtrace.app.diagnose.reading import SourceReader
from vtrace.library.folders import builtin_folder
from vtrace.library.library import builtin_library
from vtrace.library.loading import load_signature
from vtrace.model.deployment import Deployment
from vtrace.model.ledger import PART_LABELS, Ledger
from vtrace.model.machine import Gpu, Host
from vtrace.render.ledger import ledger_lines

ENGRAM = info("Engram table offloaded to pinned host memory: 9 rows x 8, 94.50 GiB per rank")
SHORT = too_small(32768, 9, 4, 14000)


def inputs_of(*parts, **machine):
    reader = SourceReader("-", builtin_library())
    reader.feed(("\n".join(parts) + "\n").encode())
    (log,) = reader.finish().logs
    return Inputs(Deployment(log.run, **machine), {}, log.run.phase, log)


def ledgers(signature, *parts, **machine):
    (path,) = builtin_folder().rglob(f"{signature}.toml")
    return ledgers_for(load_signature(path), inputs_of(*parts, **machine))


def connector(**extra):
    config = {"kv_connector": "OffloadingConnector", "kv_connector_extra_config": extra}
    return start(kv_transfer_config=config)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [({}, "shortage"), ({"idle": "3.00 GiB"}, "fragmentation"), ({"others": 4}, "co-tenant")],
)
def test_the_parts_add_up_and_give_a_verdict(options, verdict):
    (ledger,) = ledgers("serving-oom", start(), figures(28, 12), serving_oom(**options))

    assert (ledger.device, ledger.verdict) == ("GPU 1", verdict)
    assert (ledger.parts["weights"], ledger.parts["kv_cache"]) == (28, 12)
    assert sum(ledger.parts.values()) == pytest.approx(48, abs=0.01)


def test_figures_that_cannot_be_this_gpus_are_left_out():
    (ledger,) = ledgers("serving-oom", start(), figures(60, 12), serving_oom())

    assert list(ledger.parts) == ["vllm", "reserved_unused", "free"]


def test_memory_of_no_listed_owner_is_not_blamed_on_vllm():
    (ledger,) = ledgers(
        "gpu-oom",
        "RuntimeError: NPU out of memory. Tried to allocate 64.00 MiB (NPU 3; 32.00 GiB total "
        "capacity; 8.00 GiB already allocated; 32.00 MiB free; 8.50 GiB reserved in total by PyTorch)",
    )

    assert ledger.verdict is None
    assert ledger.parts["vllm"] == 8
    assert ledger.parts["not_itemized"] > 23


def test_without_a_size_only_what_is_known_is_drawn():
    (ledger,) = ledgers("kv-cache-too-small", start(), figures(16, 4), SHORT)

    assert (ledger.total_gib, ledger.verdict) == (None, None)
    assert ledger.parts == {"weights": 16, "kv_cache": 4}


def test_a_dump_gives_the_size_and_so_the_activations():
    log = start(gpu_memory_utilization=0.9), figures(16, 4), SHORT
    (ledger,) = ledgers("kv-cache-too-small", *log, gpus=[Gpu(memory_total_mib=24 * 1024)])

    assert ledger.parts == {"weights": 16, "kv_cache": 4, "activations": 1.6, "free": 2.4}


@pytest.mark.parametrize(
    ("line", "gpus"),
    [(info("Using 'pin_memory=False' as WSL is detected."), []), ("", [Gpu(name="NVIDIA GB10")])],
)
def test_shared_memory_makes_the_host_a_suspect(line, gpus):
    (ledger,) = ledgers("serving-oom", start(), line, serving_oom(), gpus=gpus)

    assert "may be the cause" in ledger.explanation


@pytest.mark.parametrize(("limit_gib", "verdict"), [(128, "shortage"), (512, None)])
def test_pinned_tables_are_held_against_the_limit(limit_gib, verdict):
    host = Host(memory_total_mib=2**20, memory_limit_mib=limit_gib * 1024)
    (ledger,) = ledgers("process-died", start(), ENGRAM, ENGRAM, host=host)

    assert (ledger.total_gib, ledger.verdict) == (limit_gib, verdict)
    assert ledger.parts["engram_tables"] == 189


def test_a_death_with_nothing_known_has_no_ledger():
    assert ledgers("process-died", start(), figures(16, 4)) == []


@pytest.mark.parametrize(
    ("launch", "name", "value"),
    [
        (start(kv_offloading_size=64), "--kv-offloading-size", "16"),
        (connector(num_cpu_blocks=2048, block_size=128), "num_cpu_blocks", "512"),
    ],
)
def test_an_offload_pool_is_fitted_in_its_own_unit(launch, name, value):
    inputs = inputs_of(launch, figures(20, 8, 32768, 8192), host=Host(memory_limit_mib=32 * 1024))

    computed = offload_pool_that_fits(inputs)

    assert computed.target.endswith(name)
    assert computed.value == value


def test_a_pool_that_fits_is_left_alone():
    with pytest.raises(CannotHelpError):
        offload_pool_that_fits(
            inputs_of(start(kv_offloading_size=4), host=Host(memory_total_mib=2**16))
        )


@pytest.mark.parametrize("width", [50, 80, 110])
def test_the_bar_reads_without_colour(width):
    parts = {"weights": 17.2, "kv_cache": 4.6, "activations": 1.7, "free": 0.1}
    ledger = Ledger(device="GPU 0", total_gib=23.6, parts=parts)

    bar, *legend = (line.plain for line in ledger_lines(ledger, width))

    assert len(bar) == width
    assert max(map(len, legend)) <= width
    fills = list(dict.fromkeys(bar.split()[-1]))
    for fill, name in zip(fills, parts, strict=True):
        assert f"{fill} {PART_LABELS[name]}" in " ".join(legend)
