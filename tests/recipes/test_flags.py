import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.flags import parse_flags


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("python train.py --a=1 --b 2 -c=x=y", {"a": 1, "b": 2, "c": "x=y"}),
        ("--a=1 --a=2", {"a": 2}),
        ("--uncased", {"uncased": True}),
        ("--uncased --nouncased", {"uncased": False}),
        ("--uncased=False", {"uncased": False}),
        ("--uncased=T", {"uncased": True}),
        ("--uncased=0", {"uncased": False}),
        ("--uncased=maybe", {"uncased": "maybe"}),
        ("--uncased False", {"uncased": True}),
        ("--unknown_switch --a=1 -v -b -2", {"unknown_switch": "", "a": 1, "v": "", "b": "-2"}),
        ("launcher -- train.py --a=1", {"a": 1}),
        ("--notes=1 --rate=0.5 --last", {"notes": 1, "rate": "0.5", "last": ""}),
    ],
)
def test_flags_are_read_as_absl_reads_them(line, flags):
    assert parse_flags(line.split(), ["uncased"], "/") == flags


def test_a_word_with_a_space_is_no_flag():
    assert parse_flags(["--a 1", "--b=x y"], [], "/") == {"b": "x y"}


def test_a_flag_file_counts_at_its_place(tmp_path):
    (tmp_path / "flags.txt").write_text("# --c=9\n--a=2\n\n  --b=2\n")
    assert parse_flags(["--a=1", "--flagfile", "flags.txt", "--b=3"], [], str(tmp_path)) == {"a": 2, "b": 3}


def test_a_flag_file_that_names_itself_is_read_once(tmp_path):
    (tmp_path / "flags.txt").write_text("--flagfile=flags.txt\n--a=2\n")
    assert parse_flags(["--flagfile=flags.txt"], [], str(tmp_path)) == {"a": 2}


def test_a_missing_flag_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt: there is no such file"):
        parse_flags(["--flagfile=gone.txt"], [], str(tmp_path))
