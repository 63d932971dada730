"""Findings: facts that no single line states. A signature claims one by name and explains it."""

from dataclasses import dataclass, field

from vtrace.model.evidence import Citation

# Every finding's name, under the evidence that it comes from.
FINDINGS: dict[str, tuple[str, ...]] = {
    "how a log ends": (
        "log-ends-before-ready",
        "stopped-before-ready",
        "server-exited",
        "traceback-cut",
        "jit-build-unfinished",
        "nccl-init-unfinished",
    ),
    "a run's settings and memory figures": (
        "variable-ignored",
        "negative-kv-cache-memory",
        "little-gpu-headroom",
        "engram-tables-too-large",
        "offload-too-large",
        "offload-pool-too-small",
    ),
    "the words of a launch": (
        "argument-ambiguous",
        "argument-choice-invalid",
        "argument-number-invalid",
        "argument-value-missing",
        "async-scheduling-conflict",
        "attention-backend-unknown",
        "batched-tokens-below-max-model-len",
        "batched-tokens-below-max-num-seqs",
        "config-file-unreadable",
        "context-parallel-size-invalid",
        "data-parallel-settings-conflict",
        "expandable-segments-conflict",
        "feature-needs-other-gpu",
        "json-argument-invalid",
        "lora-not-enabled",
        "model-argument-misplaced",
        "quantization-method-unknown",
        "reasoning-parser-unknown",
        "setting-out-of-range",
        "settings-conflict",
        "settings-rejected",
        "speculative-config-incomplete",
        "tool-parser-not-given",
        "tool-parser-unknown",
        "unrecognized-arguments",
        "utilization-out-of-range",
    ),
    "stats lines or metrics": (
        "engine-stalled",
        "stats-stopped",
        "no-tokens-produced",
        "decoding-crawls",
        "long-prefill",
        "prefill-bound",
        "kv-cache-saturated",
        "queue-blocked-by-cache",
        "sequence-limit-reached",
    ),
    "metrics": (
        "long-queue",
        "frequent-preemptions",
        "requests-failing",
        "requests-rejected",
        "answers-cut-short",
        "drafts-rejected",
        "prefix-caching-off",
        "engines-unbalanced",
    ),
    "stack dumps": ("process-stacks", "rank-behind"),
    "nvidia-smi": (
        "gpu-memory-held",
        "gpu-ecc-errors",
        "gpu-remap-failed",
        "gpu-needs-reset",
        "gpu-unreadable",
        "gpu-throttled",
        "mixed-gpus",
        "one-gpu-underused",
        "gpus-without-nvlink",
        "driver-behind-torch",
    ),
    "the kernel's log": (
        "host-oom-kill",
        "cgroup-oom-kill",
        "kernel-saw-segfault",
        "driver-mismatch",
        "driver-no-memory",
        "gpu-init-failed",
        "nvswitch-fault",
        "amdgpu-hang",
        "amdgpu-page-fault",
        "xid-application",
        "xid-bus",
        "xid-driver",
        "xid-hardware",
        "xid-memory",
        "xid-memory-wear",
        "xid-notice",
        "xid-unknown",
    ),
    "the host and its containers": (
        "file-system-full",
        "shm-full",
        "cgroup-counted-kill",
        "container-oom-killed",
        "pod-evicted",
        "probe-killed-server",
        "probe-killed-start",
    ),
}
FINDING_NAMES = frozenset(name for names in FINDINGS.values() for name in names)


@dataclass(slots=True)
class Finding:
    name: str
    cause: Citation
    values: dict[str, str] = field(default_factory=dict)
    evidence: list[Citation] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.name not in FINDING_NAMES:
            raise ValueError(f"the finding {self.name!r} is not listed in FINDINGS")
