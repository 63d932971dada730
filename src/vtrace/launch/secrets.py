"""Puts shell variables in the place of secrets, so that a command still runs as printed."""

import re
from dataclasses import replace

from vtrace.launch.arguments import Argument
from vtrace.redact.secret_names import is_secret_name

# Too vague to mask in a whole log, but in a launch these hold nothing else.
_PLAIN_SECRET_NAME = re.compile(
    r"token|sig|signature|(?:.*[_-])?(?:auth|credentials?)", re.IGNORECASE
)
_NAME_FOR_FLAG = {"--api-key": "VLLM_API_KEY"}
_MASKED_BY_VLLM = ("***", '["***"]')
_NO_SECRETS = ("", "true", "false", "0", "1")
_IS_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_QUOTED_PAIR = re.compile(
    r"""(["'])([\w.-]{1,80})\1\s*:\s*(\[?\s*["'])((?:[^"'\\]|\\.)++)(?=["'])"""
)
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]{1,80})=([^\s&;"']+)""")
_URL_USER = re.compile(r"""(?<=://)[^\s/@"']{1,500}(?=@)""")
_KNOWN_TOKEN = re.compile(r"\b(?:(?P<hf>hf_[A-Za-z0-9]{30,})|sk-[\w-]{20,})")


def _names_a_secret(name: str) -> bool:
    return is_secret_name(name) or _PLAIN_SECRET_NAME.fullmatch(name) is not None


class Secrets:
    """Masks one launch, and remembers the variables that it put in."""

    def __init__(self, placeholders: list[str] | None = None) -> None:
        self.placeholders = list(placeholders or [])
        self._names: dict[tuple[str, str], str] = {}

    @property
    def hidden(self) -> list[str]:
        """The secrets themselves, to be masked wherever else they appear."""
        return [secret for _, secret in self._names if secret not in _MASKED_BY_VLLM]

    def argument(self, argument: Argument) -> Argument:
        values = tuple(self.value(argument.flag, value) for value in argument.values)
        return replace(argument, values=values)

    def value(self, name: str, value: str) -> str:
        name = _NAME_FOR_FLAG.get(name, name.rpartition(".")[2])
        is_secret = _names_a_secret(name) and value.lower() not in _NO_SECRETS
        if is_secret or value in _MASKED_BY_VLLM:
            return value if self._is_placeholder(value) else f"${self._variable(name, value)}"
        return self.within(value)

    def within(self, text: str) -> str:
        """Masks what is nested in a value: JSON fields, assignments and URLs."""
        text = _QUOTED_PAIR.sub(lambda found: self._pair(found, found[2], 4), text)
        text = _ASSIGNMENT.sub(lambda found: self._pair(found, found[1], 2), text)
        text = _URL_USER.sub(lambda found: self._braced("URL_CREDENTIALS", found[0]), text)
        return _KNOWN_TOKEN.sub(
            lambda found: self._braced("HF_TOKEN" if found["hf"] else "API_KEY", found[0]), text
        )

    def _pair(self, found: re.Match[str], name: str, group: int) -> str:
        if not _names_a_secret(name):
            return found[0]
        return found.string[found.start() : found.start(group)] + self._braced(name, found[group])

    def _braced(self, name: str, secret: str) -> str:
        return secret if self._is_placeholder(secret) else f"${{{self._variable(name, secret)}}}"

    def _is_placeholder(self, value: str) -> bool:
        found = _IS_VARIABLE.fullmatch(value)
        return found is not None and (found[1] or found[2]) in self.placeholders

    def _variable(self, name: str, secret: str) -> str:
        stem = re.sub(r"^[^A-Za-z]+", "", re.sub(r"\W", "_", name, flags=re.ASCII)).upper()
        if (stem, secret) not in self._names:
            count = sum(known == stem for known, _ in self._names)
            variable = (stem or "SECRET") + (f"_{count + 1}" if count else "")
            self._names[stem, secret] = variable
            self.placeholders += [variable] * (variable not in self.placeholders)
        return self._names[stem, secret]
