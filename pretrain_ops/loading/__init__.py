"""Reading a build's records back, for the built-in trainer and for users' own loops."""
