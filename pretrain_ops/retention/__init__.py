"""Removing old builds, and the stored files that nothing needs."""
