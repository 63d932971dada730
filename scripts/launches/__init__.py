"""Compares `vtrace check` with the real vLLM on generated launches."""
