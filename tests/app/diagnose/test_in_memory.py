import gzip
import io

import pytest

import vtrace
from history_support import FAULT, OTHER_FAULT, failed, write

TEXT = failed(9)
FORMS = {
    "string": lambda: TEXT,
    "bytes": lambda: TEXT.encode("utf-16"),
    "text-stream": lambda: io.StringIO(TEXT),
    "compressed-stream": lambda: io.BytesIO(gzip.compress(TEXT.encode())),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_log_in_memory_gives_what_its_file_does(tmp_path, form):
    log = write(tmp_path / "a.log", TEXT)
    expected = vtrace.diagnose(log).model_dump_json().replace(str(log), "<input>")
    assert vtrace.diagnose(FORMS[form]()).model_dump_json() == expected


def test_paths_streams_and_text_are_one_case(tmp_path):
    with write(tmp_path / "b.log", failed(10, OTHER_FAULT)).open() as stream:
        diagnosis = vtrace.diagnose(write(tmp_path / "a.log", TEXT), stream, text=failed(11))
        assert not stream.closed
    assert [run.source for run in diagnosis.runs] == [
        str(tmp_path / "a.log"),
        stream.name,
        "<input 2>",
    ]
    assert {(i.cause.text, i.count) for i in diagnosis.incidents} == {(FAULT, 2), (OTHER_FAULT, 1)}


def test_what_cannot_be_read_is_named():
    closed = io.StringIO(TEXT)
    closed.close()
    with pytest.raises(vtrace.InputError, match="closed file"):
        vtrace.diagnose(closed)
    with pytest.raises(vtrace.InputError, match="a list is not a path"):
        vtrace.diagnose(["a.log"])
