"""Asks this machine and a live server for evidence."""
