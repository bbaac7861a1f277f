"""A rebuild's reason names the files that changed, and no others."""

import json
import shutil

import pytest

from pretrain_ops.pipeline.generate.file_changes import FileChanges
from pretrain_ops.store.manifest import InputFile


def write_rows(path, *texts):
    path.write_text("".join(json.dumps({"id": text, "key": text[::-1], "text": text}) + "\n" for text in texts))


def touch_all(corpus):
    for path in corpus.iterdir():
        path.touch()


@pytest.fixture
def corpus(project):
    project.write_corpus()
    folder = project.folder / "corpus"
    for name in "bcd":
        write_rows(folder / f"{name}.jsonl", *(f"This is document {number} of file {name}." for number in range(40)))
    project.configure(
        corpus={"paths": ["corpus/*"]}, tokenizer=None, recipe={"kind": "documents"}, curate=["dedup_exact"]
    )
    project.build()
    return folder


def reason(project, *overrides):
    (line,) = project.on_spec("plan", *overrides).json["reasons"]
    return line.partition(": ")[2]


def test_only_the_file_that_changed_is_named_though_its_neighbours_records_change(project, corpus):
    touch_all(corpus)
    write_rows(corpus / "a.jsonl", "This is document 7 of file c.")  # Deduplication now drops this from c.jsonl.
    assert reason(project) == "corpus/a.jsonl added"
    (corpus / "a.jsonl").unlink()

    shutil.copy(corpus / "b.jsonl", corpus / "e.jsonl")  # Deduplication drops all of it.
    assert reason(project) == "corpus/e.jsonl added"
    (corpus / "e.jsonl").unlink()

    (corpus / "c.jsonl").write_text((corpus / "c.jsonl").read_text().replace("file c", "file d"))
    assert reason(project) == "corpus/c.jsonl changed"


def test_files_that_are_only_read_with_other_settings_are_not_named(project, corpus):
    assert reason(project, "corpus.id_field=key") == "id_field id → key"
    touch_all(corpus)  # A fresh checkout or a copy does the same.
    write_rows(corpus / "d.jsonl", "This file is shorter now.")
    assert reason(project, "corpus.text_field=key") == "text_field text → key; corpus/d.jsonl changed"


def listing(*files, folder="/old"):
    """Each file is written like `a=X`, for the file `a` with the text `X`."""
    pairs = (file.split("=") for file in files)
    return [InputFile(path=f"{folder}/{name}", name=name, bytes=len(text), content=text) for name, text in pairs]


@pytest.mark.parametrize(
    ("now", "of_text", "of_names"),
    [
        ("a=A b=B c=C", [], []),
        ("a=A b=X c=C", ["b changed"], []),
        ("a=A c=C", ["/old/b removed"], []),
        ("a=A b=B c=C d=A", ["d added"], []),
        ("a=A b=B d=C", [], ["a file was renamed to d"]),
        ("b=B c=C d=A", ["the files are in another order"], ["a file was renamed to d"]),
    ],
)
def test_files_are_recognised_after_the_project_has_moved(now, of_text, of_names):
    changes = FileChanges(listing("a=A", "b=B", "c=C"), listing(*now.split(), folder="/new"), "/new")

    assert (list(changes.of_text()), list(changes.of_names())) == (of_text, of_names)


def test_a_touched_file_is_not_blamed_when_an_untouched_one_reads_differently():
    def files(fingerprints, content):
        pairs = zip("ab", fingerprints, strict=True)
        return [InputFile(path=name, bytes=1, content=content, fingerprint=each) for name, each in pairs]

    assert not list(FileChanges(files("12", "old"), files("13", "new"), "/").of_text())
