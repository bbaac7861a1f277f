"""The files of a corpus, read as documents."""
