import json
import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

import logs
import vtrace
from support import CORPUS, invoke, spawn
from vtrace.app.history.remembering import remember
from vtrace.app.share.report import report_markdown, write_report
from vtrace.model.fix import Change, Fix
from vtrace.model.history import Ending, History
from vtrace.model.incident import NextStep
from vtrace.model.ledger import Ledger
from vtrace.model.machine import Gpu
from vtrace.render.markdown.subject import MAX_CHARACTERS

CRASH = CORPUS / "reconstructed" / "inductor-buffer-oom.log"
HOSTILE = [
    *(
        "```",
        "````",
        "~~~",
        "`",
        "``",
        "\n",
        "\r",
        "\n\n",
        "    ",
        "\t",
        " ",
        "|",
        "\\|",
        "\\",
        "\\\\|",
    ),
    *("@octocat", "#1234", "GH-12", "a/b#1", "deadbeef1", "https://a.io/b", "www.a.io", "a@b.io"),
    *(
        "![a](//a.io/b.png)",
        "[a](b)",
        "[a]: b",
        "[^1]",
        "<img src=x>",
        "</details>",
        "<!--",
        "&#64;x",
    ),
    *("# ", "- ", "1. ", "> ", "---", "===", "**", "_", "~~", "$x$", ":tada:", "[ ] ", "word", "("),
    *("\x1b[2J", "\u2028", "\x0c", "\x85"),
]
hostile_text = st.lists(st.sampled_from(HOSTILE), max_size=8).map(lambda bits: "".join(bits) + "x")


class Page(HTMLParser):
    """A report as GitHub's own parser reads it, with raw HTML let through."""

    def __init__(self, markdown):
        super().__init__()
        self.structure, self.prose, self.code = [], "", []
        self._in_code = False
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options))

    def handle_starttag(self, tag, attrs):
        self._in_code = tag == "code"
        self.structure += [tag] * (tag != "code")
        self.code += [""] * (tag == "code")

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_comment(self, data):
        self.structure.append("comment")

    def handle_data(self, data):
        if self._in_code:
            self.code[-1] += data
        else:
            self.prose += data


@pytest.fixture(scope="module")
def crash():
    return vtrace.diagnose(CRASH)


def filled_with(text, diagnosis, copies=1):
    """A diagnosis with this text wherever a log's words can get."""
    diagnosis = diagnosis.model_copy(deep=True)
    incident, run = diagnosis.incidents[0], diagnosis.runs[0]
    cited = incident.cause.model_copy(
        update={"text": text, "source": "a.log", "member": text, "process": text}
    )
    incident.cause = incident.traceback = cited
    incident.title = incident.explanation = incident.project = text
    incident.evidence = incident.consequences = [cited] * copies
    change = Change(kind="flag", name=text, action="set", old=text, new=text)
    incident.fixes = [
        Fix(summary=text, changes=[change], command=text, cost=text, warning=text)
    ] * copies
    incident.avoid = [text] * copies
    incident.collect = [NextStep(what=text, command=text)] * copies
    incident.ledgers = [Ledger(device=text, parts={"weights": 1}, explanation=text)] * copies
    incident.history = History(endings=[Ending(time="2026-03-02", note=text)])
    run.model = run.vllm_version = run.architecture = run.launch.command = text
    run.settings = {f"--{number}": text for number in range(copies)}
    diagnosis.gpus = [Gpu(name=f"{text}{number}") for number in range(copies)]
    diagnosis.packages = {"torch": text}
    diagnosis.inputs[0].notes = [text]
    diagnosis.incidents *= copies + 1
    return diagnosis


def test_a_report_holds_what_a_maintainer_needs():
    result = invoke("report", CRASH)
    page = Page(result.stdout)
    title = result.stdout.partition("\n")[0]
    assert "CUDA out of memory" in title and "Qwen/Qwen3-32B-AWQ, vLLM 0.19.1" in title
    assert re.findall(r"^## (.*)", result.stdout, re.MULTILINE) == [
        *("Cause", "Environment", "Launch command", "Traceback", "Memory", "Suggested fixes"),
        "Missing from this report",
    ]
    for words in ("vLLM crashed while serving", "Confirmed:", "(inferred)", "Project:", "KV cache"):
        assert words in page.prose
    assert "nvidia-smi" in page.code
    assert sum("Traceback (most recent call last)" in code for code in page.code) == 1
    assert "Masked 1 IP address." in result.stderr
    assert "Try the fix before filing" in result.stderr


@pytest.mark.parametrize("log", sorted(CORPUS.rglob("*.log")), ids=lambda path: path.name)
def test_every_corpus_log_gives_a_report_that_holds_its_cause(log):
    diagnosis = vtrace.diagnose(log)
    body = report_markdown(diagnosis)
    assert len(body) < MAX_CHARACTERS
    if not diagnosis.incidents:
        assert "found no failure" in body
        return
    pieces = re.split(r"REDACTED_[A-Z]+(?:_\d+)?", re.search(r"(?s)`text\n(.*?)\n```", body)[1])
    assert all(piece in diagnosis.incidents[0].cause.text for piece in pieces)


@settings(max_examples=150)
@given(text=hostile_text, template=st.sampled_from(["default", "vllm"]))
def test_log_text_stays_text(crash, text, template):
    report = write_report(filled_with(text, crash), None, template)
    page = Page(report.body)
    assert (
        page.structure == Page(write_report(filled_with("x", crash), None, template).body).structure
    )
    # GitHub reads these in the rendered page, wherever they are not code.
    assert not re.search(r"[@#$]|GH-\d|:\w+:|\bdeadbeef1\b", page.prose)
    assert not re.search(r"[@#]\w|\n", report.title)
    assert "\x1b" not in report.body


@pytest.mark.parametrize(
    "text", ["frame\n" * 800, "`" * 5000, "@a " * 1000, "🐛" * 40_000], ids=lambda t: t[:2]
)
def test_a_report_always_fits_and_keeps_its_cause(crash, text):
    report = write_report(filled_with(f"It begins {text} and ends", crash, copies=4), None)
    assert len(report.body.encode("utf-16-le")) // 2 <= MAX_CHARACTERS
    assert "Shortened to fit GitHub's limit" in report.body
    assert any(
        code.startswith("It begins") and code.endswith("ends\n") for code in Page(report.body).code
    )


def test_the_least_useful_parts_give_way_first(crash):
    diagnosis = crash.model_copy(deep=True)
    incident = diagnosis.incidents[0]
    incident.consequences = [incident.cause.model_copy(update={"text": "later " * 900})] * 20
    report = write_report(diagnosis, None)
    assert report.shortened == ["the later errors"]
    assert incident.traceback.text in report.body


def test_the_vllm_template_follows_the_bug_form():
    report = json.loads(invoke("report", CRASH, "--template", "vllm", "--format", "json").stdout)
    assert report["title"].startswith("[Bug]: ")
    assert re.findall(r"^### (.*)", report["body"], re.MULTILINE) == [
        "Your current environment",
        "🐛 Describe the bug",
        "Before submitting a new issue...",
    ]
    assert report["masked"] == {"ip": 1}


def test_an_unnamed_failure_names_the_project_that_raised_it():
    log = (
        "Traceback (most recent call last):\n"
        '  File "/opt/venv/lib/python3.12/site-packages/flashinfer/decode.py", line 9, in plan\n'
        "    assert pages\n"
        "AssertionError\n"
    )
    result = invoke("report", "-", input=log)
    assert result.stdout.startswith("# AssertionError in plan, decode.py\n")
    assert "FlashInfer (inferred from the deepest frame)" in result.stdout
    assert "`stdin:4`" in result.stdout and "`vllm --version`" in result.stdout
    assert "--repo flashinfer-ai/flashinfer" in result.stderr
    assert "Try the fix" not in result.stderr


def test_a_change_that_did_not_help_is_listed_from_a_log_and_from_the_store(tmp_path):
    text = CRASH.read_text(encoding="utf-8")
    second = text.replace("16384", "12288").replace("05-14 09", "05-14 10")
    (tmp_path / "nohup.out").write_text(text + second, encoding="utf-8")
    stored = remember(vtrace.diagnose(tmp_path / "nohup.out"), None).incidents[0].id
    for arguments in ([tmp_path / "nohup.out"], [stored], []):
        assert (
            "after this change: `--max-model-len` 16384 → 12288"
            in invoke("report", *arguments).stdout
        )


def test_a_version_that_looks_like_an_address_survives(crash):
    diagnosis = crash.model_copy(update={"packages": {"nvidia-curand-cu12": "10.3.9.90"}})
    assert "nvidia-curand-cu12 10.3.9.90" in report_markdown(diagnosis)


def test_output_and_a_users_pattern(tmp_path):
    result = invoke("report", CRASH, "--output", tmp_path / "a.md", "--redact", "Qwen3-32B")
    body = (tmp_path / "a.md").read_text(encoding="utf-8")
    assert result.stdout == ""
    assert "Qwen3-32B" not in body + result.stderr
    assert "1 match of --redact" in result.stderr


def test_a_key_that_the_command_no_longer_shows_is_still_counted():
    log = CRASH.read_text(encoding="utf-8").replace("args: {", "args: {'api_key': ['plum-77'], ")
    assert "Masked 1 key or token" in invoke("report", "-", input=log).stderr


def test_a_report_is_utf8_whatever_the_locale():
    process = spawn("report", CRASH, "--template=vllm", env={"PYTHONIOENCODING": "ascii"})
    assert "🐛" in process.communicate()[0].decode()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "no incident is stored yet"),
        (["i9"], "no incident i9"),
        (["i9", CRASH], "write ./i9"),
        (["missing.log"], "missing.log: no such file"),
        (["-"], "vtrace: -: binary"),
        ([CRASH, "--redact", "a", "--no-redact"], "contradict"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    result = invoke("report", *arguments, input=bytes(range(1, 7)) * 99)
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_the_traceback_is_the_first_process_s_and_the_title_is_plain(tmp_path):
    message = "CUDA error: an illegal memory access was encountered"
    worker = logs.traceback(
        f"torch.AcceleratorError: {message}", "worker_busy_loop", "fused_kernel"
    )
    relay = f"RuntimeError: Worker failed with error '{message}', please check the stack trace above for the root cause"
    first = logs.traceback(
        "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `gemm`", "matmul"
    )
    chain = f"{first}\n\nDuring handling of the above exception, another exception occurred:\n\n{worker}"
    text = (
        logs.start() + logs.logged("Worker_TP1 pid=31", "ERROR", chain) + logs.start_failure(relay)
    )
    body = invoke("report", "-", input=text).stdout
    title, traceback = (
        body.partition("\n")[0],
        body.partition("## Traceback")[2].partition("\n##")[0],
    )
    assert "fused_kernel" in traceback and "run_engine_core" not in traceback
    assert "CUDA error" in title and "`" not in title and "Worker failed" not in title
