"""The types that cross stages."""
