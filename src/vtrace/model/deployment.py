"""What is run, and on what. A log describes one; so does a launch that has not started."""

from dataclasses import dataclass, field

from vtrace.model.machine import Gpu, Host
from vtrace.model.run import Run


@dataclass
class Deployment:
    # The launch, its settings, the vLLM release, the platform and the model.
    run: Run
    gpus: list[Gpu] = field(default_factory=list)
    host: Host = field(default_factory=Host)
