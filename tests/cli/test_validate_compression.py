"""A compressed record file is called that, and is not taken for a damaged one."""

import bz2
import gzip
import lzma
import shutil
import zlib
from pathlib import Path

import pytest

from pretrain_ops import read_records
from pretrain_ops.containers.tfrecord.compression import compression_fault
from pretrain_ops.containers.tfrecord.frames import masked_crc
from pretrain_ops.errors import ValidationError
from tests.project import record_files

CODECS = {"gzip": gzip.compress, "zlib": zlib.compress, "bzip2": bz2.compress, "xz": lzma.compress}


def problems(project, path):
    result = project.run("validate", "--json", path)
    assert result.status == 1, result.err
    return result.json["problems"]


def compress(path, codec, suffix=""):
    content = CODECS[codec](path.read_bytes())
    path.unlink()
    Path(f"{path}{suffix}").write_bytes(content)


@pytest.fixture
def bert_file(project):
    """A folder with one file, as BERT's script leaves it."""
    project.configure(tokenizer={"train": {"vocab_size": 300}}, recipe={"kind": "bert", "dupe_factor": 1})
    (project.folder / "script").mkdir()
    return Path(shutil.copy(record_files(project.build())[0], project.folder / "script" / "examples"))


@pytest.mark.parametrize("codec", CODECS)
def test_a_builds_compressed_file_is_named_by_all_that_read_it(project, codec):
    project.configure(training={"kind": "command", "command": ["true"]})
    victim = record_files(project.build())[0]
    compress(victim, codec)
    said = f"{victim}: it is compressed with {codec}, but record files must be plain TFRecord; decompress it"

    with pytest.raises(ValidationError, match=f"compressed with {codec}"):
        list(read_records(project.output))
    assert said in project.on_spec("train").err
    assert problems(project, project.output) == [said]


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_file_that_gzip_has_renamed_is_not_to_be_removed(project, has_manifest):
    ignored = None if has_manifest else shutil.ignore_patterns("manifest.json")
    folder = shutil.copytree(project.build()["path"], project.folder / "copy", ignore=ignored)
    victim = next(folder.glob("tfrecords/train-0-0.*"))
    compress(victim, "gzip", ".gz")

    assert problems(project, folder) == [
        f"{victim}: it is missing, and {victim.name}.gz is in its place; undo that gzip compression"
    ]


@pytest.mark.parametrize(("codec", "suffix"), [("gzip", ""), ("zlib", ""), ("xz", ".tfrecord.xz")])
def test_a_scripts_only_file_is_named_though_no_record_can_be_read(project, bert_file, codec, suffix):
    compress(bert_file, codec, suffix)

    for path in (bert_file.parent, f"{bert_file}{suffix}"):
        [problem] = problems(project, path)
        assert problem.startswith(f"{bert_file}{suffix}: it is compressed with {codec}")


def test_a_compressed_corpus_beside_the_records_is_no_fault(project, bert_file):
    bert_file.with_name("corpus.txt.gz").write_bytes(gzip.compress(b"Some text, and no record."))

    assert project.run("validate", bert_file.parent).status == 0


def test_a_plain_file_with_a_compressed_files_name_is_named(project, bert_file):
    misnamed = bert_file.rename(f"{bert_file}.gz")

    assert problems(project, misnamed) == [
        f"{misnamed}: its name says gzip, but it is not compressed; remove .gz from its name"
    ]


@pytest.mark.parametrize(("start", "is_sound"), [(b"\x1f\x8b\x08", True), (b"\x78\x9c", True), (b"\x78\x01", False)])
def test_a_length_that_looks_like_a_signature_is_no_compression(tmp_path, start, is_sound):
    length = start.ljust(8, b"\0")
    (tmp_path / "file").write_bytes(length + (masked_crc(length) if is_sound else b"harm") + bytes(2000))

    assert compression_fault(str(tmp_path / "file")) is None
