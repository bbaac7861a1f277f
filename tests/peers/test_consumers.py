"""Each format, as the library that people train with reads it."""

import io
import json
from itertools import pairwise

import numpy as np
import pytest

import pretrain_ops
from pretrain_ops.containers import container_for
from tests.containers.test_conformance import SCHEMAS, Written, in_bulk, random_records
from tests.containers.test_megatron import two_sources, write_past_4_gib
from tests.project import contents, frame_ends, record_files
from tests.recipes.examples import set_up
from tests.samples import byte_level_tokenizer, english_documents

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("ignore:.*(Apex|Transformer Engine)")]


def messages_in(content):
    return [content[start + 12 : end - 4] for start, end in pairwise([0, *frame_ends(content)])]


def test_megatron_reads_each_document_from_the_files_that_the_flags_name(project):
    from megatron.core.datasets.indexed_dataset import IndexedDataset
    from megatron.core.datasets.utils import get_blend_from_list

    built = two_sources(project).build()
    flag, *blend = project.run("validate", built["path"], "--json").json["trainer_flags"]

    prefixes, weights = get_blend_from_list(blend)

    assert (flag, weights) == ("--data-path", [0.75, 0.25])
    lines = [line for path in sorted(project.folder.glob("corpus/*")) for line in path.read_text().splitlines() if line]
    expected = [byte_level_tokenizer().encode(line + "<|endoftext|>", add_special_tokens=False).ids for line in lines]
    datasets = list(map(IndexedDataset, prefixes))
    assert [each[index].tolist() for each in datasets for index in range(len(each))] == expected
    assert all(each.document_indices.tolist() == list(range(len(each) + 1)) for each in datasets)


@pytest.mark.parametrize(("shape", "dtype"), [("ids", np.uint16), ("large ids", np.int32)])
def test_megatron_writes_the_same_bytes(tmp_path, shape, dtype):
    import torch
    from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder

    ours = Written(tmp_path, "megatron", SCHEMAS[shape], random_records(SCHEMAS[shape], 20))
    builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), dtype)
    for record in ours.records:
        builder.add_document(torch.tensor(record["input_ids"]), [len(record["input_ids"])])
    builder.finalize(str(tmp_path / "theirs.idx"))

    for suffix in (".bin", ".idx"):
        assert ours.path.with_suffix(suffix).read_bytes() == (tmp_path / f"theirs{suffix}").read_bytes()


def test_megatron_reads_past_4_gib(tmp_path):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    dataset = IndexedDataset(
        str(write_past_4_gib(tmp_path).with_suffix(""))
    )  # Its arrays last only as long as it does.

    assert dataset[2].tolist() == [7, 8, 9]


@pytest.fixture
def load_parquet(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def load(built):
        paths = {name: split["files"] for name, split in built["splits"].items()}
        return datasets.load_dataset("parquet", data_files=paths, cache_dir=str(tmp_path / "cache"))

    return load


def test_datasets_loads_documents_as_strings(project, load_parquet):
    rows = [{"id": f"no. {number}", "text": text[:2000], "url": "é"} for number, text in enumerate(english_documents())]
    set_up(project, "documents").write_corpus("\n".join(map(json.dumps, rows)), suffix="jsonl")
    project.configure(corpus={"paths": ["corpus"], "metadata": ["url"], "shard_mb": 0.03}, record_format="parquet")

    loaded = load_parquet(project.build())["train"]

    assert loaded.to_list() == [row | {"source": "default", "metadata": '{"url":"é"}'} for row in rows]


@pytest.mark.parametrize("kind", ["tokens", "packed"])
def test_datasets_loads_a_column_for_each_feature(project, load_parquet, kind):
    built = set_up(project, kind).build("record_format=parquet", "corpus.validation_fraction=0.2")
    usual = project.build("corpus.validation_fraction=0.2")

    for split, loaded in load_parquet(built).items():
        records = pretrain_ops.RecordDataset(usual["path"], split)
        expected = records.__getitems__(range(len(records)))
        assert loaded.to_list() == [{name: values.tolist() for name, values in each.items()} for each in expected]


@pytest.mark.parametrize("kind", ["tokens", "packed"])
def test_grain_reads_the_messages_that_tfrecord_holds(project, kind):
    import grain

    built, usual = set_up(project, kind).build("record_format=arrayrecord"), project.build()

    source = grain.sources.ArrayRecordDataSource(list(map(str, record_files(built))))

    expected = [message for content in contents(usual).values() for message in messages_in(content)]
    assert [source[index] for index in range(len(source))] == expected
    assert sorted(grain.MapDataset.source(source).shuffle(seed=0)) == sorted(expected)


def test_array_records_library_writes_the_same_bytes_wherever_a_block_ends(tmp_path):
    from array_record.python.array_record_module import ArrayRecordWriter

    schema = SCHEMAS["ids"]
    # The second record's chunk, the footer and the padding each start at every place near the first block's end.
    files = [[{"input_ids": [1] * size}, {"input_ids": [2]}] for size in range(65_100, 65_430)]

    for records in (*files, [], random_records(schema, 4000)):
        writer = ArrayRecordWriter(str(theirs := tmp_path / "theirs"), "group_size:1,uncompressed")
        frames = b"".join(
            bytes(each) for each, _ in container_for("tfrecord").write([in_bulk(records, schema)], schema)
        )
        for message in messages_in(frames):
            writer.write(message)
        writer.close()

        container = container_for("arrayrecord")
        ours = b"".join(bytes(each) for each, _ in container.write([in_bulk(records, schema)], schema))
        assert ours == theirs.read_bytes()
        assert sum(map(len, container.read(io.BytesIO(ours), schema))) == len(records)
