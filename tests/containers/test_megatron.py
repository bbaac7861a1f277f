import json
import struct
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import pretrain_ops
from pretrain_ops.containers import container_for
from pretrain_ops.containers.base import StoredFile
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.containers.megatron.container import Megatron
from pretrain_ops.containers.megatron.index import encode_index
from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.generate.joining import groups_to_join
from pretrain_ops.records.schema import ANY_LENGTH, Feature
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.manifest import RecordFile
from pretrain_ops.store.output import Build
from tests.containers.test_conformance import SCHEMAS, Written
from tests.project import record_files
from tests.recipes.examples import set_up
from tests.samples import english_documents

IDS = Feature("input_ids", ANY_LENGTH, 50_257)
SAVE_ARGUMENTS = [sys.executable, "-c", "import json, sys; json.dump(sys.argv[1:], open('flags.json', 'w'))"]


def write_past_4_gib(folder):
    """Write a sparse file of two long documents of zeros, and then the document 7 8 9."""
    lengths, path = np.array([2**30 + 5, 2**30, 3], np.int32), folder / "large.bin"
    path.with_suffix(".idx").write_bytes(encode_index(lengths, IDS))
    with path.open("wb") as file:
        file.seek(2**32 + 10)
        file.write(struct.pack("<3H", 7, 8, 9))
    return path


def two_sources(project):
    set_up(project, "tokens").write_corpus(*(text[:1500] + "\n" for text in english_documents()[:8]))
    sources = {"few": {"paths": ["corpus/[01].txt"], "weight": 3}, "many": {"paths": ["corpus/[2-7].txt"], "weight": 1}}
    corpus = {"sources": sources, "shard_mb": 0.001, "documents": "line"}
    project.configure(corpus=corpus, record_format="megatron", runner={"workers": 1})
    return project


@pytest.mark.parametrize(
    ("vocab_size", "code", "letter"), [(256, 1, "B"), (257, 8, "H"), (65_536, 8, "H"), (65_537, 4, "i")]
)
def test_the_files_are_as_megatron_lays_them_out_in_the_smallest_type(tmp_path, vocab_size, code, letter):
    records = [{"input_ids": [1, vocab_size - 1]}, {"input_ids": [2]}]

    path = Written(tmp_path, "megatron", [Feature("input_ids", ANY_LENGTH, vocab_size)], records).path

    assert path.read_bytes() == struct.pack(f"<3{letter}", 1, vocab_size - 1, 2)
    numbers = struct.pack("<QBQQ2i2q3q", 1, code, 2, 3, 2, 1, 0, 2 * struct.calcsize(letter), 0, 1, 2)
    assert path.with_suffix(".idx").read_bytes() == b"MMIDIDX\0\0" + numbers


def test_an_id_that_its_type_would_change_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="holds 65541"):
        Written(tmp_path, "megatron", [IDS], [{"input_ids": [65_541]}])


def test_offsets_past_2_and_4_gib(tmp_path):
    path = write_past_4_gib(tmp_path)
    container = container_for("megatron").of_file(str(path))

    assert struct.unpack_from("<3q", path.with_suffix(".idx").read_bytes(), 34 + 3 * 4) == (0, 2**31 + 10, 2**32 + 10)
    with path.open("rb") as file:
        assert next(container.read_at(file, [2], [IDS]))["input_ids"] == [7, 8, 9]
    fetcher = container.fetcher([StoredFile(str(path), 3, path.stat().st_size, str(path))], [IDS])
    assert fetcher.fetch(np.array([0]), np.array([2]))(np.array([0])).values.tolist() == [7, 8, 9]


def test_an_edit_changes_only_the_joined_files_near_it():
    facts = {"name": "", "split": "train", "pass_id": 0, "seed": 0, "records": 1, "bytes": 10, "checksum": ""}
    shards = [RecordFile(key=key_of(number), shard=number, **facts) for number in range(1000)]

    before, after = (
        {tuple(file.key for file in group) for group in groups_to_join(each, 400)} for each in (shards, shards[3:])
    )

    assert 20 <= len(before) <= 30
    assert max(map(len, before)) <= 80
    assert len(after - before) <= 2


def test_each_source_is_one_file_and_its_index_is_checked_and_restored(project):
    built = two_sources(project).build()
    index = record_files(built)[0].with_suffix(".idx")
    sound = index.read_bytes()

    assert built["shards"]["total"] > 6
    names = [f"train-0000{number}-of-00002.{suffix}" for number in (0, 1) for suffix in ("bin", "idx")]
    assert sorted(path.name for path in index.parent.iterdir()) == names
    project.configure(training={"kind": "command", "command": [*SAVE_ARGUMENTS, "{flags}"]})
    for harm, symptom in (
        (lambda: index.write_bytes(sound[:34] + b"\0" + sound[35:]), "damaged"),
        (index.unlink, "missing"),
    ):
        harm()
        assert f"{index.name}, is {symptom}" in project.run("validate", built["path"], "--json").json["problems"][0]
        assert project.on_spec("train").status == 1
        with pytest.raises(ValidationError, match=symptom):
            list(pretrain_ops.read_records(built["path"], shuffle=False))
        assert (project.build()["shards"]["built"], index.read_bytes()) == (0, sound)


@pytest.mark.parametrize("place", [38, 42, 54, 62, 69])
def test_a_damaged_length_or_offset_never_shows_other_ids(tmp_path, place):
    written = Written(tmp_path, "megatron", SCHEMAS["ids"], [{"input_ids": [number] * 6} for number in range(3)])
    content = bytearray((index := next(tmp_path.rglob("*.idx"))).read_bytes())
    content[place] ^= 2
    index.write_bytes(content)

    with pytest.raises(UnreadableRecord):
        written.read_at([2])


def test_damage_that_the_store_has_not_noticed_is_not_joined(project, monkeypatch):
    built = two_sources(project).build()
    manifest = Build(built["path"]).manifest()
    store = project.output / "store/records"
    shard, joined = (next(store.glob(f"*/{each[0].key}")) for each in (manifest.joined_from, manifest.files))
    sound = joined.read_bytes()
    joined.with_suffix(".json").unlink()
    shard.write_bytes(b"\1\0" + shard.read_bytes()[2:])

    with monkeypatch.context() as patch:
        patch.setattr("pretrain_ops.store.shards._has_checksums", lambda path, sidecar: True)
        assert "it has changed since it was written" in project.on_spec("build").err
    assert (project.build()["shards"]["built"], joined.read_bytes()) == (1, sound)


def test_the_trainer_gets_each_files_share_of_its_sources_weight(project, monkeypatch):
    monkeypatch.setattr(Megatron, "joined_bytes", 2000)
    two_sources(project).configure(training={"kind": "command", "command": [*SAVE_ARGUMENTS, "{flags}", "--split=9,1"]})
    manifest = Build((built := project.build())["path"]).manifest()

    assert project.on_spec("train").status == 0

    flag, *blend, last = json.loads((project.folder / "flags.json").read_text())
    assert (flag, last) == ("--data-path", "--split=9,1")
    assert [Path(f"{prefix}.bin") for prefix in blend[1::2]] == record_files(built)
    assert 2 < len(manifest.files) < built["shards"]["total"]
    shares = Counter()
    for file, share in zip(manifest.files, map(float, blend[::2]), strict=True):
        shares[file.source] += share
        source = manifest.sources[file.source]
        assert share == pytest.approx(source.weight / 4 * file.bytes / 2 / source.tokens)
    assert shares == pytest.approx({"few": 0.75, "many": 0.25})


def test_a_shuffle_mixes_by_weight_and_the_flags_do_not_do_so_again(project):
    built = two_sources(project).build("shuffle={}", "corpus.validation_fraction=0.3")
    plain = project.build("corpus.validation_fraction=0.3")

    flags = project.run("validate", built["path"], "--json").json["trainer_flags"]

    assert flags[:3] == ["--train-data-path", f"{built['path']}/tfrecords/train", "--valid-data-path"]
    assert len(built["splits"]["validation"]["files"]) == 2
    assert len(pretrain_ops.RecordDataset(built["path"])) == plain["splits"]["train"]["records"]


def test_held_out_documents_get_a_flag_of_their_own(project):
    built = two_sources(project).build("corpus.validation_fraction=0.3")

    flags = project.run("validate", built["path"], "--json").json["trainer_flags"]

    train, held_out = flags[:5], flags[5:]
    assert (train[0], train[1], train[3], held_out[0]) == ("--train-data-path", "0.75", "0.25", "--valid-data-path")
    assert [Path(f"{prefix}.bin") for prefix in (*train[2::2], *held_out[2::2])] == record_files(built)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{records}"], "would ignore the sources' weights. Pass it {flags}"),
        (["{flags}", "--data-path=x"], "Remove one"),
    ],
)
def test_a_command_that_would_read_another_mix_is_refused(project, arguments, message):
    two_sources(project).configure(training={"kind": "command", "command": ["true", *arguments]})
    result = project.on_spec("plan")
    assert (result.status, message in result.out + result.err) == (2, True)
