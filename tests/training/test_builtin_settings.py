import subprocess
import sys

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin import check, load_tensorflow
from pretrain_ops.training.builtin.schedule import learning_rate_at
from pretrain_ops.training.builtin.xlnet.config import XLNetConfig
from pretrain_ops.training.job import TrainingData

RECIPE = {"kind": "xlnet", "bsz_per_host": 4, "seq_len": 24, "reuse_len": 12, "num_predict": 4}


@pytest.mark.parametrize(
    ("settings", "recipe", "message"),
    [
        ({"perm_size": 5}, {}, r"perm_size is 5.*reuse_len \(12\).*1, 2, 3, 4, 6, 12"),
        ({"perm_size": 24}, {}, r"perm_size is 24"),
        ({"warmup_steps": 11}, {}, r"warmup_steps is 11.*steps \(10\)"),
        ({"batch_size": 8}, {}, r"batch_size is 8.*bsz_per_host \(4\).*accumulation_steps"),
        ({"mem_len": 4}, {"kind": "bert"}, r"mem_len is a setting of XLNet"),
        ({}, {"kind": "mine:Recipe"}, r"kind is mine:Recipe.*command"),
    ],
)
def test_check_names_value_limit_and_fix(settings, recipe, message):
    with pytest.raises(InputError, match=message):
        check(BuiltinTraining(steps=10, **settings), RECIPE | recipe)


def test_check_accepts_the_limits_without_importing_tensorflow():
    code = f"""
import sys
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin import check
check(BuiltinTraining(steps=10, warmup_steps=10, perm_size=12), {RECIPE})
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_missing_tensorflow_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", None)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(InputError, match=r'pip install "pretrain-ops\[train\]"'):
        load_tensorflow()


@pytest.mark.parametrize(
    ("warmup_steps", "expected"), [(2, [0.5, 1, 1, 0.5]), (0, [1, 0.75, 0.5, 0.25]), (4, [0.25, 0.5, 0.75, 1])]
)
def test_learning_rate_rises_then_falls_and_is_never_zero(warmup_steps, expected):
    settings = BuiltinTraining(steps=4, warmup_steps=warmup_steps, learning_rate=1)
    assert [learning_rate_at(step, 4, settings) for step in (1, 2, 3, 4)] == expected


@pytest.mark.parametrize("steps", [60, 6000])
def test_default_warmup_is_a_tenth_of_the_steps(steps):
    settings = BuiltinTraining(model="base", steps=steps)
    assert learning_rate_at(steps // 20, steps, settings) == pytest.approx(0.5e-4)
    assert learning_rate_at(steps // 10, steps, settings) == pytest.approx(1e-4)


@pytest.mark.parametrize(("model", "shape"), [("base", (12, 768, 64, 3072)), ("large", (24, 1024, 64, 4096))])
def test_sizes_are_the_published_ones(model, shape):
    config = XLNetConfig.of(
        BuiltinTraining(model=model, steps=1), TrainingData("id", [], 77, RECIPE, {}, ()), published=None
    )
    assert (config.layers, config.width, config.head_width, config.inner_width) == shape
    assert (config.vocab_size, config.mem_len) == (77, 18)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{model: tinny, steps: 1}", "training.model: 'tinny' is not a size; did you mean 'tiny'"),
        ("{model: bert-base-uncased, steps: 1}", "hf:NAME"),
        ("{steps: 1, epochs: 1}", "training.epochs: cannot be combined with"),
        ("{steps: 1, queue: gpu}", "airflow.tasks.launch_training"),
    ],
)
def test_a_slip_in_the_block_is_explained(project, block, message):
    result = project.on_spec("train", f"training={block}")
    assert result.status == 2
    assert message in result.err
