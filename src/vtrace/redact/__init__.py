"""Masking: keys, tokens and prompts before anything is stored, and more before it is shared."""

from vtrace.redact import prompts, secret_names, secret_shapes
from vtrace.redact.models import M, mask_model
from vtrace.redact.redactor import Redactor
from vtrace.redact.rule import find_all

SECRET_RULES = (*secret_shapes.RULES, *secret_names.RULES)
STORAGE_RULES = (*SECRET_RULES, *prompts.RULES)


def mask_for_storage(model: M) -> M:
    """A copy of a model with keys, tokens and prompts masked in every string."""
    return mask_model(model, Redactor(STORAGE_RULES))


def mask_secrets(text: str) -> str:
    """The text with its keys, tokens and prompts masked."""
    redactor = Redactor(STORAGE_RULES)
    redactor.learn(text)
    return redactor.mask(text)


def secret_values(text: str) -> list[str]:
    """The keys and tokens that the text gives away, as they are written in it."""
    return list(dict.fromkeys(text[start:end] for start, end, _ in find_all(SECRET_RULES, text)))
