import pytest

import vtrace
from support import CORPUS
from vtrace.app.diagnose.case import diagnose_text
from vtrace.parse.machine.tables import compute_capability
from vtrace.render.machine import machine_lines

TABLE = (CORPUS / "joins/gpu-held-by-leftover.gpus.txt").read_text()
FILLER = 'INFO:     10.1.4.9:50112 - "GET /health HTTP/1.1" 200 OK\n' * 80
QUERY = """
==============NVSMI LOG==============

Timestamp                    : Mon Mar  2 10:01:15 2026
Driver Version               : 610.43.02 [Deprecated; use KMD Version instead]
Attached GPUs                : 1
GPU 00000000:3B:00.0
    Product Name             : NVIDIA A30
    MIG Device
        FB Memory Usage
            Total            : 11968 MiB
            Used             : 25 MiB
    Clocks Event Reasons
        SW Power Cap         : Active
    Clocks Event Reasons Counters
        SW Thermal Slowdown  : 5120 us
    FB Memory Usage
        Total                : 24576 MiB
        Used                 : 6050 MiB
    BAR1 Memory Usage
        Total                : 32768 MiB
        Used                 : 1 MiB
    ECC Errors
        Volatile
            DRAM Uncorrectable : 0
        Aggregate
            DRAM Uncorrectable : 4
    Processes
        Process ID           : 905
            Type             : C
            Name             : train.py
            Used GPU Memory  : 6000 MiB
"""
XML = """<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>610.43.02</driver_version>
  <gpu id="00000000:3B:00.0">
    <product_name>NVIDIA A30</product_name>
    <mig_devices><mig_device><fb_memory_usage><total>11968 MiB</total><used>25 MiB</used></fb_memory_usage></mig_device></mig_devices>
    <fb_memory_usage>
      <total>
        24576 MiB
      </total>
      <used>6050 MiB</used>
    </fb_memory_usage>
    <bar1_memory_usage><total>32768 MiB</total><used>1 MiB</used></bar1_memory_usage>
    <ecc_errors><volatile><dram_uncorrectable>0</dram_uncorrectable></volatile></ecc_errors>
    <processes><process_info><pid>905</pid><type>C</type><process_name>train.py</process_name><used_memory>6000 MiB</used_memory></process_info></processes>
  </gpu>
</nvidia_smi_log>
"""
CSV = """index, name, memory.used [MiB], memory.total [MiB], utilization.gpu [%]
0, NVIDIA L4, 20100 MiB, 23034 MiB, 91 %
1, NVIDIA L4, 19800 MiB, 23034 MiB, 88 %
"""


def cards(diagnosis):
    return [(gpu.name, gpu.memory_used_mib, gpu.memory_total_mib) for gpu in diagnosis.gpus]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        FILLER + TABLE + FILLER,
        f"It shows:\n```console\n$ nvidia-smi\n{TABLE}```\nAny idea?\n",
        "".join(f"> {line}\n" for line in TABLE.splitlines()),
        "".join(f"    {line}\n" for line in TABLE.splitlines()),
        TABLE.replace("\n", "\r\n\r\n"),
        TABLE.replace("Driver Version", "KMD Version").replace("CUDA Version", "CUDA UMD Version"),
    ],
)
def test_table_is_read_however_it_was_pasted(text):
    diagnosis = diagnose_text(text)

    assert (diagnosis.driver_version, diagnosis.driver_cuda_version) == ("570.86.15", "12.8")
    assert cards(diagnosis) == [("NVIDIA A40", 41371, 46068)]
    assert [(p.pid, p.memory_used_mib) for p in diagnosis.gpus[0].processes] == [(31877, 41362)]
    assert "nvidia-smi" in diagnosis.inputs[0].contains


def test_idle_gpu_held_by_vllm_is_a_warning_and_a_busy_one_is_not():
    (incident,) = diagnose_text(TABLE).incidents

    assert (incident.signature, incident.severity) == ("gpu-memory-held", "warning")
    assert incident.fixes[0].command == "kill 31877"
    assert diagnose_text(TABLE.replace("  0%", " 93%")).incidents == []


def test_repeated_table_is_a_series_whose_last_sample_counts():
    diagnosis = diagnose_text(TABLE + TABLE.replace("  0%", " 80%").replace("41371", "41500"))

    assert cards(diagnosis) == [("NVIDIA A40", 41500, 46068)]
    assert diagnosis.gpus[0].utilization.series == [0, 80]


@pytest.mark.parametrize("text", [QUERY, XML, XML.replace("\n", ""), FILLER + QUERY, FILLER + XML])
def test_query_tells_the_cards_memory_from_migs_and_bar1s(text):
    diagnosis = diagnose_text(text)

    (gpu,) = diagnosis.gpus
    assert diagnosis.driver_version == "610.43.02"
    assert cards(diagnosis) == [("NVIDIA A30", 6050, 24576)]
    assert [(m.memory_used_mib, m.memory_total_mib) for m in gpu.mig_devices] == [(25, 11968)]
    assert [(p.pid, p.name, p.memory_used_mib) for p in gpu.processes] == [(905, "train.py", 6000)]
    assert (gpu.uncorrectable_ecc_errors, gpu.throttle_reasons) == (0, [])
    assert (diagnosis.incidents, diagnosis.inputs[0].status) == ([], "read")


def test_xml_entities_are_never_expanded(tmp_path):
    (tmp_path / "private.txt").write_text("hidden")
    doctype = f'<!DOCTYPE nvidia_smi_log [<!ENTITY a SYSTEM "{tmp_path}/private.txt"><!ENTITY b "hidden">]>'
    text = XML.replace(XML.splitlines()[1], doctype).replace("NVIDIA A30", "&b;&a;")

    diagnosis = diagnose_text(text)

    assert "hidden" not in diagnosis.model_dump_json()
    assert diagnosis.inputs[0].notes == ["nvidia-smi's XML is broken at line 6"]


def test_cut_xml_keeps_what_it_has():
    diagnosis = diagnose_text(XML[: XML.index("<bar1")])

    assert cards(diagnosis) == [("NVIDIA A30", 6050, 24576)]
    assert diagnosis.inputs[0].status == "partial"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace(" MiB", "").replace(" %\n", "\n"),
        CSV.replace(", ", ";").replace("\n", ";;\r\n"),
        CSV.replace(", ", "\t"),
        "".join('"' + line.replace(", ", '","') + '"\n' for line in CSV.splitlines()).replace(
            "23034", "23,034"
        ),
        "GPU report,,,,\n,,,,\n" + CSV + ",,,,\n",
        CSV.partition("\n")[2],
        "$ nvidia-smi --query-gpu=index,name,memory.used,memory.total --format=csv,noheader,nounits\n0, NVIDIA L4, 20100, 23034\n1, NVIDIA L4, 19800, 23034\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_is_read_however_it_was_saved(text, encoding, tmp_path):
    (tmp_path / "gpus.csv").write_bytes(text.encode(encoding))

    diagnosis = vtrace.diagnose(tmp_path / "gpus.csv")

    assert cards(diagnosis) == [("NVIDIA L4", 20100, 23034), ("NVIDIA L4", 19800, 23034)]
    assert diagnosis.inputs[0].kind == "nvidia-smi-csv"


def test_csv_without_header_says_how_its_columns_were_taken():
    rows = (
        f"2026/03/02 10:00:{s:02}.10{i}, {i}, 23034, {20000 + s}, {2500 - s}, {100 * (s % 2)}\n"
        for s in range(50)
        for i in range(2)
    )

    diagnosis = diagnose_text("".join(rows))

    assert cards(diagnosis) == [(None, 20049, 23034)] * 2
    assert "index, memory.total, memory.used, memory.free" in diagnosis.inputs[0].notes[0]


def test_rows_without_an_index_are_told_apart_by_their_milliseconds():
    rows = (f"2026/03/02 10:00:{s:02}.10{i}, {90 - i} %\n" for s in range(9) for i in range(3))

    gpus = diagnose_text("timestamp, utilization.gpu [%]\n" + "".join(rows)).gpus

    assert [(g.utilization.samples, g.utilization_percent) for g in gpus] == [
        (9, 90),
        (9, 89),
        (9, 88),
    ]


def test_long_series_is_summed_up_in_bounded_room():
    text = "# gpu    pwr  gtemp     sm\n# Idx      W      C      %\n"
    text += "    0    250     60    100\n" * 1500 + "    0     60     40      0\n" * 501

    load = diagnose_text(text).gpus[0].utilization

    assert (load.samples, load.mean_percent, load.min_percent, load.max_percent) == (
        2001,
        75,
        0,
        100,
    )
    assert len(load.series) <= 120
    assert (load.series[0], load.series[-1]) == (100, 0)


def test_log_after_a_dump_is_still_read():
    diagnosis = diagnose_text(CSV + "RuntimeError: No CUDA GPUs are available, a, b, c, d\n")

    assert (len(diagnosis.gpus), diagnosis.incidents[0].signature) == (2, "no-gpu-visible")


def test_dumps_of_one_card_are_merged():
    cut = TABLE.replace("NVIDIA A40   ", "NVIDIA A4... ")
    env = "GPU models and configuration : GPU 0: NVIDIA A40\n[pip3] Torch_Vision==0.24.1\n"
    topology = "\tGPU0\tNIC0\tCPU Affinity\nGPU0\t X \tSYS\t0-15\n"

    diagnosis = diagnose_text(env + cut + topology)

    assert cards(diagnosis) == [("NVIDIA A40", 41371, 46068)]
    assert (diagnosis.inputs[0].kind, diagnosis.packages) == ("mixed", {"torch-vision": "0.24.1"})


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("Tesla V100-SXM2-32GB", "7.0"),
        ("Tesla P100-PCIE...", "6.0"),
        ("Quadro RTX 6000", "7.5"),
        ("NVIDIA RTX A6000", "8.6"),
        ("NVIDIA RTX 6000 Ada Generation", "8.9"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "12.0"),
        ("NVIDIA A10G", "8.6"),
        ("NVIDIA A100 80GB PCIe", "8.0"),
        ("NVIDIA RTX A1000", "8.6"),
        ("NVIDIA L40S", "8.9"),
        ("NVIDIA H20-3e", "9.0"),
        ("NVIDIA GH200 480GB", "9.0"),
        ("NVIDIA B200", "10.0"),
        ("NVIDIA GB10", "12.1"),
        ("NVIDIA GeForce RTX 2080 ...", "7.5"),
        ("NVIDIA GeForce ...", None),
        ("NVIDIA A10...", None),
        ("NVIDIA RTX 6000...", None),
    ],
)
def test_compute_capability_by_name(name, capability):
    assert compute_capability(name) == capability


def test_machine_is_shown_in_the_terminal():
    lines = [line.plain for line in machine_lines(diagnose_text(TABLE), 100)]

    assert lines == [
        "Driver   570.86.15 · up to CUDA 12.8",
        "GPU 0    NVIDIA A40 · capability 8.6 · 40.4 GiB of 45.0 GiB used · 0% busy · 41 °C",
        "         pid 31877 · VLLM::EngineCore · 40.4 GiB",
    ]
    assert list(machine_lines(diagnose_text(FILLER), 100)) == []


def test_series_goes_on_after_an_interruption_and_ignores_a_cut_row():
    header = "timestamp, index, memory.used [MiB], memory.total [MiB], utilization.gpu [%]\n"
    row = "2026/03/02 10:00:0{}.100, 0, 20100, 23034, {}\n".format
    text = header + row(1, 40) + "restarted the monitor\n" + row(2, 80) + row(3, 0)[:31]

    diagnosis = diagnose_text(text)

    assert cards(diagnosis) == [(None, 20100, 23034)]
    assert diagnosis.gpus[0].utilization.series == [40, 80]


def test_spreadsheets_whole_numbers_and_row_of_units():
    text = "index,memory.used,utilization.gpu\n,MiB,%\n0.0,20100.0,91.0\n"

    (gpu,) = diagnose_text(text).gpus

    assert (gpu.index, gpu.memory_used_mib, gpu.utilization_percent) == (0, 20100, 91)


def test_collect_env_reads_past_mig_devices():
    text = "GPU models and configuration :\nGPU 0: NVIDIA A30\n  MIG 2g.12gb  Device  0:\nGPU 1: NVIDIA A30\n"

    assert [gpu.name for gpu in diagnose_text(text).gpus] == ["NVIDIA A30"] * 2


def test_collect_env_without_a_gpu_lists_none():
    diagnosis = diagnose_text(
        "GPU models and configuration: No CUDA\nNvidia driver version: No CUDA\n"
    )

    assert (diagnosis.gpus, diagnosis.driver_version) == ([], None)
