"""The stage that writes one shuffled, mixed epoch as the train split's files."""
