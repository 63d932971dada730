"""Candidates, the links between them, one choice of root cause, and the run's outcome."""
