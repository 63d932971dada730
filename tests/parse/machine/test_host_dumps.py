import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import CORPUS
from vtrace.app.diagnose.case import diagnose_text

FILLER = 'INFO:     10.1.4.9:50112 - "GET /health HTTP/1.1" 200 OK\n' * 80
FREE = "     total  used  free  shared  buff/cache  available\nMem: {0} 1 1 1 1 {0}\nSwap: 0 0 0\n"
XID = "NVRM: Xid (PCI:0000:3b:00): 48, pid=7120, name=python3, An uncorrectable double bit error\n"
DUMPS = [path.read_text() for path in sorted((CORPUS / "joins").glob("*.[tj][xs][to]*"))]


@pytest.mark.parametrize("before", ["", FILLER])
@pytest.mark.parametrize(
    ("text", "kind", "facts"),
    [
        *(
            (FREE.format(total), "free", {"memory_total_mib": 65536, "memory_available_mib": 65536})
            for total in ("64Gi", "64", "65536", "67108864", "68719476736")
        ),
        ("MemTotal:       67108864 kB\n", "free", {"memory_total_mib": 65536}),
        ("Filesystem Size Used Avail Use% Mounted on\nshm 1,5G 0 1,5G 0% /dev/shm\n", "df", {"shm_mib": 1536}),
        ("Filesystem Type 1K-blocks Used Available Use% Mounted on\nshm tmpfs 65536 0 65536 0% /dev/shm\n", "df", {"shm_mib": 64}),
        ("Filesystem Inodes IUsed IFree IUse% Mounted on\nshm 8241 1 8240 1% /dev/shm\n", "df", {}),
        ("open files      (-n) 1024\npipe size (512 bytes, -p) 8\nmax user processes   (-u) unlimited\n", "ulimit", {"open_files_limit": 1024}),
        ("Max processes      4096     8192     processes\n", "ulimit", {"process_limit": 4096}),
        ("/sys/fs/cgroup/memory.max:8589934592\n/sys/fs/cgroup/memory.peak:1024\n", "cgroup", {"memory_limit_mib": 8192}),
        ("$ cat /sys/fs/cgroup/memory.max\n8589934592\n", "cgroup", {"memory_limit_mib": 8192}),
        ("/sys/fs/cgroup/memory.max:max\n", "cgroup", {}),
        ("/sys/fs/cgroup/memory.limit_in_bytes:9223372036854771712\n", "cgroup", {}),
        ((CORPUS / "joins/pod-oom-killed.pod.txt").read_text(), "kubectl-describe", {"name": "gpu07", "memory_limit_mib": 24576}),
        ((CORPUS / "joins/docker-oom-killed.inspect.json").read_text(), "docker-inspect", {"memory_limit_mib": 20480, "shm_mib": 2048}),
    ],
)  # fmt: skip
def test_host_facts(before, text, kind, facts):
    diagnosis = diagnose_text(before + text)

    assert diagnosis.host.model_dump(exclude_none=True) == facts
    assert kind in diagnosis.inputs[0].contains


@pytest.mark.parametrize(
    "text",
    [
        "Package    Version\n---------- -------\ntorch      2.9.1+cu128\nvllm       0.17.1   /src/vllm\n",
        "torch==2.9.1+cu128\nvllm==0.17.1\n",
        "PyTorch version: 2.9.1+cu128\nIs debug build: False\nvLLM Version: 0.17.1\n",
    ],
)
def test_packages(text):
    assert diagnose_text(FILLER + text).packages == {"torch": "2.9.1+cu128", "vllm": "0.17.1"}


@pytest.mark.parametrize(
    ("prefix", "time"),
    [
        ("", None),
        ("[ 5120.771204] ", None),
        ("[Mon Mar  2 10:14:07 2026] ", "03-02 10:14:07"),
        ("2026-03-02T10:14:07,118204+01:00 ", "03-02 10:14:07"),
        ("kern  :warn  : [Mon Mar  2 10:14:07 2026] ", "03-02 10:14:07"),
        ("Mar 02 10:14:07 gpu07 kernel: ", "03-02 10:14:07"),
        ("Mar  2 10:14:07 gpu07 kernel: [ 5120.771204] ", "03-02 10:14:07"),
        ("2026-03-02T10:14:07+0100 gpu07 kernel: ", "03-02 10:14:07"),
    ],
)
def test_kernel_prefixes(prefix, time):
    noise = f"{prefix}ACPI Error: no handler\n" * 70 * bool(prefix)

    diagnosis = diagnose_text(noise + prefix + XID)

    (incident,) = diagnosis.incidents
    assert (incident.signature, incident.severity) == ("xid-memory-error", "fatal")
    assert (incident.cause.text, incident.cause.time) == (XID.strip(), time)
    assert diagnosis.inputs[0].kind == "kernel-log"


def test_flood_of_xids_is_one_incident():
    line = "[ 5120.771204] NVRM: Xid (PCI:0000:3b:00): 13, pid=7120, name=python3, GPC {}\n"

    (incident,) = diagnose_text("".join(map(line.format, range(3000)))).incidents

    assert (incident.cause.line, incident.count) == (1, 1)
    assert "not to the card" in incident.explanation


def test_kill_of_another_program_is_only_a_warning():
    text = "[ 5120.771204] Out of memory: Killed process 77 (chrome) total-vm:1kB\n"

    assert [incident.severity for incident in diagnose_text(text).incidents] == ["warning"]


def test_signature_quotes_and_cites_a_fact_of_the_machine():
    text = "Bus error (core dumped)\nFilesystem Size Used Avail Use% Mounted on\nshm 64M 0 64M 0% /dev/shm\n"

    incident = diagnose_text(text).incidents[0]

    assert "/dev/shm 64 MiB" in incident.explanation
    assert [citation.line for citation in incident.evidence] == [3]


@given(st.lists(st.tuples(st.sampled_from(DUMPS), st.integers(0, 2000), st.integers(0, 2000))))
def test_pieces_of_dumps_never_crash(pieces):
    text = "".join(dump[start : start + length] for dump, start, length in pieces)

    assert diagnose_text(text).inputs[0].status in ("read", "partial", "no-evidence")


def test_servers_line_is_not_taken_for_the_kernels_by_its_stamp():
    text = "[  412.771204] RuntimeError: No CUDA GPUs are available\n"

    assert diagnose_text(text).incidents[0].signature == "no-gpu-visible"


def test_keys_in_a_pods_description_are_noted_for_masking():
    text = "Containers:\n  vllm:\n    Environment:\n      VLLM_API_KEY:  plum-orchard-4471\n"

    assert diagnose_text(text).secrets == ["plum-orchard-4471"]
