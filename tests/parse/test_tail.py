import pytest

from vtrace.parse.tail import Stretch


@pytest.mark.parametrize(
    "width", [lambda n: 20, lambda n: n // 10, lambda n: 300 - n // 10], ids=["even", "up", "down"]
)
@pytest.mark.parametrize("start", [0, 100, 350, 1500, 3090, 3100])
def test_lines_are_found_by_number_however_their_lengths_are_spread(width, start):
    lines = [(100 + n, f"{n}".ljust(width(n)).encode() + b"\n") for n in range(3000)]
    stretch = Stretch(b"".join(line for _, line in lines), 100, 3000)

    found = list(stretch.between(start, start + 164))

    assert found == [line for line in lines if start <= line[0] < start + 164]
