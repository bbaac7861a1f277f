"""Records in memory: their features, and tables of them. `containers/` puts them into files."""
