"""The places where absl by itself would take a mistyped command line for another one."""

import pytest

from pretrain_ops.cli.drop_in.flags import parse
from pretrain_ops.errors import InputError


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("--input_file --json", "--input_file needs a value"),
        ("--unknown --input_file a.txt b.txt", "'b.txt' belongs to no flag"),
        ("--flagfile", "--flagfile needs a value"),
        ("--flagfile=loop.txt", "--flagfile=loop.txt includes itself"),
    ],
)
def test_a_mistake_is_refused(tmp_path, monkeypatch, line, phrase):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop.txt").write_text("--flagfile=loop.txt\n")
    with pytest.raises(InputError, match=phrase):
        parse(line.split(), ["input_file"], ["json"])


def test_an_unknown_flag_does_not_take_the_next_flag_as_its_value():
    flags = parse(["--unknown", "--input-file", "a.txt", "--set", "a=1", "--set=b=2"], ["input_file"], ["json"])
    assert (flags.values, flags.overrides) == ({"input_file": "a.txt"}, ["a=1", "b=2"])
