"""Datasets as the Hub and GLUE lay them out, and files that a corpus's paths reach twice."""

import gzip
import json
import shutil

import pytest

from pretrain_ops.documents.dataset_splits import named_splits
from pretrain_ops.documents.descriptions import about_datasets, is_named_as_rows
from pretrain_ops.documents.repeats import COPY, LINK
from pretrain_ops.store.manifest import Manifest
from tests.documents.forms import tar
from tests.project import contents


def rows(*texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts)


TRAIN, TEST = rows("The old boat.", "A new boat."), rows("An exam question.")


@pytest.fixture
def data(project):
    project.configure(corpus={"paths": "data"}, recipe={"kind": "packed", "seq_len": 32}, runner={"workers": 1})
    return project.folder / "data"


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def documents(build):
    return build["sources"]["default"]["documents"]


def skipped(build):
    manifest = Manifest.load(f"{build['path']}/manifest.json")
    return {path.rpartition("/")[2]: what for what, each in manifest.skipped.items() for path in each.ids}


@pytest.mark.parametrize(
    "splits",
    [
        {"data/train-00000-of-00002.parquet": None, "data/validation-00000-of-00001.parquet": "validation"},
        {"MNLI/train.tsv": None, "MNLI/dev_matched.tsv": "validation", "MNLI/Test_mismatched.tsv": "test"},
        {"en/c4-train.00000-of-01024.json.gz": None, "en/c4-validation.00000-of-00008.json.gz": "validation"},
        {"train/00.jsonl.zst": None, "train/test-notes.jsonl": None, "val.jsonl.zst": "validation"},
        {"saved/train/data-0.arrow": None, "saved/test/data-0.arrow": "test", "saved/unsupervised/data-0.arrow": None},
        {"glue.zip::RTE/train.tsv": None, "glue.zip::RTE/dev.tsv": "validation"},
        {"train.zip::a.csv": None, "test.zip::a.csv": "test", "train_test.csv": None},
        {"train.jsonl": None, "testimony.jsonl": None, "latest.jsonl": None, "devices.jsonl": None},
        {"a/train.jsonl": None, "b/test.jsonl": None},
        {"test.jsonl": None, "dev.jsonl": None},
        {"train.txt": None, "test.txt": "test", "valid.txt.gz": "validation", "notes.txt": None},
        {"ptb.train.txt": None, "ptb.test.txt": "test", "other.test.txt": None},
        {"Stories-train-001.txt": None, "Stories-valid.txt": "validation"},
        {"imdb.tar::train/pos/1.txt": None, "imdb.tar::test/pos/1.txt": "test"},
        {"The Night Train.txt": None, "The Acid Test.txt": None, "Train to Pakistan.txt": None, "Test of Time": None},
        {"train.py": None, "test.py": None, "eval.md": None, "test.txt": None, "test/a.jsonl": None},
    ],
)
def test_a_name_gives_a_split_only_beside_a_train_split(splits):
    named = named_splits([f"/home/dev/test/{name}" for name in splits], is_named_as_rows)

    assert named == {f"/home/dev/test/{name}": split for name, split in splits.items() if split}


def test_each_split_has_the_records_of_its_own_files(project, data):
    write(data, {"train-0.jsonl": TRAIN, "test-0.jsonl": TEST, "dev.jsonl": TEST})
    built = contents(project.build())

    assert built.keys() == {"train.tfrecord", "validation.tfrecord", "test.tfrecord"}
    assert built["train.tfrecord"] == contents(project.build("corpus.paths=data/train*"))["train.tfrecord"]
    assert built["test.tfrecord"] == contents(project.build("corpus.paths=data/test*"))["train.tfrecord"]
    assert documents(project.build("corpus.splits=none")) == 4


def test_plain_text_keeps_its_splits_too(project, data):
    write(data, {"train.txt": "The old boat.\n" * 9 + "\n", "test.txt": "The ω.\n", "acid test.txt": "A boat.\n\n"})
    result = project.on_spec("build", "tokenizer.train={vocab_size: 100}", "recipe={kind: bert, dupe_factor: 1}")

    assert (documents(result.json), set(result.json["splits"])) == (2, {"train", "test"})
    assert "ω" not in next(project.output.glob("builds/*/vocab*.txt")).read_text()
    assert "acid test.txt may be a test split, but it is trained on" in result.err
    assert documents(project.build("corpus.format=raw", "corpus.documents=blank_line")) == 3


def test_neither_a_tokenizer_nor_berts_trainer_sees_the_test_split(project, data):
    write(data, {"train.jsonl": TRAIN, "test.jsonl": rows("The old boat ω.", "A new boat.")})
    built = project.build("recipe={kind: bert, dupe_factor: 1}", "tokenizer.train={vocab_size: 100}")
    flags = project.run("validate", built["path"], "--", f"--input_file={built['path']}/tfrecords/*", "--do_train")

    assert "ω" not in next(project.output.glob("builds/*/vocab*.txt")).read_text()
    assert "test.tfrecord is held out, and must not be trained on" in flags.err


def test_a_glue_folder_gives_labelled_splits(project, data):
    train = "".join(f"{number}\tgood film {number}\t{number % 2}\n" for number in range(20))
    dev = "".join(f"{number}\tbad film {number}\t{number % 2}\n" for number in range(10))
    head = "id\ttext\tlabel\n"
    write(
        data, {"train.tsv": head + train, "dev.tsv": head + dev, "test.tsv": "id\ttext\n0\tfilm\n", "README.md": "Hi"}
    )
    project.configure(recipe={"kind": "labelled"}, tokenizer={"train": {"vocab_size": 100}})
    built = project.build("validation.max_unknown_rate=1")
    held_out = project.build("validation.max_unknown_rate=1", "corpus.validation_fraction=0.5")["splits"]

    assert {name: split["records"] for name, split in built["splits"].items()} == {"train": 20, "validation": 10}
    assert Manifest.load(f"{built['path']}/manifest.json").tally.filtered["no label in a test file"].count == 1
    packed = shutil.make_archive(project.folder / "task", "zip", data)
    assert contents(project.build("validation.max_unknown_rate=1", f"corpus.paths={packed}")) == contents(built)
    assert held_out["validation"]["records"] == 30 - held_out["train"]["records"] > 10


def test_the_card_and_the_metadata_are_left_out_and_listed(project, data):
    about = {"README.md": "# A card\n", "data.py": "import datasets\n", "dataset_infos.json": '{"default": {}}'}
    write(data, {"rows/train.jsonl": TRAIN, **about})
    built = project.build()

    assert (documents(built), skipped(built).keys()) == (2, about.keys())
    assert documents(project.build("corpus.paths=[data, data/README.md]", "corpus.documents=line")) > 2


def test_only_what_lies_among_rows_describes_a_dataset():
    saved = ["d/data-0.arrow", "d/state.json", "d/cache-0123456789abcdef.arrow"]

    assert about_datasets(saved, [], is_all_rows=False).keys() == set(saved[1:])
    assert not about_datasets(["d/state.json", "d/city.json"], [], is_all_rows=False)
    assert not about_datasets(["d/README.md", "d/d.py", "d/other.py", "d/rows.jsonl"], [], is_all_rows=False)


def test_a_spec_in_a_code_repository_is_a_document_unless_it_is_ours(project, data):
    write(data, {"examples/spec.yaml": project.spec_path.read_text(), "main.py": "print()\n"})
    shutil.rmtree(project.folder / "corpus")

    assert documents(project.build("corpus={paths: ., documents: file}")) == 2


def test_a_file_that_is_reached_twice_is_read_once(project, data):
    write(data, {"a.jsonl": TRAIN, "a.jsonl.gz": TRAIN, "b/c.jsonl": TEST})
    (data / "soft.jsonl").symlink_to("a.jsonl")
    (data / "hard.jsonl").hardlink_to(data / "a.jsonl")
    shutil.make_archive(data / "b", "zip", data, "b")
    built = project.build("corpus.paths=[data, data/a.jsonl, data/soft.jsonl]")

    assert skipped(built) == {"soft.jsonl": LINK, "hard.jsonl": LINK, "a.jsonl.gz": COPY, "b.zip": COPY}
    assert contents(built) == contents(project.build("corpus.paths=[data/a.jsonl, data/b]"))
    assert documents(built) == 3


def test_a_compressed_file_with_other_text_is_read_too(project, data):
    write(data, {"a.jsonl": TRAIN, "a.jsonl.gz": TEST})

    assert documents(project.build()) == 3


def test_plain_text_beside_its_compressed_copy_is_read_once(project, data):
    write(data, dict.fromkeys(["a.txt", "a.txt.gz"], "The old boat.\r\n\r\n\r\nA new boat."))

    assert documents(project.build("corpus.documents=blank_line")) == 2


def test_raw_text_is_read_as_often_as_the_original_scripts_would(project, data):
    write(data, {"a.txt": "The old boat.\n"})

    assert documents(project.build("corpus={paths: [data, data], format: raw, documents: blank_line}")) == 2


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_templates_documents_key_leaves_a_dataset_its_rows_and_splits(project, data, is_archive):
    texts = {"train.jsonl": TRAIN * 9, "test.jsonl": TEST, "README.md": "# A card", "convert.py": "import json"}
    write(data, {} if is_archive else texts)
    if is_archive:
        data.mkdir()
        (data / "set.tar").write_bytes(tar({name: text.encode() for name, text in texts.items() if name[0] != "c"}))

    build = project.build("corpus.documents=file")

    assert set(build["splits"]) == {"train", "test"}
    assert documents(build) == (18 if is_archive else 20), "Beside other plain text, a README is a document."


def test_tables_become_text_when_their_folder_becomes_a_repository(project, data):
    write(data, {"a.jsonl": TRAIN * 9, "b.csv": "x,y\n1,2\n"})
    refused = project.on_spec("build", "corpus.documents=file")
    assert (refused.status, "no column 'text'" in refused.err) == (2, True)

    write(data, {"main.py": "import json"})

    assert documents(project.build("corpus.documents=file")) == 3


def test_holding_out_beside_a_datasets_own_validation_split_is_said(project, data):
    write(data, {"train.jsonl": rows(*(f"Boat {number}." for number in range(40))), "dev.jsonl": TEST})

    assert "own validation split" in project.on_spec("build", "corpus.validation_fraction=0.2").err
