"""The stage that writes each shard's records."""
