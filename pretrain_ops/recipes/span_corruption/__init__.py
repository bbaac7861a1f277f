"""Runs of text for T5's kind of training, whose spans are taken out as they are read."""
