"""The stage that filters, deduplicates and cleans the corpus."""

CURATE_VERSION = 2
"""Raise it when the same measures would give other blocks or counts, or when a stored format changes."""
