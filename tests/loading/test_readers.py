import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import pretrain_ops
from tests.project import DAMAGE, read_features, record_files
from tests.recipes.examples import set_up


@pytest.fixture(params=["read_records", "load_dataset"])
def read(request):
    def batches(*arguments, **named):
        found = getattr(pretrain_ops, request.param)(*arguments, **named)
        return list(found if request.param == "read_records" else found.as_numpy_iterator())

    return batches


def rows(batches, name="input_ids"):
    return [tuple(row) for batch in batches for row in batch[name].tolist()]


def test_both_readers_give_what_protobuf_parses_for_every_type(project):
    numbers = read_features(set_up(project, "tapas").build())

    ours = list(pretrain_ops.read_records(project.output, batch_size=500, shuffle=False))
    parsed = list(pretrain_ops.load_dataset(project.output, batch_size=500, shuffle=False).as_numpy_iterator())

    assert len(ours) > 2
    for name in ours[0].keys() - {"table_id", "question_id"}:
        np.testing.assert_array_equal(np.concatenate([batch[name] for batch in ours]), numbers[name])
    assert all(name.startswith(b"table-") for batch in ours for name in batch["table_id"][:, 0])
    assert ours[0]["table_id_hash"].max() > 2**31
    for batch, expected in zip(ours, parsed, strict=True):
        assert batch.keys() == expected.keys()
        for name, values in batch.items():
            np.testing.assert_array_equal(values, expected[name], strict=True)


def test_shuffling_sharding_and_epochs_lose_and_repeat_nothing(project, read):
    built = set_up(project, "packed").build()
    written = rows([read_features(built)])

    assert rows(read(built["path"], shuffle=False)) == written
    twice = rows(read(project.output, epochs=2))
    first, second = twice[: len(written)], twice[len(written) :]
    assert sorted(first) == sorted(second) == sorted(written)
    assert written != first != second
    assert first == rows(read(project.output)) != rows(read(project.output, seed=1))

    shares = [rows(read(project.output, shard=(index, 7))) for index in range(7)]
    assert sorted(row for share in shares for row in share) == sorted(written)
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    even = [read(project.output, batch_size=50, shard=(index, 3), drop_remainder=True) for index in range(3)]
    assert [[len(batch["positions"]) for batch in share] for share in even] == [[50] * (len(written) // 150)] * 3


def test_xlnets_batches_stay_whole_and_in_their_files_order(project, read):
    built = project.build()
    written = [batch.tobytes() for batch in read_features(built)["input"].reshape(-1, 4, 64)]

    shares = [read(project.output, shard=(index, 2)) for index in range(2)]

    numbers = np.array([[written.index(batch["input"].tobytes()) for batch in share] for share in shares])
    assert numbers.shape == (2, -(-len(written) // 2))
    assert set(numbers.ravel()) == set(range(len(written)))
    assert (np.diff(numbers) != 1).sum() < len(record_files(built))
    with pytest.raises(pretrain_ops.InputError, match="batches of 4"):
        read(project.output, batch_size=8)


def test_bad_arguments_are_refused_at_the_call(project):
    set_up(project, "packed").build()
    for arguments, message in [
        ({"split": "dev"}, "no records in the split 'dev'. Its splits are: train"),
        ({"shard": (2, 2)}, "an index from 0"),
        ({"shard": (0, 10**6)}, "too few"),
        ({"batch_size": 0}, "at least 1"),
        ({"batch_size": 2.5}, "a whole number"),
        ({"start_batch": -1}, "at least 0"),
        ({"seed": 2**31}, "from 0 to 2,147,483,647"),
        ({"path": project.folder}, "neither a build nor an output folder"),
    ]:
        with pytest.raises(pretrain_ops.InputError, match=message):
            pretrain_ops.read_records(**{"path": project.output} | arguments)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named(project, damage):
    path = record_files(set_up(project, "packed").build())[1]
    DAMAGE[damage][0](path)

    with pytest.raises(pretrain_ops.ValidationError, match=path.name):
        list(pretrain_ops.read_records(project.output))


def test_a_build_on_cloud_storage_is_read_alike(project, read, gcs):
    set_up(project, "packed").build()
    project.build(f"output={gcs.url('out')}")

    assert rows(read(gcs.url("out"), shard=(1, 2))) == rows(read(project.output, shard=(1, 2)))


def test_read_records_imports_no_tensorflow(project):
    project.build()
    code = (
        "import sys, pretrain_ops; next(pretrain_ops.read_records(sys.argv[1])); assert 'tensorflow' not in sys.modules"
    )

    subprocess.run([sys.executable, "-c", code, project.output], check=True)


def test_a_specs_weights_reach_the_reader_and_changing_them_builds_no_shard(project):
    sources = {name: {"paths": [f"corpus/{number}.txt"], "weight": 1} for number, name in enumerate("abc")}
    set_up(project, "packed").configure(corpus={"sources": sources, "documents": "blank_line"})
    even = project.build()
    stored = rows(pretrain_ops.read_records(even["path"], shuffle=False))
    names = np.repeat(list(sources), [even["sources"][name]["records"] for name in sources])
    source_of = dict(zip(stored, names, strict=True))

    built = project.build_edited("corpus.sources.a.weight=6", "corpus.sources.b.weight=3")

    assert built["shards"]["built"] == 0
    read = Counter(source_of[row] for row in rows(pretrain_ops.read_records(built["path"], epochs=2)))
    assert [read[name] / read.total() for name in sources] == pytest.approx([0.6, 0.3, 0.1], rel=0.01)
