"""A cause and its advice, written as an incident."""
