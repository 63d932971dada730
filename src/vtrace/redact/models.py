"""Masks every string of a pydantic model, whatever fields it has."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Literal, TypeVar, get_origin

from pydantic import BaseModel

from vtrace.model.fix import Fix
from vtrace.model.incident import Incident, NextStep
from vtrace.redact.echoes import Echoes
from vtrace.redact.redactor import Redactor
from vtrace.redact.rule import compiled
from vtrace.redact.secret_names import is_secret_name, is_stand_in

M = TypeVar("M", bound=BaseModel)
# A field of this name is never serialized. It holds the secrets that the parser found.
SECRETS_FIELD = "secrets"
# These fields of a model hold values of the setting that its `name` field names.
_VALUE_FIELDS = ("old", "new", "value")
# Without its package's name, a version such as 10.3.9.90 looks like an IP address.
_VERSION = "version"
# vtrace's own names for things, which a weak key such as "memory" must not rewrite.
_IDENTIFIERS = frozenset({"id", "fingerprint", "signature", "category", "phase", "kind"})
_ARGUMENTS = "arguments"
_NUMBERS, _SEQUENCES = (int, float), (list, tuple, set, frozenset)
_WRAPPED = "wrapped_texts"
_SEARCH = "search_url"
# vtrace's own sentences. A value from the log that one holds is in another field, too.
_ADVICE = "<advice>"
_ADVICE_FIELDS: dict[type, tuple[str, ...]] = {
    Fix: ("summary", "cost", "warning", "note"),
    NextStep: ("what",),
    Incident: ("avoid",),
}
_QUOTING = ("title", "explanation", _ADVICE)
# The fields that must stay exact, to open the log again or to run a command.
EXACT_FIELDS = frozenset({"source", "member", "runs", "launch", "command", "changes", "history"})


class _Texts:
    """A model's strings, sorted by how they are masked."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.single: dict[str, None] = {}
        # Numbered lines stay together and in order, because one may continue another.
        self.lines: list[str] = []
        self.advice: dict[str, None] = {}
        self.settings: list[str] = []
        self.arguments: list[str] = []

    def add(self, name: str, text: str) -> str:
        if name == SECRETS_FIELD or _is_secret(name, text):
            self._redactor.add("secret", text)
        elif name == _WRAPPED:
            self._redactor.learn_pieces(text)
        elif name == _ADVICE:
            self.advice[text] = None
        elif name.isdigit():
            self.lines.append(text)
        elif name != _VERSION or not compiled(r"[\d.]+").fullmatch(text):
            self.single[text] = None
        if name.startswith("--") or name.isupper():
            self.settings.append(f"{name}={text}")
        elif name == _ARGUMENTS:
            self.arguments.append(text)
        return text


def mask_model(model: M, redactor: Redactor, skip: frozenset[str] = frozenset()) -> M:
    """A copy with its strings masked, except in `skip`, and with its lists of secrets emptied."""
    skip |= _IDENTIFIERS
    texts = _Texts(redactor)
    _rewrite(model, "", texts.add, skip)
    # Nearly every string is clean, and trying the rules on them all at once is much cheaper.
    parts = _apart(texts.single)
    redactor.learn("\n".join([*parts, "\n\n\n".join(texts.settings)]))
    redactor.learn("\n".join(texts.lines))
    masked = _changes(parts, redactor) | _changes(texts.lines, redactor)
    advice = _masked_advice(texts.advice, list(masked), redactor)
    echoes = Echoes(redactor, list(masked), texts.settings, texts.arguments)

    def mask(name: str, text: str) -> str:
        if _is_secret(name, text):
            return redactor.placeholder("secret", text)
        if name in (_ARGUMENTS, "command", "working") or name.startswith("--"):
            rest = echoes.mask_argument(text) if name == _ARGUMENTS else echoes.mask(text)
            if rest != text:
                return redactor.mask(rest)
        if name == _SEARCH and redactor.masks("prompt"):
            shown = (masked.get(each, each) for each in texts.single if "?q=" not in each)
            return _with_words_from(map(echoes.mask_quotation, shown), text)
        text = (advice if name == _ADVICE else masked).get(text, text)
        return echoes.mask_quotation(text) if name in _QUOTING else text

    copy: M = _rewrite(model, "", mask, skip)
    return copy


def _apart(texts: Iterable[str]) -> list[str]:
    """Blank lines keep one text from being taken for the rest of another."""
    return [part for text in texts for part in (text, "", "")]


def _changes(texts: list[str], redactor: Redactor) -> dict[str, str]:
    pairs = zip(texts, redactor.mask_all(texts), strict=True)
    return {text: new for text, new in pairs if new != text}


def _masked_advice(advice: Iterable[str], private: list[str], redactor: Redactor) -> dict[str, str]:
    return {
        text: redactor.mask_prose(text, " ".join(part for part in private if part in text).split())
        for text in _changes(_apart(advice), redactor)
    }


def _with_words_from(texts: Iterable[str], url: str) -> str:
    """A search has a message's words without the signs by which the rules know a value."""
    words_of = compiled(r"\w+").findall
    shown = set(words_of("\n".join(texts)))
    page, mark, query = url.partition("?q=")
    return page + mark + "+".join(w for w in query.split("+") if shown.issuperset(words_of(w)))


def with_each_text(model: M, change: Callable[[str], str]) -> M:
    copy: M = _rewrite(model, "", lambda _, text: change(text), _IDENTIFIERS)
    return copy


def _is_secret(name: str, text: str) -> bool:
    return name != SECRETS_FIELD and is_secret_name(name) and not is_stand_in(text)


def _rewrite(value: Any, name: str, change: Callable[[str, str], str], skip: frozenset[str]) -> Any:
    """Rebuild a value, passing each string through `change` with its field name or key."""
    if isinstance(value, str):
        return change(name, value)
    if isinstance(value, BaseModel):
        return value.model_copy(update=_rewrite_fields(value, change, skip))
    if isinstance(value, dict):
        return {
            _rewrite(key, "", change, skip): _rewrite(
                item, name if name == _VERSION else str(key), change, skip
            )
            for key, item in value.items()
        }
    if isinstance(value, _SEQUENCES):
        items = [_rewrite(item, name, change, skip) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return value


def _rewrite_fields(
    model: BaseModel, change: Callable[[str, str], str], skip: frozenset[str]
) -> dict[str, Any]:
    fields = {}
    for name in _free_fields(type(model)):
        value = getattr(model, name)
        if value is None or name in skip or isinstance(value, _NUMBERS):
            continue
        fields[name] = _rewrite(value, _setting_name(model, name), change, skip)
        if name == SECRETS_FIELD:
            fields[name] = type(fields[name])()
    return fields


@cache
def _free_fields(kind: type[BaseModel]) -> list[str]:
    fields = kind.model_fields.items()
    return [name for name, field in fields if get_origin(field.annotation) is not Literal]


def _setting_name(model: BaseModel, field: str) -> str:
    if field in _ADVICE_FIELDS.get(type(model), ()):
        return _ADVICE
    if field in _VALUE_FIELDS:
        is_version = getattr(model, "section", None) == "versions"
        return _VERSION if is_version else str(getattr(model, "name", ""))
    return _VERSION if field == "packages" or field.endswith("_version") else field
