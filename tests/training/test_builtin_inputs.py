import dataclasses
import pkgutil

import numpy as np
import pytest
import tensorflow as tf

from pretrain_ops import read_records
from pretrain_ops.containers.base import StoredFile
from pretrain_ops.errors import InputError
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.builtin import plan
from pretrain_ops.training.builtin.batches import training_batches
from pretrain_ops.training.builtin.xlnet import inputs
from pretrain_ops.training.builtin.xlnet.objective import PermutationObjective
from tests.training.builds import data_of
from tests.training.builtin_records import CLS, SEP, write_data


def may_attend(i, j, tokens, masked, ranks):
    half = len(tokens) // 2

    def role(position):
        if tokens[position] in (CLS, SEP):
            return "functional"
        return "target" if masked[position] else "plain"

    if i // half != j // half:
        return i >= half
    if role(j) == "plain":
        return True
    if role(i) == "plain":
        return False
    return ranks[j] < ranks[i] or (role(i) == "functional" and i == j)


@pytest.mark.parametrize("perm_size", [1, 4, 12])
def test_masks_and_targets_follow_the_original_readers_rules(perm_size):
    rows, seq_len, num_predict = 20, 24, 10
    rng = np.random.default_rng(perm_size)
    tokens = rng.integers(0, 12, (rows, seq_len), dtype=np.int32)
    masked = rng.permuted(np.tile(np.arange(seq_len) < num_predict, (rows, 1)), axis=1).astype(np.int32)
    ranks = inputs.draw_ranks(rows, seq_len // 2, perm_size, tf.constant([1, 2])).numpy()
    features = {"input": tf.constant(tokens), "is_masked": tf.constant(masked), "seg_id": tf.zeros_like(tokens)}

    batch = {name: value.numpy() for name, value in inputs.model_inputs(features, ranks, num_predict).items()}

    assert batch["target_weights"].min() == 0
    for row in range(rows):
        everywhere = range(seq_len)
        expected = [[may_attend(i, j, tokens[row], masked[row], ranks[row]) for j in everywhere] for i in everywhere]
        assert batch["visible"][row].tolist() == expected
        targets = [i for i in everywhere if masked[row, i] and tokens[row, i] not in (CLS, SEP)]
        assert batch["target_weights"][row].tolist() == [1] * len(targets) + [0] * (num_predict - len(targets))
        assert batch["target_positions"][row, : len(targets)].tolist() == targets
        assert batch["target_tokens"][row, : len(targets)].tolist() == tokens[row, targets].tolist()


def test_blocks_share_one_order_and_each_half_of_each_row_has_its_own():
    blocks = inputs.draw_ranks(5, 48, 16, tf.constant([1, 2])).numpy().reshape(10, 3, 16)
    orders = blocks[:, 0]
    assert (np.sort(orders) == np.arange(16)).all()
    assert (blocks == orders[:, None] + np.array([0, 16, 32])[:, None]).all()
    assert len({tuple(order) for order in orders}) == 10


@pytest.mark.parametrize(
    ("counts", "message"), [({"a": 3}, "a has 3 records.*of 4"), ({"a": 0}, "no training records")]
)
def test_files_must_hold_whole_batches(tmp_path, counts, message):
    data = dataclasses.replace(
        write_data(tmp_path, batches=[]), files=[StoredFile(*each, 1, "") for each in counts.items()]
    )
    with pytest.raises(InputError, match=message):
        plan(BuiltinTraining(steps=1), data, str(tmp_path))


def test_each_reading_draws_a_new_order_that_depends_only_on_the_step(tmp_path):
    data = write_data(tmp_path, batches=[1])
    run = plan(BuiltinTraining(model="tiny", steps=2), data, str(tmp_path))
    objective = PermutationObjective(run.config, run.settings, data)
    first, second = training_batches(objective, 4, 0).take(2).as_numpy_iterator()
    (resumed,) = training_batches(objective, 4, 4).take(1).as_numpy_iterator()
    assert (first["tokens"] == second["tokens"]).all()
    assert (first["visible"] != second["visible"]).any()
    assert (resumed["visible"] == second["visible"]).all()
    assert first["backward"].tolist() == [False, False, True, True]


def test_the_trainer_reads_the_loaders_order_and_resumes_in_it(project):
    data = data_of(project, "packed")
    run = plan(BuiltinTraining(model="tiny", steps=1, seed=3), data, str(project.folder / "model"))
    objective = pkgutil.resolve_name(run.config.objective_class)(run.config, run.settings, data)
    expected = np.concatenate([batch["input_ids"] for batch in read_records(project.output, seed=3, epochs=2)])

    for done in (0, data.train.records - 11):
        batches = training_batches(objective, 8, done).take(3).as_numpy_iterator()
        assert (np.concatenate([batch["input_ids"] for batch in batches]) == expected[done : done + 24]).all()
