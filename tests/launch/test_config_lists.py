import pytest

from vtrace.launch.config_file import parse_config


@pytest.mark.parametrize(
    ("version", "values"), [("0.10.0", ["['a', 'b']"]), ("0.10.2", ["a", "b"])]
)
def test_a_list_is_read_as_the_release_reads_it(version, values):
    words = parse_config("served-model-name: [a, b]", version).words

    assert words == ["--served-model-name", *values]
