"""The stage that reads the corpus and divides it into shards."""
