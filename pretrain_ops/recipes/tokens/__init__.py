"""Each document as one record of token ids, whatever its length."""
