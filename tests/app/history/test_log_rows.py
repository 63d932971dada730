import gzip

import pytest

from vtrace.app.history.log_rows import LogFile, MatchingRows, row_at, still_reads

LINES = [f"(Worker_TP{n % 3} pid=7) line {n} " + "é" * (n % 90) for n in range(1, 30_001)]
LINES[20_000] = "x" * 700_000
TEXT = "\n".join(LINES)
FORMS = {
    "plain": TEXT.encode(),
    "crlf": (TEXT.replace("\n", "\r\n") + "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode(), 1),
}


def built(rows):
    for _ in rows.build():
        pass
    return rows


@pytest.fixture(params=FORMS)
def file(request, tmp_path):
    path = tmp_path / "server.log"
    path.write_bytes(FORMS[request.param])
    file = built(LogFile(str(path), None))
    yield file
    file.close()


def test_any_line_is_found_by_its_number(file):
    assert len(file) == len(LINES)
    for row in (*range(0, len(LINES), 97), 19_999, 20_000, 20_001, len(LINES) - 1):
        assert file[row] == (row + 1, LINES[row][:2000])


def test_matching_rows_are_the_lines_that_hold_the_text(file):
    rows = built(MatchingRows(file, "(worker_tp1 pid="))
    expected = [number for number, line in enumerate(LINES, 1) if "TP1" in line]
    assert len(rows) == len(expected)
    assert [rows[row][0] for row in range(0, len(rows), 53)] == expected[::53]
    assert rows[row_at(rows, 2)][0] == 4


def test_a_line_is_the_same_but_for_what_was_masked():
    assert still_reads("10:00 key REDACTED_SECRET_1 refused", "10:00 key abc123 refused")
    assert not still_reads("10:00 key REDACTED_SECRET_1 refused", "10:07 key abc123 refused")
