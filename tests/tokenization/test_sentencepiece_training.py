import re
import subprocess
import sys

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.xlnet.vocabulary import TRAINING_OPTIONS
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from pretrain_ops.tokenization.sentencepiece_training import train_model
from tests.samples import english_lines

TRAIN = """
import sys
from pretrain_ops.recipes.xlnet.vocabulary import TRAINING_OPTIONS
from pretrain_ops.tokenization.sentencepiece_training import train_model
sys.stdout.buffer.write(train_model(sys.stdin.buffer.read().decode().split("\\n"), 500, TRAINING_OPTIONS))
"""


def test_separate_processes_train_the_same_bytes():
    lines = english_lines()[:800]
    child = subprocess.run(
        [sys.executable, "-c", TRAIN], input="\n".join(lines).encode(), capture_output=True, check=True
    )
    assert child.stdout == train_model(lines, 500, TRAINING_OPTIONS)


def test_a_trained_model_has_the_symbols_of_xlnet_in_order():
    model = SentencePieceModel(train_model(english_lines()[:200], 300, TRAINING_OPTIONS), "trained")
    assert " ".join(model.pieces[:17]) == '<unk> <s> </s> <cls> <sep> <pad> <mask> <eod> <eop> . ( ) " - – £ €'
    assert model.vocab_size == 300
    assert model.is_unigram_by_word


def test_a_line_too_long_for_the_library_is_still_learnt_from():
    model = SentencePieceModel(train_model([" ".join(english_lines()[:200])], 300, TRAINING_OPTIONS), "trained")
    assert "▁the" in model.pieces


@pytest.mark.parametrize(("size", "limit"), [(30_000, r"gives only (\d+) pieces"), (20, r"alone need (\d+)\.")])
def test_a_size_that_the_text_cannot_give_is_refused_with_one_that_works(size, limit):
    lines = english_lines()[:100]
    with pytest.raises(InputError, match=f"vocab_size is {size}, .*{limit}") as caught:
        train_model(lines, size, TRAINING_OPTIONS)
    advised = int(re.search(limit, str(caught.value))[1])
    assert SentencePieceModel(train_model(lines, advised, TRAINING_OPTIONS), "trained").vocab_size == advised
