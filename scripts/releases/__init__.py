"""Generates src/vtrace/upstream/releases.json from vLLM's source. Nothing of vLLM is imported."""
