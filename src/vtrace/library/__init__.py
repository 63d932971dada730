"""Signatures: their schema, loading and matching."""
