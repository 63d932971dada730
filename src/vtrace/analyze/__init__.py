"""Runs and matches to incidents and fixes. Nothing here does I/O."""
