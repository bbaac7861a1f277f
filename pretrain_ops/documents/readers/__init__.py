"""Each input format other than plain text has a reader here. `base.py` lists them."""
