"""A diagnosis as a GitHub issue."""
