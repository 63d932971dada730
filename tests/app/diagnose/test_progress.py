import gzip

import pytest

from vtrace.app.diagnose.progress import Progress
from vtrace.read.sources import open_all

LOG = b"a line of a log\n" * 250_000


@pytest.mark.parametrize(
    ("content", "expected"),
    [(LOG, "Reading a.log: 4 MB of 4 MB (100%)"), (gzip.compress(LOG), "Reading a.log: 4 MB")],
    ids=["plain", "compressed"],
)
def test_the_share_is_given_where_the_size_is_known(tmp_path, content, expected):
    (tmp_path / "a.log").write_bytes(content)
    progress = Progress()

    source = next(progress.watch(open_all([str(tmp_path / "a.log")])))
    assert progress.describe().startswith("Reading a.log: 0 MB")
    assert b"".join(source.chunks) == LOG
    assert progress.describe() == expected

    progress.finish_reading()
    assert progress.describe() == "Analyzing"
