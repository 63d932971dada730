import pytest

from logs import start_failure
from vtrace.app.diagnose.case import diagnose_text
from vtrace.library.library import builtin_library


def launch_of(command):
    log = command + start_failure("AssertionError")
    return diagnose_text(log, builtin_library()).runs[0].launch


@pytest.mark.parametrize("prompt", ["  ", "> "])
def test_a_command_over_several_lines_is_read_whole(prompt):
    launch = launch_of(f"$ vllm serve org/m \\\n{prompt}--dtype half \\\n{prompt}--port 81\n")

    assert launch.complete
    assert launch.command == "vllm serve org/m --dtype half --port 81"


def test_a_command_that_is_cut_short_is_not_called_whole():
    assert not launch_of("vllm serve org/m \\\n  --dtype half \\\n").complete


@pytest.mark.parametrize(
    "rest",
    [
        "\n  --dtype half\n  --port 81",
        " --dtype\nhalf --port\n81",
        " \\\n  --dtype\n'half' \\\n  --port 81",
    ],
)
def test_a_command_goes_on_without_a_backslash_at_a_flag_or_its_value(rest):
    launch = launch_of(f"vllm serve org/m{rest}\n")

    assert launch.command == "vllm serve org/m --dtype half --port 81"


@pytest.mark.parametrize(
    "below", ["Killed", "'x' is not set", "--- Logging error ---", "\n--port 81"]
)
def test_what_the_command_printed_is_no_part_of_it(below):
    launch = launch_of(f"vllm serve org/m --enforce-eager\n{below}\n")

    assert launch.command == "vllm serve org/m --enforce-eager"
