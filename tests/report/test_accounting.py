"""Every character is kept, dropped, unknown or cut off, and the log, the manifest and the report say so."""

import json
from pathlib import Path

import pytest
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.sharding.passages import sample_passages
from pretrain_ops.store.output import Build
from tests.recipes.examples import set_up
from tests.samples import english_documents


@pytest.fixture
def packed(project):
    set_up(project, "packed").configure(corpus={"paths": ["rows.jsonl"]})
    return project


def write_rows(project, *texts):
    (project.folder / "rows.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def write_tokenizer_of_letters(project):
    """It has no unknown token, so any other character vanishes."""
    tokenizer = tokenizers.Tokenizer(models.BPE({"<eos>": 0, "a": 1, "b": 2}, []))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["<eos>"])
    tokenizer.save(str(project.folder / "tokenizer.json"))


def test_a_fused_run_of_unknown_text_fails_by_its_characters(packed, spiece_model):
    write_rows(packed, "the name of the class is a name of the class here " + "河" * 400)

    result = packed.on_spec("build", f"tokenizer.path={spiece_model}")

    assert result.status == 1
    assert result.json["problems"][0].startswith("400 of 450 characters (88.89%) are unknown")


def test_characters_that_vanish_fail_and_a_document_with_no_token_is_dropped(packed):
    write_tokenizer_of_letters(packed)
    write_rows(packed, "ab 1999", "мост", "Abb")

    unknown, dropped = packed.on_spec("build").json["problems"]

    assert unknown.startswith("4 of 10 characters")
    assert "no tokens: 1 ('мост')" in dropped


def test_the_log_the_manifest_and_the_report_give_the_same_counts(packed):
    write_tokenizer_of_letters(packed)
    write_rows(packed, "ab 1999", "мост", "Abb")

    result = packed.on_spec("build", "validation={max_unknown_rate: 1, max_dropped_rate: 1}")

    text = Build(result.json["path"]).manifest().tally.text
    assert (text.characters, text.dropped, text.unknown, text.cut, text.tokens) == (14, 4, 4, 0, 5)
    tokens = "The text gave 5 tokens, and the records hold 7; start token: none; end token: <eos>"
    assert result.err.splitlines()[-3:-1] == [
        "Of 14 characters: 6 kept (42.86%), 4 dropped (28.57%), 4 unknown to the tokenizer (28.57%), "
        f"0 cut off by the recipe (0.00%); {text.decoded_back / text.sampled:.2%} of a sample decodes back "
        "exactly, with its case and spacing",
        tokens,
    ]
    report = Path(result.json["path"], "report.html").read_text()
    assert tokens.replace("<eos>", "&lt;eos&gt;") in report
    assert "Unknown to the tokenizer</td><td>4</td><td>28.57%" in report


def test_the_report_shows_what_normalisation_keeps_from_decoding_back(packed):
    write_rows(packed, *english_documents()[:9])
    lossless = Path(packed.build()["path"], "report.html").read_text()
    write_tokenizer_of_letters(packed)
    write_rows(packed, "ABab")

    lower_cased = Path(packed.build("validation.max_shrink=1")["path"], "report.html").read_text()

    assert "100.00% of a sample of " in lossless
    assert "50.00% of a sample of 4 characters decodes back" in lower_cased


def test_passages_come_from_every_part_of_a_shard():
    pieces = [Piece(letter.encode() * 5000, "corpus.txt", 1) for letter in "aéb"]

    assert [passage[0] for passage in sample_passages(pieces)] == [*"aaaa", *"é" * 8, *"bbbb"]
