"""Proves fixes on a real vLLM: break a start, diagnose it, run the first fix, get an answer."""
