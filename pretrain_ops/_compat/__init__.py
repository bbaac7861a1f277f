"""Every use of another library's private names. Each library here has an upper bound in `distribution.py`."""
