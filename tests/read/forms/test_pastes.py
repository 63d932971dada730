import json
import random
import re
import textwrap
from hashlib import sha256

import pytest

from saving import diagnose_saved, result, saved
from support import CORPUS
from vtrace.read.forms.plain import is_surely_plain
from vtrace.read.restore import restore
from wrapping import crashed_log

HEADS = "Value error, Total number of attention heads (28) must be divisible by tensor parallel size (8)."
FRAME = '  File "/opt/venv/lib/python3.12/site-packages/vllm/v1/engine/core.py", line 950, in step'
FITS = (
    "ValueError: To serve at least one request with the model's max seq len (131072), (16.00 GiB KV "
    "cache is needed, which is larger than the available KV cache memory (1.00 GiB). Based on the "
    "available memory, the estimated maximum model length is 8192. Try increasing it."
)
DERIVED = (
    "ValueError: User-specified max_model_len (65536) is greater than the derived max_model_len "
    "(max_position_embeddings=8192 or model_max_length=None in model's config.json)."
)


def notes_of(lines):
    return " ".join(diagnose_saved(lines).inputs[0].notes)


@pytest.mark.parametrize(
    "prefix",
    [
        "Mar 09 23:58:41 ",
        "févr. 09 23:58:41 gpu01 python[812]: ",
        "[23:58:41] ",
        "0|serve    | ",
        "logs/serve.log:8:",
        "[default0]:",
        "[1,0]<stderr>:",
        "     7\t",
        "llm-6d9f7c-x2k4q server ",
        "3/9/2026, 2:02:07 PM  ",
        "[14:02:07]W:\t [Step 2/4] ",
        "2026-03-09T14:02:07Z app[3d8d9e1b] ord [info]",
        "<14>1 2026-03-09T14:02:07.000Z gpu-7 vllm 2231 - - ",
        "vllm stdout | ",
        "12.3s\t1\t",
    ],
)
def test_one_line_loses_what_no_message_starts_with(prefix):
    diagnosis = diagnose_saved([prefix + HEADS])

    assert diagnosis.incidents[0].cause.text == HEADS
    assert diagnosis.inputs[0].notes == []


@pytest.mark.parametrize(
    ("lines", "doubt"),
    [
        (["llm-6d9f7c-x2k4q server cannot load local files"], "prefix"),
        (["[vllm] Cannot load local files"], "prefix"),
        (["KeyError: 'a'", FRAME], "newest first"),
        (["triton.runtime.errors.OutOfResources: shared memory", FRAME], "newest first"),
        (["ValueError: Invalid shape of out: expected (32, 1, 32, 512), got", "a.Size()"], "wrap"),
        ([HEADS[:-2].replace("Value error,", "ValueError:")], "cut off"),
    ],
)
def test_a_doubt_becomes_a_note(lines, doubt):
    assert doubt in notes_of(lines)


@pytest.mark.parametrize("line", [FITS, DERIVED])
def test_a_line_that_ends_inside_a_number_gives_no_fix_from_it(line):
    def lengths(text):
        fixes = diagnose_saved([text]).incidents[0].fixes
        return {c.new for fix in fixes for c in fix.changes if c.name == "--max-model-len"}

    assert lengths(line) - {None}
    assert all(int(new) > 819 for new in lengths(line[: line.index("8192") + 3]) - {None, "auto"})


def test_a_line_of_another_program_is_not_joined_to_the_one_above():
    lines = [
        "INFO 03-02 10:00:00 [api_server.py:1805] vLLM API server version 0.17.0",
        "ptxas fatal   : Value 'sm_121a' is not defined for option 'gpu-name'",
    ]

    assert notes_of(lines) == ""


def test_a_result_that_ansible_prints():
    lines = [
        "fatal: [gpu1]: FAILED! => {",
        '    "stderr_lines": [',
        f'        "{FITS}"',
        "    ]",
        "}",
    ]

    assert result(diagnose_saved(lines)) == result(diagnose_saved([FITS]))


def test_a_pane_keeps_the_indent_of_its_frames():
    lines = [FRAME, FRAME.replace("950", "12"), "KeyError: 'a'"]

    framed = [f"│{line:120}│" for line in lines]

    assert result(diagnose_saved(framed)) == result(diagnose_saved(lines))


def test_only_an_untouched_log_skips_the_learning_of_forms():
    lines = crashed_log(30)
    forms = [
        lines[::-1],
        [line[:80] for line in lines],
        [piece for line in lines for piece in textwrap.wrap(line, 80)],
    ]

    assert is_surely_plain((CORPUS / "captured" / "healthy-compiled.log").read_bytes())
    assert not any(is_surely_plain("\n".join(form).encode()) for form in forms)


def test_a_column_name_may_hold_a_time_zone():
    rows = ["TimeGenerated [UTC],LogMessage", f'"3/9/2026, 11:58:41.409 PM","{HEADS}"']

    assert diagnose_saved(rows).incidents[0].cause.text == HEADS


def test_the_marks_of_a_pager_show_a_cut_even_if_they_do_not_line_up():
    lines = [f"{line[: 70 + row]}>" for row, line in enumerate([FRAME, DERIVED, FITS])]

    assert "are cut off" in notes_of(lines)


def test_the_marks_under_a_source_line_are_no_sign_of_an_edge():
    source = "    self.module, self.function, self.n_regs, self.n_spills, self.n_max_threads = driver.active.utils.load_binary("
    marks = ("^" * 32).rjust(len(source))

    assert (
        notes_of(["Traceback (most recent call last):", FRAME, source, marks, "KeyError: 'a'"])
        == ""
    )


@pytest.mark.parametrize(
    "line",
    [
        "[ 7710.402118] python3[40211]: segfault at 18 ip 00007f1c2a4b91d0",
        "2026-03-02 10:04:00,120 - INFO - flashinfer.jit: Loading ops: sampling, norm and more",
        "nvidia-container-cli: initialization error: nvml error: driver not loaded",
        "node3:811:902 [0] net.cc:626 NCCL WARN Error: network not found",
        "  Warning  FailedScheduling  40s   default-scheduler  0/3 nodes are available",
        "The job ended at 10:04:00 with no output",
        "Received request c-1: prompt: 'Hello\\n', params: SamplingParams(n=1)",
    ],
)
def test_a_message_keeps_its_own_start(line):
    assert restore(iter([line.encode()]), []).forms == []


def test_a_form_that_is_not_undone_gets_a_note():
    lines = ["_".join(["log", *line.split()]).replace("_", "+") for line in crashed_log(30)]

    assert "a form that was not undone" in notes_of(lines)


@pytest.mark.parametrize("line", [HEADS, DERIVED, f"{FRAME}\n    run()\nKeyError: 'a'"])
def test_a_clean_paste_skips_the_learning_of_forms(line):
    assert is_surely_plain(line.encode())
    assert not is_surely_plain(textwrap.indent(line, "    ").encode())


def test_lines_that_differ_only_in_an_id_are_not_taken_for_cut():
    ids = [sha256(bytes([number])).hexdigest()[:32] for number in range(30)]
    lines = [f"ERROR 03-02 10:00:01 [serving.py:7] Request chatcmpl-{id} failed" for id in ids]

    assert notes_of(lines) == ""


NO_FILES = "Cannot load local files without `--allowed-local-media-path`."
SHORT_TRACEBACK = [FRAME, FRAME.replace("950", "12"), "KeyError: 'a'"]


@pytest.mark.parametrize(
    ("title", "prefix"),
    [
        ([], "Wed Mar  4 10:00:00 2026[1,0]<stderr>:"),
        ([], "slurm-48211.out-95-"),
        ([], "llm-6d9f7c-x2k4q server "),
        ([], "[0] "),
        ([], "./logs/vllm_stderr:95:"),
        ([], "ml llm-0 server 2026-03-04T10:00:00.123456789+09:00 "),
        (["+ llm-7f9c6b5d44-zt8lp \u203a vllm"], "llm-7f9c6b5d44-zt8lp vllm 03-04 10:00:00 "),
        (["/home/ml/.pm2/logs/llm-error.log last 15 lines:"], "12|llm | 2026-03-04 10:00 +08:00: "),
    ],
)
@pytest.mark.parametrize("line", [HEADS, NO_FILES])
def test_one_line_loses_its_prefix_below_a_title_too(title, prefix, line):
    cause = diagnose_saved([*title, prefix + line]).incidents[0].cause

    assert (cause.text, cause.line) == (line, len(title) + 1)


@pytest.mark.parametrize("seconds", [(1, 1, 1), (1, 2, 3)])
def test_a_few_stamped_lines_may_be_newest_first(seconds):
    rows = list(zip(seconds, SHORT_TRACEBACK, strict=True))[::-1]
    journal = [f"Mar 04 10:00:0{second} gpu1 vllm[7]: {line}" for second, line in rows]
    export = json.dumps([{"at": f"2026-03-04 10:00:0{at}", "line": line} for at, line in rows])

    assert result(diagnose_saved(journal)) == result(diagnose_saved(SHORT_TRACEBACK))
    assert result(diagnose_saved([export])) == result(diagnose_saved(SHORT_TRACEBACK))


def export_at_one_time(lines):
    return [json.dumps([{"at": "2026-03-04 10:00:01", "line": line} for line in lines])]


def test_an_export_that_nothing_puts_in_order_gets_a_note():
    assert "all have one time" in notes_of(export_at_one_time(["KeyError: 'a'", HEADS]))
    assert not notes_of(export_at_one_time([HEADS]))
    assert not notes_of(export_at_one_time(SHORT_TRACEBACK))


def test_a_command_below_its_only_error_is_still_the_launch():
    lines = [
        "vllm serve org/m --enable-prefix-caching",
        "RuntimeError: CUDA error: an illegal memory access was encountered",
    ]

    journal = [f"Mar 04 10:00:01 gpu1 bash[7]: {line}" for line in lines[::-1]]

    assert result(diagnose_saved(journal)) == result(diagnose_saved(lines))


def test_a_sentence_with_a_comma_is_no_header_of_a_table():
    lines = [
        "least 9 tokens, for a total of 12.",
        "However, you asked for 3",
        "ValueError: too long",
    ]

    restored = restore(iter(["\n".join(lines).encode()]), [])

    assert "export" not in restored.forms


@pytest.mark.parametrize(
    "prefix",
    [
        "test (3.12, ubuntu)\tRun tests\t2026-03-09T14:02:07.0008569Z ",
        "2026-03-09T14:02:07.000000+00:00 ecs/llm/5026a3048af1237a49ffaaed75fdc13b ",
    ],
)
def test_a_line_with_no_anchor_loses_a_job_or_a_stream(prefix):
    line = "unrecognized arguments: --enable-metrics"

    assert diagnose_saved([prefix + line]).incidents[0].cause.text == line


@pytest.mark.parametrize("page", ["cp1252", "cp437", "utf-8"])
def test_a_code_page_is_undone_without_a_banner_to_show_it(page):
    line = "OSError: no model at /srv/modèles/größe → is it mounted?"

    assert diagnose_saved([line.encode().decode(page)]).incidents[0].cause.text == line


def test_midnight_does_not_turn_a_paste_over():
    lines = ["23:59:59 Loading the model", f"00:00:01 {HEADS}"]

    assert b"".join(restore(iter(["\n".join(lines).encode()]), []).chunks).startswith(b"Loading")


def test_a_paste_from_a_split_terminal_loses_the_other_pane_and_the_status_bar():
    pieces = [DERIVED[start : start + 60] for start in range(0, len(DERIVED), 60)]
    lines = [f"{piece:60}│Mem: {row}1Gi" for row, piece in enumerate(pieces)]

    diagnosis = diagnose_saved([*lines, f'{"[0] 0:bash*":60}"box" 10:02 04-Mar-26'])

    assert diagnosis.incidents[0].cause.text == DERIVED


def test_a_paste_may_be_in_the_right_pane():
    assert diagnose_saved([f"{'$ htop':40}│{HEADS}"]).incidents[0].cause.text == HEADS


def test_a_refused_launch_may_be_newest_first_below_a_title():
    lines = ["usage: vllm [-h] [-v] {chat,serve} ...", "vllm: error: unrecognized arguments: --a"]
    saved = ['Common labels: {app="vllm"}', *lines[::-1]]

    assert result(diagnose_saved(saved)) == result(diagnose_saved(lines))


def test_curly_quotes_may_be_entities():
    lines = [re.sub('"(.*)"', r"&#8220;\1&#8221;", line) for line in SHORT_TRACEBACK]

    assert result(diagnose_saved(lines)) == result(diagnose_saved(SHORT_TRACEBACK))


def test_a_column_name_may_hold_a_quoted_label():
    rows = ['insertId,"labels.""k8s-pod/app""",textPayload', f'a1,llm,"{HEADS}"']

    assert diagnose_saved(rows).incidents[0].cause.text == HEADS


@pytest.mark.parametrize("wrap", ["wrap", "wrap-words", "wrap-marked", "wrap-arrow", "box"])
def test_the_pieces_of_one_line_may_be_newest_first(wrap):
    lines = saved([FITS], [wrap, "newest-first"], random.Random(1))

    cause = diagnose_saved(lines).incidents[0].cause

    # A space at a break cannot be told from a frame's padding.
    assert cause.text.replace(" ", "") == FITS.replace(" ", "")
    assert cause.end_line > cause.line


def test_a_log_with_no_clock_keeps_the_time_of_its_prefix():
    lines = ["Traceback (most recent call last):", *SHORT_TRACEBACK]

    diagnosis = diagnose_saved([f"[2026-06-09 03:35:23] {line}" for line in lines])

    assert "06-09 03:35:23" in diagnosis.incidents[0].model_dump_json()
    assert diagnosis.incidents[0].cause.text == "KeyError: 'a'"
