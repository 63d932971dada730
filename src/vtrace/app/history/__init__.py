"""Stores diagnoses, and reads them back."""
