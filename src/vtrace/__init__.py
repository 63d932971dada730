"""vtrace finds the root cause in a failed vLLM log. Subpackages are private."""

from vtrace.app.diagnose import diagnose
from vtrace.model.diagnosis import Diagnosis, Input
from vtrace.model.errors import InputError, SignatureError, VtraceError
from vtrace.model.evidence import Citation
from vtrace.model.fix import Change, Fix
from vtrace.model.incident import Incident
from vtrace.model.machine import Gpu
from vtrace.model.run import Run
from vtrace.version import __version__

__all__ = [
    "Change",
    "Citation",
    "Diagnosis",
    "Fix",
    "Gpu",
    "Incident",
    "Input",
    "InputError",
    "Run",
    "SignatureError",
    "VtraceError",
    "__version__",
    "diagnose",
]
