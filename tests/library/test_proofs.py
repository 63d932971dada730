"""A fix that is marked as confirmed upstream says where."""

import re

from vtrace.library.library import builtin_library

THREAD = re.compile(
    r"https://github\.com/[\w.-]+/[\w.-]+/(?:issues|pull|discussions)/\d+(?:#[\w-]+)?"
    r"|https://huggingface\.co/\S+/discussions/\d+|https://(?:discuss|forums)\.\S+/t/\S+"
)


def test_a_confirmed_fix_cites_a_thread():
    cited = [(s.id, f.source) for s in builtin_library() for f in s.fix if f.proof == "thread"]

    assert cited
    assert [(name, link) for name, link in cited if not THREAD.fullmatch(link or "")] == []


def test_a_known_bug_cites_a_thread():
    cited = [(s.id, s.bug.thread) for s in builtin_library() if s.bug]

    assert cited
    assert [(name, link) for name, link in cited if not THREAD.fullmatch(link)] == []
