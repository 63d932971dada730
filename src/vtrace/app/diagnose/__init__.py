"""Diagnoses saved logs and dumps."""
