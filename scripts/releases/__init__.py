"""Generates src/vtrace/upstream/data from vLLM's source. Nothing of vLLM is imported."""
