import os
import subprocess
import sys

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization.loading import open_tokenizer
from pretrain_ops.tokenization.wordpiece_training import count_words, train_vocabulary
from tests.samples import english_lines
from tests.tokenization.wordpiece_samples import SYMBOLS, english_vocabulary


def train(lines, vocab_size, coverage=1, strip_accents=True):
    return train_vocabulary(count_words(lines, True, strip_accents), vocab_size, coverage).decode().split()


def test_it_has_the_wanted_size_and_covers_its_text_in_few_pieces():
    vocabulary, lines = open_tokenizer(english_vocabulary(), "trained"), english_lines()[::3]
    assert (len(vocabulary.entries), vocabulary.vocab_size, vocabulary.entries[:5]) == (1000, 1000, SYMBOLS)
    ids = vocabulary.encode(lines).values
    assert vocabulary.unknown_id not in ids
    assert len(ids) < 1.5 * count_words(lines, True, True).total()


def test_another_process_trains_the_same_file():
    code = "import sys, tests.tokenization.wordpiece_samples as s; sys.stdout.buffer.write(s.english_vocabulary())"
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == english_vocabulary()


def test_ties_are_broken_alike_every_time():
    lines = [" ".join(a + b + c for a in "abcdef" for b in "ghijkl" for c in "mnopqr")]
    assert len({tuple(train(lines, 80)) for _ in range(10)}) == 1


def test_words_are_counted_as_they_will_be_looked_up():
    assert count_words(["Über, über", "中中 a\u00adb"], True, False) == {"über": 2, ",": 1, "中": 2, "ab": 1}


def test_rare_characters_are_left_out_and_a_small_text_gets_a_warning(caplog):
    entries = train(["Über uns"] * 100 + ["ж"], 100, coverage=0.99, strip_accents=False)
    assert "über" in entries
    assert "ж" not in entries
    assert f"gives only {len(entries)} pieces" in caplog.text


@pytest.mark.parametrize(("line", "message"), [("abcdefghijklmnopqrstuvwxyz", "alone need 57"), ("a" * 201, "no word")])
def test_what_cannot_be_trained_is_explained(line, message):
    with pytest.raises(InputError, match=message):
        train([line], 32)
