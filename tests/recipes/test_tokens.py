import json

import numpy as np
import pytest

import pretrain_ops
from pretrain_ops.documents import limits
from pretrain_ops.recipes.tokens.checks import DocumentChecker
from pretrain_ops.records.sequences import Sequences
from tests.recipes.examples import set_up
from tests.samples import byte_level_tokenizer, english_documents, english_lines

END = "<|endoftext|>"


@pytest.fixture
def tokens(project):
    set_up(project, "tokens").configure(corpus={"paths": ["corpus"], "shard_mb": 0.001}, runner={"workers": 1})
    return project


def ids_of(text, start=""):
    return byte_level_tokenizer().encode(start + text + END, add_special_tokens=False).ids


def records_of(built):
    return [record["input_ids"].tolist() for record in pretrain_ops.RecordDataset(built["path"])]


def test_each_document_is_one_record_even_if_it_is_longer_than_a_shard(tokens):
    texts = ["One.", "\n".join(english_lines()[:300]), "Two\n\nparagraphs of 漢字. "]
    tokens.write_corpus("\n".join(json.dumps({"text": text}) for text in texts), suffix="jsonl")

    built = tokens.build(f"recipe.bos_token={END}")

    assert len(texts[1]) > 10 * 1024
    assert records_of(built) == [ids_of(text, END) for text in texts]
    assert built["sources"]["default"]["tokens"] == sum(map(len, records_of(built)))


def test_a_plain_text_file_is_one_record_up_to_the_limit(tokens, monkeypatch):
    tokens.write_corpus(text := "\n\n".join(english_documents())[:20_000])

    assert records_of(tokens.build("corpus.documents=file")) == [ids_of(text)]
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 10_000)
    result = tokens.on_spec("build", "corpus.documents=file", "output=other")
    assert (result.status, "0.txt has a document longer than the limit" in result.out + result.err) == (2, True)


def test_a_batch_is_padded_to_its_longest_record_for_numpy_and_tensorflow(tokens):
    tokens.write_corpus("One.\nA somewhat longer one.\n")
    built = tokens.build("corpus.documents=line")
    short, long = records_of(built)

    [batch] = pretrain_ops.read_records(built["path"], shuffle=False)

    padding = [0] * (len(long) - len(short))
    assert batch["input_ids"].tolist() == [short + padding, long]
    assert batch["attention_mask"].tolist() == [[1] * len(short) + padding, [1] * len(long)]
    np.testing.assert_equal(list(pretrain_ops.load_dataset(built["path"], shuffle=False).as_numpy_iterator()), [batch])


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        ([1, 2], "has no token of text"),
        ([], "has no token of text"),
        ([5, 5, 2], "does not open with the start token"),
        ([1, 5, 5], "does not close with the end token"),
    ],
)
def test_a_record_that_is_no_framed_document_is_named(record, fault):
    checker = DocumentChecker({"bos": 1, "eos": 2, "unknown": 0})

    assert checker.check(Sequences.of([[1, 0, 2], [1, 5, 0, 2]])) is None
    assert checker.counts == {"tokens": 7, "unknown_tokens": 2}
    assert checker.check(Sequences.of([[1, 5, 2], record])) == f"record 3 {fault}"
