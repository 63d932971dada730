"""Checks a launch before it starts."""
