"""Watches a running server or a growing log."""
