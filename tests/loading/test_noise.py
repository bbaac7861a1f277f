"""The noise depends on the seed, the epoch and the record, and on nothing about the reader."""

import pickle

import numpy as np
import pytest

from pretrain_ops import InputError, RecordDataset, load_dataset, read_records
from pretrain_ops.loading.permutation import keys_of
from pretrain_ops.recipes import recipe_class
from tests.recipes.examples import NOISED, set_up
from tests.samples import english_lines


@pytest.fixture(params=NOISED)
def path(request, project):
    set_up(project, request.param).write_corpus(*("\n\n".join(english_lines()[at:200:2]) + "\n" for at in (0, 1)))
    return project.build("corpus.shard_mb=0.005")["path"]


def rows(batches):
    names = ("input_ids", "attention_mask", "labels")
    return [row.tobytes() for batch in batches for row in np.atleast_2d(np.hstack([batch[name] for name in names]))]


def test_every_reader_gives_a_record_the_same_noise_and_another_in_each_epoch_and_for_each_seed(path):
    dataset, by_epoch = RecordDataset(path, seed=5), []
    for epoch in range(2):
        dataset.set_epoch(epoch)
        by_epoch.append(
            rows(pickle.loads(pickle.dumps(dataset))[index] for index in [0])
            + rows(dataset.__getitems__(range(1, len(dataset))))
        )
    both = [*by_epoch[0], *by_epoch[1]]
    shuffled = list(read_records(path, batch_size=6, seed=5, epochs=2))
    shares = [rows(read_records(path, batch_size=2, seed=5, epochs=2, shard=(at, 3))) for at in range(3)]

    assert rows(read_records(path, batch_size=7, seed=5, epochs=2, shuffle=False)) == both
    assert sorted(rows(shuffled)) == sorted(row for share in shares for row in share) == sorted(both)
    assert rows(read_records(path, batch_size=6, seed=5, epochs=2, start_batch=3)) == rows(shuffled[3:])
    assert rows(load_dataset(path, batch_size=6, seed=5, epochs=2).as_numpy_iterator()) == rows(shuffled)
    other_seed = rows(read_records(path, seed=6, shuffle=False))
    assert len({*both, *other_seed}) > 0.95 * 3 * len(dataset)  # A very short row has few ways.


def test_a_shuffled_build_may_have_padded_rows_anywhere_and_still_gets_noise(project, path):
    shuffled = project.build("corpus.shard_mb=0.005", "shuffle.seed=3")["path"]

    [plain], [written] = (
        read_records(path, batch_size=999, seed=3),
        read_records(shuffled, batch_size=999, shuffle=False),
    )

    assert np.array_equal(written["attention_mask"], plain["attention_mask"])
    assert not written["attention_mask"][:-1].all()
    assert (written["labels"] != -100).any(axis=1).all()


def test_a_record_that_a_mix_repeats_within_an_epoch_gets_new_noise(project):
    set_up(project, "mlm").write_corpus(" ".join(english_lines()[:3]), "\n\n".join(english_lines()[:300]))
    sources = {name: {"paths": f"corpus/{name}.txt", "weight": 1} for name in "01"}
    project.configure(corpus={"sources": sources, "documents": "blank_line"})
    path = project.build()["path"]

    [batch], dataset = read_records(path, batch_size=999), RecordDataset(path)

    texts = np.where(batch["labels"] == -100, batch["input_ids"], batch["labels"])
    assert len(np.unique(texts, axis=0)) < 0.7 * len(texts)
    assert len(set(rows([batch]))) > 0.95 * len(texts)
    assert rows(dataset.__getitems__(range(len(dataset)))) == rows([batch])


@pytest.mark.parametrize(
    ("kind", "labels"), [("mlm", [6, 18, 22, 29, 36, 37]), ("span_corruption", [899, 38, 898, 47, 897, 51])]
)
def test_the_noise_of_a_key_never_changes_so_that_a_resumed_run_goes_on_as_it_began(kind, labels):
    ids = {"pad": 0, "eos": 1, "mask": 2} | {f"<extra_id_{number}>": 899 - number for number in range(100)}
    recipe = recipe_class(kind)()
    text = np.arange(recipe.features(900)[0].length)[None]

    drawn = recipe.noise(900, ids).apply({"input_ids": text, "attention_mask": text >= 0}, keys_of(0).view(np.int64))

    assert drawn["labels"][drawn["labels"] != -100][:6].tolist() == labels


@pytest.mark.system
def test_pytorchs_workers_give_the_same_noise_and_a_state_is_refused_under_another_seed(path):
    from torch.utils.data import DataLoader

    from pretrain_ops.torch import BatchDataset

    loader = DataLoader(BatchDataset(path, batch_size=4, seed=5, epochs=2), batch_size=None, num_workers=2)

    assert rows(loader) == rows(read_records(path, batch_size=4, seed=5, epochs=2))
    with pytest.raises(InputError, match="noise_seed was 0, now 1"):
        BatchDataset(path, shuffle=False, seed=1).load_state_dict(BatchDataset(path, shuffle=False).state_dict())
