"""The kernels that the checkout has compiled, for programs that are given a home folder of their own."""

import os

SHARED_KERNELS = {
    "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR")
    or os.environ.get("XDG_CACHE_HOME")
    or os.path.expanduser("~/.cache")
}
"""A cached kernel is found by its source's content, so an install with other code would still compile its own."""
