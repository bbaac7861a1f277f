"""Each document as one record of text, with its id, its source and its metadata."""
