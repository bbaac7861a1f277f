"""Tokenizers: text to arrays of token ids."""
