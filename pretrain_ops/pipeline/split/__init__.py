"""The stage that reads the corpus and divides it into shards."""

SPLIT_VERSION = 3
"""Raise it when a corpus file would give other documents, or when the format of a scan or a shard changes.

It is in the key of everything that this stage stores, so every corpus is then read again.
"""
