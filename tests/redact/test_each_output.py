"""Each kind of private value, in the words of the program that prints it, through each output.

The lines are reconstructed from those programs' format strings. Private parts start with "zq".
"""

import random
import re
import sqlite3
import sys
import textwrap
from contextlib import closing

import pytest

import planting
import saving
import vtrace
from support import invoke, spawn
from vtrace.read import restore
from vtrace.read.forms import steps
from vtrace.redact import mask_for_storage, wraps

HEAD = "(APIServer pid=9) {} 04-07 08:15:02 [serving.py:81] "
START = HEAD.format("INFO") + "vLLM API server version 0.17.0"
KEYS = [
    "RuntimeError: start failed: vllm serve org/m --api-key=zq41k7Lm2pQ --port 8100",
    "CalledProcessError: Command '['vllm', 'serve', 'org/m', '--api-key', 'zq83hTn5vB']' failed",
    "ValueError: {'type': 'http', 'headers': [(b'accept', b'*/*'), (b'x-api-key', b'zqOrchid7')]}",
    "ValueError: Headers({'x-goog-api-key': 'zq5Maple90', 'anthropic-version': '2023-06-01'})",
    "ValueError: [(b'authorization', b'Bearer zqBirchTree'), (b'api-key', b'zq77aspen')]",
    "OSError: OTEL_EXPORTER_OTLP_TRACES_HEADERS='Authorization=Basic%20zq3Fern,dd=zq9moss'",
    "OSError: {'OTEL_EXPORTER_OTLP_HEADERS': 'x-honeycomb-team=zq2Cedar,x-scope=zq6pine'}",
    "OSError: 403 for https://a.blob.core.windows.net/m/w.bin?sv=2024-11-04&sp=r&sig=zq8Y%2Bzq0%3D",
    "OSError: 403 for https://storage.googleapis.com/b/w?X-Goog-Credential=zq1&X-Goog-Signature=zq"
    + "0f3a" * 40,
]
REQUESTS = [
    'openai_harmony.HarmonyError: unexpected tokens remaining in message header: ["zqWe", "zqgo"]',
    'HarmonyError: unexpected tokens remaining in message header: Some("to=zqlookup zqMaria")',
    "openai_harmony.HarmonyError: Unknown role: zqfinal zqanswer",
    "ValueError: Unknown channel: zqcommentary zqtext",
    "ValueError: Invalid JSON in browser tool call, using error placeholder: zqsearch zqclinics",
    "VLLMValidationError: Message has no 'role' key: {'author': 'zqNoor', 'body': 'zqhello'}",
    "TypeError: Unexpected content part: {'kind': 'zqnote', 'value': 'zqrent is due'}",
    "ValueError: Unsupported Cohere v2 message: Message(role='x', content='zqdear zqbank')",
    "ValueError: Skipping multimodal part '{'type': 'text', 'note': 'zqplan'}' (type: 'text') with",
    "ValueError: HTTP fetch failed for https://cdn.example.com/zqscans/zq17 (attempt 1/3, 5s): x",
    "ClientResponseError: 404, message='Not Found', url='https://example.com/zqfile?id=zq9'",
    "ConnectionTimeoutError: Connection timeout to host https://example.com/zqxray.jpeg?u=zq4",
    "VLLMValidationError: Invalid data URL format: data:zqaudio;zqwords",
    "ValueError: The file path /data/zqpassport.png must be a subpath of `--allowed-local-media`",
    "ValueError: Regex compilation timed out (e.g. nested quantifiers). Pattern: zqinvoice-[0-9]+",
    "ValueError: Failed to compile: ToolCall(id='c', function=FunctionCall(name='pay', "
    """arguments='{"iban": "zqDE02", "zqamount": 5}'))""",
    """KeyError: Function(arguments="{'to': 'zqOmar'}", name='mail')""",
    "ValueError: Dumping scheduler output for model execution: SchedulerOutput(scheduled_new_reqs="
    "[NewRequestData(req_id=c-1,prompt_token_ids_len=9,sampling_params=SamplingParams(n=1, "
    "stop=['zqEND'], structured_outputs=StructuredOutputsParams(json={'title': 'zqPatient', "
    "'required': ['zqssn'], 'description': \"zqit's {\"}, regex=None, choice=['zqyes']), "
    "extra_args=None),block_ids=([1],))], total_num_scheduled_tokens=9)",
    'ValueError: GuidedDecodingParams(json=\'{"properties": {"zqsalary": {}}}\', regex=None)',
    "Prompt:    'zqThe zqfuture of'",
    'Output:    " zqit\'s zqbright"',
    "Prompt: 'zqHi', Generated text: 'zqso zqlong'",
    'INFO:     127.0.0.1:5 - "GET /v1/completions?model=m&prompt=zqmy%20zqrash HTTP/1.1" 405',
    "Received request c-7: prompt: '" + "zqdear zqdiary, " * 40 + "', params: n=1",
    "Generated response c-7: output: '" + "zqyou zqshould " * 20 + "', finish_reason: stop",
    "FileNotFoundError: [Errno 2] No such file or directory: '/scratch/zqjdoe/out/config.json'",
    "OSError: cannot open /lustre/scratch/users/zqmlee/w.bin",
    "wandb: Currently logged in as: zqkim. Use `wandb login --relogin` to force relogin",
    "wandb: Currently logged in as: zqrao (zqlab-ai) to https://api.wandb.ai. Use `wandb login`",
]
SEVERAL_LINES = [
    [
        "ValueError: json parser could not parse region as JSON.",
        "Content: 'zqmy zqcall'",
        "Error: x",
    ],
    ["ValueError: json: could not parse.", "Original: 'zqa zqb'", "Transformed: 'zqc'", "Error: x"],
    ["ValueError: prompt: 'zqfirst line", "zqsecond line", "zqthird', params: n=1"],
    [f"(TaskRunner pid=3) {t}" for t in ("[prompt] system", "zqBe", "[response] zq4", "[score] 1")],
]
ARGUMENTS = "non-default args: {'model': 'Qwen/Qwen3-8B', 'port': 8100, 'max_model_len': 4096}"
CRASH = "RuntimeError: the widget broke"


def outputs(lines, folder):
    log, db = folder / "server.log", folder / "store" / "a.db"
    log.write_bytes(saving.encoded(lines))
    found = {
        "diagnose": invoke("diagnose", log, "--db", db).output,
        "json": invoke("diagnose", log, "--db", db, "--format", "json").output,
        "redact": invoke("redact", log).stdout,
        "collect": planting.collected(log),
        "report": invoke("report", log).output,
    }
    log.unlink()
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("SELECT count(*) FROM incidents").fetchone()[0]
    stored = b"".join(path.read_bytes() for path in db.parent.iterdir())
    shown = invoke("show", "i1", "--db", db).output
    return found | {"store": stored.decode(errors="replace"), "show": shown}


def leaks(lines, folder, skip=("diagnose", "json")):
    found = {name: re.findall(r"zq\w*", text) for name, text in outputs(lines, folder).items()}
    return {name: values[:4] for name, values in found.items() if values and name not in skip}


def logged(lines):
    return [START, *(HEAD.format("ERROR") + line for line in lines)]


@pytest.mark.parametrize("line", KEYS, ids=lambda line: line[:40])
def test_a_key_reaches_no_output(line, tmp_path):
    assert leaks(logged([line]), tmp_path, skip=()) == {}


@pytest.mark.parametrize("line", REQUESTS, ids=lambda line: line[:40])
def test_a_request_or_an_account_is_not_shared_or_stored(line, tmp_path):
    assert leaks(logged([line] if "Error" in line else [line, CRASH]), tmp_path) == {}


@pytest.mark.parametrize("lines", SEVERAL_LINES, ids=lambda lines: lines[0][:40])
@pytest.mark.parametrize("order", [1, -1])
def test_a_request_over_several_lines_is_not_shared_or_stored(lines, order, tmp_path):
    crash = HEAD.format("ERROR") + CRASH
    assert leaks([*logged([ARGUMENTS]), *lines, crash][::order], tmp_path) == {}


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_prompt_that_starts_far_from_the_cause_is_not_stored(order, tmp_path, monkeypatch):
    monkeypatch.setattr(restore, "is_surely_plain", lambda head: True)
    request = "Received request c-7: prompt: '" + "zqdear zqdiary, " * 400 + "', params: n=1"
    lines = logged([request, CRASH, request])
    assert leaks([x for line in lines for x in saving.cut_up(line, 90)][::order], tmp_path) == {}


@pytest.mark.parametrize("is_recognized", [True, False])
@pytest.mark.parametrize("wrap", sorted(saving.WRAPS))
def test_a_wrapped_log_leaks_nothing_in_either_order(wrap, is_recognized, tmp_path, monkeypatch):
    if not is_recognized:
        monkeypatch.setattr(restore, "is_surely_plain", lambda head: True)
    dice = random.Random(f"{wrap} {is_recognized}")
    lines = [*dice.sample([*KEYS, *REQUESTS], 16), CRASH]
    forms = [wrap, *dice.choice([[], ["newest-first"], ["newest-first"]])]
    assert leaks(saving.saved(logged(lines), forms, dice), tmp_path) == {}


@pytest.mark.parametrize("gutter", ["gutter-no-border", "gutter-repeated"])
def test_numbered_rows_that_count_down_are_turned_and_joined(gutter, tmp_path):
    lines = saving.saved(logged([*REQUESTS, CRASH]), [gutter, "newest-first"], random.Random(1))

    assert restore.restore(iter([saving.encoded(lines)]), []).forms[:2] == [
        "reversed gutter",
        "numbered wrap",
    ]
    assert leaks(lines, tmp_path) == {}


def test_the_pieces_of_a_wrap_inside_other_forms_are_masked(tmp_path):
    forms = ["wrap-words", "field-lines"]
    lines = saving.saved(logged([*REQUESTS, CRASH]), forms, random.Random(1))

    (pieces,) = restore.restore(iter([saving.encoded(lines)]), []).wrapped_texts

    assert "Message :" not in pieces
    assert max(map(len, pieces.split("\n"))) < max(map(len, lines))
    assert leaks(lines, tmp_path) == {}


def test_a_search_keeps_no_word_that_a_shortened_title_lost_to_the_masking(tmp_path):
    # As if the reader had joined the rest of the arguments to another error, which is the title.
    piece = '": "zqdear zqdiary", "n": 2, "more": "zqof zqit zqhere"}'
    wrapped = f'ValueError: Invalid tool call arguments: {{"to{piece}'
    log = tmp_path / "server.log"
    log.write_text(
        f"{START}\n{HEAD.format('ERROR')}RuntimeError: the start of the server failed{piece}\n"
    )
    diagnosis = vtrace.diagnose(log)
    diagnosis.inputs[0].wrapped_texts = [wrapped.replace(piece, f"\n{piece}")]

    assert "zqdear" in diagnosis.incidents[0].search_url
    assert "zq" not in mask_for_storage(diagnosis).model_dump_json()


def test_a_key_that_only_the_command_or_the_environment_names_is_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=zq2Cedar,x-scope=zq6pine")
    script, db, ending = tmp_path / "serve.py", tmp_path / "a.db", tmp_path / "ending"
    script.write_text(f"print({START!r})\nprint('ValueError: zq41k7Lm, zq6pine refused')\nexit(1)")
    command = [sys.executable, script, "--api-key", "zq41k7Lm"]
    with spawn("run", "--db", db, "--termination-log", ending, "--", *command) as process:
        printed = process.communicate()[0]

    # The server's own output passes through unchanged.
    assert printed.count(b"zq41k7Lm") == printed.count(b"zq6pine") == 1
    assert "refused" in ending.read_text() and "zq" not in ending.read_text()
    assert not re.findall(b"zq41k7Lm|zq6pine", db.read_bytes())


@pytest.mark.parametrize("order", [1, -1])
def test_a_piece_that_the_reader_joins_to_the_wrong_line_is_masked_there(order, tmp_path):
    # The crash is the longest line, so the line above it looks like its rest in a reversed log.
    lines = [*logged(["x"]), *SEVERAL_LINES[2], HEAD.format("ERROR") + CRASH]
    assert leaks(lines[::order], tmp_path) == {}


@pytest.mark.parametrize(
    "form", ["tab", "stern", "cat-n", "comment", "newest-first", "tsv", "loki", "json-hits"]
)
def test_no_rule_depends_on_what_stands_before_a_line(form):
    dice, keys = random.Random(form), []
    lines = [
        part
        for line in planting.LINES
        for part in (START, *planting.filled(line, dice, keys).split("\n"))
    ]
    masked = invoke("redact", input=saving.encoded(saving.saved(lines, [form], dice))).stdout
    assert masked.count("vLLM API server version 0.17.0") == len(planting.LINES)
    assert planting.pieces_in(masked, keys) == []


@pytest.mark.parametrize("line", [REQUESTS[0], "OSError: api_key=zq7" + "0a" * 17 + "zq3f6b"])
def test_a_wrong_join_by_the_reader_uncovers_no_piece(line, tmp_path, monkeypatch):
    def scramble(lines, notes):
        lines = list(lines)
        return iter([*lines[::2], *lines[1::2]])

    # Stands for any mistake: no piece is next to the one that it continues.
    monkeypatch.setattr(restore, "is_surely_plain", lambda head: False)
    monkeypatch.setattr(steps, "_LEARNERS", {"marked wrap": lambda sample: scramble})
    pieces = [piece for whole in logged([line, CRASH]) for piece in saving.cut_up(whole, 54)]
    assert leaks([*pieces, "", CRASH], tmp_path) == {}


@pytest.mark.parametrize("forms", [["newest-first"], ["wrap", "newest-first"], ["loki"]])
def test_a_sample_that_other_lines_interrupt_is_masked_in_any_order(forms, tmp_path):
    sample = ["[prompt] zqa", "", "ValueError: zqb", "zqc " * 70, "", "zqd", "[response] zqe"]
    lines = [*logged([ARGUMENTS] * 4), *sample, "[score] 1.0", HEAD.format("ERROR") + CRASH]
    log = tmp_path / "train.log"
    log.write_bytes(saving.encoded(saving.saved(lines, forms, random.Random(1))))
    invoke("redact", log, "--output", tmp_path / "out.log")
    for masked in invoke("redact", log).stdout, (tmp_path / "out.log").read_text():
        assert CRASH in masked.replace("\n", "") and "zq" not in masked


@pytest.mark.parametrize("order", [1, -1])
def test_a_wrapped_log_of_several_blocks_is_masked_where_they_meet(order, tmp_path):
    request = "Received request c-7: prompt: '" + "zqdear zqdiary, " * 60 + "', params: n=1"
    pieces = [piece for line in logged([request, CRASH] * 400) for piece in saving.cut_up(line, 97)]
    log = tmp_path / "server.log"
    log.write_bytes(saving.encoded(pieces[::order]))
    invoke("redact", log, "--output", tmp_path / "out.log")
    masked = (tmp_path / "out.log").read_text()
    assert (masked.count(CRASH), masked.count("zq")) == (400, 0)


def test_a_wrong_guess_at_a_keys_rest_leaves_the_error_above_it_whole(tmp_path):
    error = 'HarmonyError: unexpected tokens remaining in message header: ["zqWe", "zqgo"]'
    key = 'ValueError: {"Content-Type": "application/json", "X-API-Key": "zqLXTFH8POKyiXYnPa44"}'
    lines = [*logged([REQUESTS[10], error]), key]
    lines = [piece for line in lines for piece in "\n↪ ".join(saving.cut_up(line, 80)).split("\n")]
    assert "tokens remaining in message header" in outputs(lines, tmp_path)["json"]
    assert leaks(lines, tmp_path) == {}


def test_a_value_that_only_the_reader_joins_is_masked_in_place(monkeypatch):
    monkeypatch.setattr(wraps, "joins", lambda text: ([], []))
    lines = logged([ARGUMENTS, *[REQUESTS[10]] * 2, ARGUMENTS, CRASH])
    pieces = [piece for line in lines for piece in textwrap.wrap(line, 105)]
    masked = invoke("redact", input=saving.encoded(pieces)).stdout
    assert len(masked.splitlines()) == len(pieces) and "zq" not in masked
