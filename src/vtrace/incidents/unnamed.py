"""Describes a failure that matches no signature."""

import re
from urllib.parse import urlencode

from vtrace.model.records import Frame, Statement
from vtrace.model.stable import stable_words
from vtrace.redact import mask_secrets

_TITLE_LENGTH = 78
_SEARCH_WORDS = 10
_SEARCH_WORD = re.compile(r"(?!REDACTED)(?:[A-Za-z_]{1,40}|[A-Za-z_.]{1,60}(?:Error|Exception))")
_QUOTED_DATA = re.compile(r"""(?<!\w)(['"])[^'"]{25,}\1""")
_PACKAGE = re.compile(r"(?:site|dist)-packages[/\\](\w+)|[/\\](vllm)[/\\]")
# Frames that only pass a call along.
_PLUMBING = re.compile(
    r"python3[.\d]*[/\\](?!site-|dist-)|<frozen |<unknown>|torch[/\\](?:nn[/\\]modules|_ops|utils)"
    r"|pydantic[/\\]_internal"
)
_PROJECTS = {
    "vllm": "vLLM",
    "torch": "PyTorch",
    "transformers": "Transformers",
    "flashinfer": "FlashInfer",
    "triton": "Triton",
    "ray": "Ray",
}


def title_of(text: str) -> str:
    title = " ".join(text.replace("`", "").split())
    return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"


def deepest_frame(statement: Statement) -> Frame | None:
    frames = [frame for frame in statement.frames if frame.text.startswith("File ")]
    return next((frame for frame in reversed(frames) if not _PLUMBING.search(frame.text)), None)


def without_install_path(frame: str) -> str:
    return re.sub(r'^File "[^"]*(?:site|dist)-packages/', 'File "…/', frame)


def project_of(frame: Frame) -> str | None:
    found = _PACKAGE.search(frame.text)
    if found is None:
        return None
    package = found[1] or found[2]
    return _PROJECTS.get(package, package)


def search_url(text: str, secrets: list[str]) -> str:
    """A search of vLLM's issues for the message, without its paths, numbers and quoted data."""
    for secret in secrets:
        text = text.replace(secret, " ")
    text = _QUOTED_DATA.sub(" ", mask_secrets(text))
    words = [
        word
        for token in stable_words(text).split()
        if _SEARCH_WORD.fullmatch(word := token.strip("'\"`()[],.:;"))
    ]
    query = urlencode({"q": " ".join(words[:_SEARCH_WORDS])})
    return f"https://github.com/vllm-project/vllm/issues?{query}"
