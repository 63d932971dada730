"""Mistakes that a launch shows before it starts."""
