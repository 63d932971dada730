"""Makes log text safe to print, and counts and shortens it."""

from vtrace.model.regexes import lazy_regex

# Control characters, and the marks that reorder text.
_UNSAFE = lazy_regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_INSTALL_PATH = lazy_regex(r"""(?<![^\s"'(])[^\s"'(]*(?:site|dist)-packages[/\\]""")


def printable(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 2].rstrip() + " …"


def without_install_paths(text: str) -> str:
    return _INSTALL_PATH.sub("…/", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
