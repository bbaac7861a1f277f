"""A format that the product has never heard of is built from, given its file and one line."""

from pretrain_ops.documents.readers.base import READERS
from pretrain_ops.store.output import find_build
from tests.documents import toy_reader
from tests.documents.forms import json_lines
from tests.project import contents
from tests.samples import english_documents


def test_it_gives_the_records_of_the_same_documents_in_json(project, monkeypatch):
    monkeypatch.setitem(READERS, "toy", "tests.documents.toy_reader:Toy")
    documents = [" ".join(text.split())[:500].strip() for text in english_documents()[:5]]
    recipe = {"kind": "packed", "seq_len": 50, "bos_token": None, "eos_token": "</s>"}
    project.configure(corpus={"paths": ["corpus/*"]}, recipe=recipe)
    project.write_corpus(json_lines(documents), suffix="jsonl")
    from_json = list(contents(project.build("output=json")).values())

    project.write_corpus(toy_reader.written(documents))

    assert list(contents(project.build()).values()) == from_json
    filtered = find_build(str(project.output)).manifest().tally.filtered
    assert filtered["withdrawn"].ids == [f"{project.folder}/corpus/0.txt, line 7"]
