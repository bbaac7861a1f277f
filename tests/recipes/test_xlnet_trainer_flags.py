import pytest

from pretrain_ops.recipes.original_script import TrainerCall
from pretrain_ops.recipes.xlnet import names
from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe

RECIPE = XLNetRecipe(num_core_per_host=2, uncased=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tfrecords").mkdir()
    (tmp_path / "tfrecords" / names.info_name(names.records_name(RECIPE, "train", 0, 0))).touch()
    return tmp_path / "tfrecords"


def compare(folder, arguments, complete=False, recipe=RECIPE, unknown=()):
    return recipe.compare_flags(TrainerCall(arguments, str(folder.parent), complete), str(folder), frozenset(unknown))


def test_the_right_flags_are_complete_and_pass(folder):
    flags = compare(folder, []).right_flags
    assert set(flags) == {
        *(f"--record_info_dir={folder}", "--train_batch_size=32", "--num_core_per_host=2", "--num_passes=1"),
        *("--seq_len=512", "--reuse_len=256", "--perm_size=256", "--uncased=True", "--bi_data=True"),
        *("--mask_alpha=6", "--mask_beta=1", "--num_predict=85"),
    }
    assert compare(folder, flags, complete=True).problems == []


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("--train_batch_size=16", "--train_batch_size=32"),
        ("--uncased=False", "--uncased=True"),
        ("--bi_data=False", "--bi_data=True"),
        ("--seq_len=128", "--seq_len=512"),
        ("--reuse_len=64", "--reuse_len=256"),
        ("--mask_alpha=5", "--mask_alpha=6"),
        ("--mask_beta=2", "--mask_beta=1"),
        ("--num_predict=many", "--num_predict=85"),
        ("--num_core_per_host=1", "--num_core_per_host=2"),
        ("--perm_size=100", "--perm_size=256"),
        ("--perm_size=0", "--perm_size=256"),
    ],
)
def test_a_wrong_flag_is_named_with_the_right_one(folder, wrong, right):
    report = compare(folder, [wrong, "--learning_rate=1e-4"])
    (problem,) = report.problems
    assert problem.startswith(f"{wrong}, but")
    assert problem.endswith(f"use {right}")
    assert right in report.right_flags


def test_the_trainers_defaults_stand_for_flags_that_are_left_out(folder):
    problems = compare(folder, ["--seq_len=512", "--reuse_len=256"], complete=True).problems
    named = {problem.split()[0] for problem in problems}
    assert named == {"--train_batch_size", "--num_core_per_host", "--perm_size", "--uncased", "--num_predict"}
    assert "--uncased is not given (the trainer's default is False)" in " ".join(problems)


def test_a_free_choice_that_fits_is_kept(folder):
    report = compare(folder, ["--perm_size=64", "--num_passes=9", "--record_info_dir=other,tfrecords"])
    assert report.problems == []
    assert "--perm_size=64" in report.right_flags


def test_a_folder_without_these_records_is_named(folder):
    (problem,) = compare(folder, ["--record_info_dir=."]).problems
    assert problem.endswith(f"the records that were checked: use --record_info_dir={folder}")


def test_only_the_tpu_trainer_shares_its_batch_among_hosts(folder):
    assert compare(folder, ["--num_hosts=4", "--train_batch_size=128"]).problems == []
    assert compare(folder, ["--num_hosts=4", "--nouse_tpu", "--train_batch_size=32"]).problems == []


@pytest.mark.parametrize("case", [{"recipe": XLNetRecipe(bi_data=False)}, {"unknown": ["num_core_per_host"]}])
def test_cores_need_only_divide_the_batch_when_the_row_order_does_not_fix_them(folder, case):
    assert compare(folder, ["--num_core_per_host=8"], **case).problems == []
    assert "must divide" in compare(folder, ["--num_core_per_host=3"], **case).problems[0]


def test_the_original_trainers_limits_are_warned_of(monkeypatch):
    monkeypatch.delenv("PYTHONOPTIMIZE", raising=False)
    assert RECIPE.trainer_warnings(["python", "-O", "train_gpu.py"], 32_000) == []
    assert XLNetRecipe(bi_data=False).trainer_warnings(["python", "train_gpu.py"], 32_000) == []
    assertion, size = RECIPE.trainer_warnings(["python", "train_gpu.py"], 32_001)
    assert "add -O" in assertion
    assert "32,001 pieces" in size
