"""A new record format is one file and one line."""

import json
from pathlib import Path

import numpy as np
import pytest

import pretrain_ops
from pretrain_ops.containers import FORMATS
from pretrain_ops.recipes import recipe_of
from pretrain_ops.report.sampling import Sampler
from pretrain_ops.store.output import Build
from pretrain_ops.tokenization.loading import load_stored
from tests.containers.toy import JsonRecords
from tests.project import SMALL_XLNET, flip_a_byte, record_files
from tests.recipes.examples import set_up
from tests.samples import english_documents


@pytest.fixture
def toy(project, monkeypatch):
    monkeypatch.setitem(FORMATS, "toy", "tests.containers.toy:JsonRecords")
    set_up(project, "packed").write_corpus("\n\n".join(english_documents()[:4])[:4000] + "\n")
    project.configure(record_format="toy")
    return project


def manifest_of(build):
    return json.loads(Path(build["path"], "manifest.json").read_text())


def sampled_views(built):
    """Return what the report draws its plots from. A build this small is sampled whole."""
    manifest = (build := Build(built["path"])).manifest()
    tokenizer = load_stored(str(Path(build.path, manifest.tokenizer.name)), manifest.tokenizer.key)
    return Sampler(
        recipe_of(manifest),
        tokenizer,
        manifest.files,
        lambda file: build.record_path(file.name),
        manifest.record_format,
    ).views()


def assert_same_batches(ours, theirs):
    pairs = list(zip(ours, theirs, strict=True))
    assert pairs
    for one, other in pairs:
        np.testing.assert_equal(one, other)


def test_it_is_built_validated_shown_and_read_as_the_default_is(toy):
    built, usual = toy.build(), toy.build("record_format=tfrecord")

    assert {path.suffix for path in record_files(built)} == {".toy"}
    assert (manifest_of(built)["record_format"], manifest_of(usual)["record_format"]) == ("toy", "tfrecord")
    assert (usual["shards"]["reused"], toy.latest_id) == (0, built["build_id"])
    assert "record_format toy → tfrecord" in " ".join(usual["reasons"])
    assert toy.run("validate", built["path"], "--json").json["records"] == manifest_of(usual)["counts"]["records"]
    ours, theirs = (toy.run("inspect", each["path"], "--index=3").out for each in (built, usual))
    assert ours.replace(".toy", ".tfrecord") == theirs != ""
    assert_same_batches(
        *(pretrain_ops.read_records(each["path"], batch_size=7, shuffle=False) for each in (built, usual))
    )
    assert sampled_views(built) == sampled_views(usual) != []
    assert "train.toy" in Path(built["path"], "report.html").read_text()


def test_tensorflow_reads_it(toy):
    built = toy.build()

    batches = pretrain_ops.load_dataset(built["path"], shuffle=False).as_numpy_iterator()

    assert_same_batches(batches, pretrain_ops.read_records(built["path"], shuffle=False))


def test_damage_to_it_is_found(toy):
    built = toy.build()
    victim = record_files(built)[0]
    sound = victim.read_bytes()

    flip_a_byte(victim)
    assert "it does not inflate" in toy.run("validate", built["path"], "--json").json["problems"][0]
    with pytest.raises(pretrain_ops.errors.ValidationError, match="it does not inflate"):
        list(pretrain_ops.read_records(built["path"]))
    victim.write_bytes(sound[:-8] + b" " + sound[-8:])
    assert "the checksum differs" in toy.run("validate", built["path"], "--json").json["problems"][0]


def test_a_new_version_of_its_library_writes_the_files_again(toy, monkeypatch):
    toy.build()
    assert toy.build()["shards"]["built"] == 0
    monkeypatch.setattr(JsonRecords, "versions", lambda self: {"zlib": "another"})
    assert toy.build()["shards"]["reused"] == 0


def test_a_build_in_a_format_that_this_release_lacks_asks_for_an_upgrade(toy):
    built = toy.build()
    del FORMATS["toy"]
    with pytest.raises(pretrain_ops.errors.InputError, match=r"format 'toy'.*Upgrade"):
        list(pretrain_ops.read_records(built["path"]))


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"record_format": "tfrecords"}, "'tfrecords' is unknown; did you mean 'tfrecord'?"),
        ({"recipe": SMALL_XLNET}, "xlnet can be written only as tfrecord"),
        (
            {"recipe": {"kind": "bert"}, "training": {"kind": "command", "command": ["true", "{flags}"]}},
            "bert with record_format toy has no original trainer",
        ),
    ],
)
def test_a_format_that_cannot_serve_is_refused_before_any_work(toy, blocks, message):
    toy.configure(**blocks)
    result = toy.on_spec("plan")
    assert result.status == 2
    assert message in result.out + result.err
