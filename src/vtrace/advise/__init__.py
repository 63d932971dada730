"""Formulas, the memory ledger, guards and fixes."""
