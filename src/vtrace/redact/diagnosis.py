"""Masks the keys and tokens in a diagnosis, which people paste as it is printed."""

from vtrace.model.diagnosis import Diagnosis
from vtrace.redact import SURE_SECRET_RULES
from vtrace.redact.models import EXACT_FIELDS, mask_model
from vtrace.redact.redactor import Redactor


def mask_evidence(diagnosis: Diagnosis) -> Diagnosis:
    """Commands are left alone: they have shell variables in the place of secrets already."""
    redactor = Redactor(SURE_SECRET_RULES)
    masked = mask_model(diagnosis, redactor, skip=EXACT_FIELDS)
    links = {v: v for run in masked.runs for v in run.settings.values() if "://" in v}
    if links:
        links = dict(zip(links, redactor.mask_all(list(links)), strict=True))
        for run in masked.runs:
            run.settings = {name: links.get(value, value) for name, value in run.settings.items()}
    # The store reads the lines around the cause again, and must mask the same values there.
    masked.secrets = list(dict.fromkeys([*diagnosis.secrets, *redactor.known_secrets]))
    return masked
