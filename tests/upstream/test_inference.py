import pytest

from vtrace.app.diagnose.case import diagnose_text
from vtrace.upstream.inference import infer_release
