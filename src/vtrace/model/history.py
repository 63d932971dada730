from vtrace.model.base import Model


class History(Model):
    """What the store knows of an incident."""

    seen_before: int = 0
