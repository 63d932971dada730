"""Bytes to numbered lines."""
