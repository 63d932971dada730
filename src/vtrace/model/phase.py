from typing import Literal, get_args

Phase = Literal[
    "configuring",
    "starting-engine",
    "loading-weights",
    "profiling",
    "allocating-cache",
    "capturing-graphs",
    "warming-up",
    "starting-api",
    "serving",
]
PHASES: tuple[Phase, ...] = get_args(Phase)

ACTIVITIES: dict[Phase, str] = {
    "configuring": "reading its configuration",
    "starting-engine": "starting the engine",
    "loading-weights": "loading weights",
    "profiling": "compiling and profiling memory",
    "allocating-cache": "allocating the KV cache",
    "capturing-graphs": "capturing CUDA graphs",
    "warming-up": "warming up",
    "starting-api": "starting the API server",
    "serving": "serving",
}


def is_later(phase: Phase | None, other: Phase | None) -> bool:
    return phase is not None and (other is None or PHASES.index(phase) > PHASES.index(other))
