"""The same tests, with the kernels compiled anew in other ways."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.system
@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"NUMBA_CPU_NAME": "generic"}, id="without instructions for CRC and AVX2"),
        pytest.param({"NUMBA_BOUNDSCHECK": "1"}, id="with bounds checked"),
    ],
)
@pytest.mark.long
def test_the_encoder_and_the_decoder_pass_their_tests(tmp_path, settings):
    tests = [Path(__file__).with_name(name) for name in ("test_encode.py", "test_decode.py", "test_other_types.py")]
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        env={**os.environ, **settings, "NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout + child.stderr
    assert list(tmp_path.rglob("*_decode_messages-*")), "the kernels came from another cache"
