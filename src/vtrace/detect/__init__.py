"""Findings that no single line states."""
