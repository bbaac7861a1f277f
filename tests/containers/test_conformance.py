"""What must hold of every container. A new one is picked up by itself."""

import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import pretrain_ops
from pretrain_ops.containers import FORMATS, container_for
from pretrain_ops.containers.base import StoredFile
from pretrain_ops.containers.errors import NoSuchRecord, UnreadableRecord
from pretrain_ops.records.batches import as_single_records
from pretrain_ops.records.schema import ANY_INT64, ANY_LENGTH, Feature, Rows, holds_sequences
from pretrain_ops.records.sequences import Sequences
from pretrain_ops.records.tables import as_table
from pretrain_ops.store.companions import with_companion
from pretrain_ops.store.output import Build
from pretrain_ops.store.shards import ShardStore, stored_key
from tests.containers.test_new_container import sampled_views
from tests.project import contents, record_files
from tests.recipes.examples import TEXT_KINDS, set_up
from tests.report.pages import Page
from tests.samples import english_documents

SCHEMAS = {
    "ids": [Feature("input_ids", ANY_LENGTH, 50_257)],
    "large ids": [Feature("input_ids", ANY_LENGTH, 2**31)],
    "table": [
        Feature("ids", 300, 50_257),
        Feature("label", 1, 3, least=-1),
        Feature("unsigned", 2, 2**32),
        Feature("wide", 2, ANY_INT64.stop, least=ANY_INT64.start),
        Feature("weights", 3, dtype="float32"),
        Feature("raw", 1, dtype="bytes"),
        Feature("text", 1, dtype="bytes", is_text=True),
    ],
}
PAIRS = [
    (name, shape)
    for name in FORMATS
    for shape, schema in SCHEMAS.items()
    if holds_sequences(schema) or not container_for(name).only_recipe
]


def random_records(schema, count):
    """Among them are empty values, the ends of each range, and one record larger than any block, run or group."""
    random = np.random.default_rng(0)

    def values(feature, index):
        size = {0: 2, 3: 0, 5: 300_000}.get(index, random.integers(900))
        if feature.dtype == "bytes":
            return ["aé漢".encode() * size if feature.is_text else random.bytes(size)]
        size = size if feature.length == ANY_LENGTH else feature.length
        if feature.dtype == "float32":
            return random.random(size, np.float32).tolist()
        drawn = random.integers(feature.least, feature.limit - 1, size, endpoint=True).tolist()
        return drawn if index else [feature.limit - 1, feature.least, *drawn][:size]

    return [{feature.name: values(feature, index) for feature in schema} for index in range(count)]


def in_bulk(records, schema):
    return (
        Sequences.of([each["input_ids"] for each in records]) if holds_sequences(schema) else as_table(records, schema)
    )


def as_lists(bulks, schema):
    singles = (each for some in bulks for each in as_single_records(some, schema))
    return [{name: values.tolist() for name, values in each.items()} for each in singles]


class Written:
    def __init__(self, folder, name, schema, records, cuts=()):
        store, key = ShardStore(str(folder)), stored_key("0" * 32, container_for(name).suffix)
        self.path, self.schema, self.records = Path(store.path(key)), schema, records
        self.container = container_for(name).of_file(str(self.path))
        bulks = (
            in_bulk(records[start:end], schema) for start, end in pairwise([0, *cuts, len(records)]) if start < end
        )
        self.sidecar = store.put(key, self.container.indexed(self.container.write(bulks, schema), str(self.path)))
        self.stored = StoredFile(str(self.path), self.sidecar.records, self.sidecar.bytes, str(self.path))

    def read(self, schema=None):
        with self.path.open("rb") as file:
            return as_lists(self.container.read(file, schema or self.schema), self.schema)

    def read_at(self, indices):
        with self.path.open("rb") as file:
            return list(map(dict, self.container.read_at(file, indices, self.schema)))


@pytest.fixture(params=PAIRS, ids=" of ".join)
def write(request, tmp_path):
    name, schema = request.param[0], SCHEMAS[request.param[1]]
    return lambda count, cuts=(): Written(
        tmp_path / f"{count}{cuts}", name, schema, random_records(schema, count), cuts
    )


def test_records_come_back_in_order_by_index_and_through_the_fetcher(write):
    large, small = write(120), write(4)

    assert (large.read(), large.sidecar.records) == (large.records, 120)
    assert large.read_at([119, 3, 0, 119]) == [large.records[index] for index in (119, 3, 0, 119)]
    for index in (-1, 120):
        with pytest.raises(NoSuchRecord):
            large.read_at([index])
    fetcher = pickle.loads(pickle.dumps(large.container.fetcher([large.stored, small.stored], large.schema)))
    fetched = fetcher.fetch(np.array([0, 0, 0, 0, 1]), np.array([3, 4, 5, 119, 2]))
    expected = [small.records[2], *(large.records[index] for index in (5, 3, 119, 3))]
    assert as_lists([fetched(np.array([4, 2, 0, 3, 0]))], large.schema) == expected


def test_the_bytes_do_not_depend_on_how_many_records_come_at_a_time(write):
    assert write(40).sidecar.file_facts() == write(40, (1, 6, 7, 30)).sidecar.file_facts()


def test_a_file_may_have_no_records(write):
    assert write(0).read() == []


def test_a_value_outside_its_range_and_a_cut_are_found(write):
    written = write(4)
    first, *others = written.schema

    with pytest.raises(UnreadableRecord, match=f"record 0 .*'{first.name}' holds {first.limit - 1},"):
        written.read([Feature(first.name, first.length, first.limit - 1), *others])
    written.path.write_bytes(written.path.read_bytes()[:-3])
    with pytest.raises(UnreadableRecord, match="cut off"):
        written.read()


def test_no_changed_bit_gives_other_records(write):
    """Megatron's ids have no checksum but the manifest's, so there this holds of the index."""
    written = write(3)
    victim = Path(with_companion(str(written.path))[0])
    sound, refused = victim.read_bytes(), 0
    places = np.flatnonzero(np.frombuffer(sound, np.uint8))  # ArrayRecord's padding is not worth a try.

    for place in np.random.default_rng(0).choice(places, 40).tolist():
        victim.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << place % 8]) + sound[place + 1 :])
        try:
            assert written.read() == written.records
        except UnreadableRecord:
            refused += 1
    assert refused > 20


def test_a_table_may_be_used_again_as_soon_as_the_next_is_asked_for(tmp_path):
    schema, table = [Feature("ids", 2, 9)], np.empty((1, 2), np.int32)

    def tables():
        for value in range(3):
            table[:] = value
            yield Rows(table)

    for container in (each for each in map(container_for, FORMATS) if not each.only_recipe):
        (path := tmp_path / "file").write_bytes(
            b"".join(bytes(chunk) for chunk, _ in container.write(tables(), schema))
        )
        with path.open("rb") as file:
            assert as_lists(container.read(file, schema), schema) == [{"ids": [value] * 2} for value in range(3)]


def batches_of(built, **arguments):
    return [
        {name: each.tolist() for name, each in batch.items()}
        for batch in pretrain_ops.read_records(built["path"], **arguments)
    ]


@pytest.fixture
def small(project):
    def set_up_small(kind, name):
        set_up(project, kind).write_corpus(*(f"{text[:300]}\n\n{text[300:900]}\n" for text in english_documents()[:8]))
        project.configure(
            corpus=project.spec["corpus"] | {"shard_mb": 0.002}, record_format=name, runner={"workers": 1}
        )
        return project

    return set_up_small


@pytest.mark.parametrize(
    ("kind", "name"), [("tokens", "megatron"), ("packed", "arrayrecord"), ("documents", "parquet")]
)
def test_a_build_is_planned_validated_shown_read_and_shuffled_as_one_in_tfrecord_is(small, kind, name):
    project = small(kind, name)
    assert project.on_spec("plan").status == 0
    built, usual = project.build(), project.build("record_format=tfrecord")

    assert {path.suffix for path in record_files(built)} == {container_for(name).suffix}
    assert project.run("validate", built["path"], "--json").json["records"] == usual["splits"]["train"]["records"]
    ours, theirs = (
        project.run("inspect", each["path"], "--json", "--count=2").json["records"] for each in (built, usual)
    )
    assert [each["view"]["parts"] for each in ours] == [each["view"]["parts"] for each in theirs] != []
    assert batches_of(built, batch_size=3, shuffle=False) == batches_of(usual, batch_size=3, shuffle=False)
    np.testing.assert_equal(*(pretrain_ops.RecordDataset(each["path"])[-1] for each in (built, usual)))
    views, all_views = sampled_views(built), sampled_views(usual)
    assert [view for view in views if view in all_views] == views != []
    assert "could not be read" not in Page(Path(built["path"], "report.html").read_text()).text

    shuffled = project.build("shuffle={seed: 3}")
    in_order, mixed = (list(map(str, batches_of(each, batch_size=1, shuffle=False))) for each in (built, shuffled))
    assert (shuffled["shards"]["built"], sorted(mixed), mixed != in_order) == (0, sorted(in_order), True)


@pytest.mark.long
@pytest.mark.parametrize("name", ["parquet", "arrayrecord"])
@pytest.mark.parametrize("kind", [kind for kind in TEXT_KINDS if kind != "xlnet"])
def test_every_recipe_that_fits_gives_the_batches_that_it_does_in_tfrecord(project, kind, name):
    built, usual = set_up(project, kind).build(f"record_format={name}"), project.build()
    np.testing.assert_equal(*(list(pretrain_ops.read_records(each["path"], batch_size=500)) for each in (built, usual)))


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "tfrecord"])
def test_only_what_changed_or_was_damaged_is_built_again_and_gc_removes_the_rest(small, name):
    project = small("tokens", name)
    first = project.build()
    sound = contents(first)

    victim = record_files(first)[0]
    victim.write_bytes(sound[victim.name][:64] + b"\1\0" + sound[victim.name][66:])
    assert str(victim) in project.run("validate", first["path"], "--json").json["problems"][0]
    assert contents(project.build()) == sound

    (edited := project.folder / "corpus/7.txt").write_text(edited.read_text() + "Another end.\n")
    project.configure(keep=1)
    second = project.build()
    assert second["shards"]["built"] < second["shards"]["reused"]
    assert not Path(first["path"]).exists()
    needed = {key.partition(".")[0] for key in Build(second["path"]).manifest().stored_keys}
    assert {path.stem for path in project.output.glob("store/records/*/*")} == needed
    assert project.build()["shards"]["built"] == 0


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("packed", "megatron", "megatron holds only tokens records, not packed"),
        ("xlnet", "parquet", "xlnet can be written only as tfrecord"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused_with_the_spec(project, kind, name, message):
    result = project.on_spec("plan", f"recipe={{kind: {kind}}}", f"record_format={name}")
    assert (result.status, message in result.out + result.err) == (2, True)
