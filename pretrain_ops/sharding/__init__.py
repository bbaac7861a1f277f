"""Documents grouped into blocks, which are stored, and blocks into shards, which are the unit of work."""
