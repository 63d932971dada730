"""Helps to write and test signatures."""
