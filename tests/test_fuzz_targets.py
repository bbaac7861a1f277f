import re
from pathlib import Path

import pytest

from fuzz.targets import TARGETS


@pytest.mark.system
def test_each_fuzz_target_still_takes_its_seeds(tmp_path):
    """`make fuzz` is run by hand, so nothing else would show that a target no longer fits the code."""
    for name, make in TARGETS.items():
        target = make(tmp_path)
        outcomes = list(map(target.check, target.seeds))

        assert outcomes, name
        if name in ("validate", "checks"):
            assert all(outcome.endswith(": sound") for outcome in outcomes), outcomes


@pytest.mark.system
def test_make_fuzz_runs_every_target():
    listed = re.search(r"FUZZ_TARGETS := ([^:]*)\nfuzz:", (Path(__file__).parents[1] / "Makefile").read_text())[1]
    assert set(listed.split()) - {"\\"} == set(TARGETS)
