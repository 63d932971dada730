"""A compiler writes to stderr by itself, so its lines can be on either side of the traceback."""

import pytest

from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library

BANNER = "INFO 03-02 10:00:01 [api_server.py:1805] vLLM API server version 0.19.1\n"
TRACEBACK = """\
ERROR 03-02 10:00:09 [core.py:900] EngineCore failed to start.
ERROR 03-02 10:00:09 [core.py:900] Traceback (most recent call last):
ERROR 03-02 10:00:09 [core.py:900]   File "/opt/env/{0}", line 51, in _build
ERROR 03-02 10:00:09 [core.py:900]     subprocess.check_call(command)
ERROR 03-02 10:00:09 [core.py:900] subprocess.CalledProcessError: Command '{1}' returned \
non-zero exit status 1.
"""
BUILDS = {
    "triton": TRACEBACK.format("triton/runtime/build.py", ["gcc", "/tmp/t/main.c", "-lcuda"]),
    "ninja": TRACEBACK.format("flashinfer/jit/cpp_ext.py", ["ninja", "-v"]),
}
LINES = {
    "/tmp/t/main.c:5:10: fatal error: Python.h: No such file or directory": "python-headers-missing",
    "/tmp/t/main.c:3:10: fatal error: stdlib.h: No such file or directory": "c-compiler-missing",
    "/tmp/t/main.c:1:10: fatal error: cuda.h: No such file or directory": "cuda-header-missing",
    "/usr/bin/ld: cannot find -lcuda: No such file or directory": "cuda-library-not-linkable",
    "/tmp/t/main.c:9:3: error: unknown type name 'CUtensorMap'": None,
    "/usr/bin/ld: cannot find -lz: No such file or directory": None,
}


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("line", LINES)
def test_the_compilers_line_is_cited_in_one_incident(line, build, is_after):
    parts = [BUILDS[build], line + "\n"] if is_after else [line + "\n", BUILDS[build]]

    (incident,) = diagnose_text(BANNER + "".join(parts), builtin_library()).incidents

    assert any(line in citation.text for citation in (incident.cause, *incident.evidence))
    if LINES[line]:
        assert incident.signature == LINES[line]
    else:
        assert line.partition("error: ")[2] in incident.explanation
        assert " says: " in incident.explanation
