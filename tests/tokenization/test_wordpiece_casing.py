import json

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization.loading import load_given
from pretrain_ops.tokenization.wordpiece_casing import choose_casing
from tests.tokenization.wordpiece_samples import SYMBOLS, vocabulary_of

WORDS = [f"word{number}" for number in range(3000)]
CASED, UNCASED, UNCASED_WITH_MARKS = (False, False), (True, True), (True, False)


def given(folder, entries, config):
    (folder / "vocab.txt").write_text("\n".join([*SYMBOLS, *entries]))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return load_given(str(folder / "vocab.txt"), ["vocab.txt"])


@pytest.mark.parametrize(
    ("entries", "casing"),
    [
        (["the", "cat"], UNCASED),
        (["The", "cat"], CASED),
        (["Москва", "река"], CASED),
        (["中", "文"], UNCASED),
        ([*WORDS, "[URL]", "<S>", "COVID", "café"], UNCASED),
        ([*WORDS, *"ABCDEFG"], CASED),
        ([*WORDS, *"éèàüö"], UNCASED_WITH_MARKS),
        (["म", "##ल", "##े"], UNCASED_WITH_MARKS),
        (["한", "##국"], UNCASED_WITH_MARKS),
        (["мои", "мой"], UNCASED_WITH_MARKS),
    ],
)
def test_the_pieces_tell_the_casing(entries, casing):
    assert choose_casing(vocabulary_of([*SYMBOLS, *entries])) == casing


@pytest.mark.parametrize(
    ("entries", "config", "casing"),
    [
        (["The", "the"], {"do_lower_case": True}, UNCASED),
        ([*WORDS, "Paris"], {"do_lower_case": False}, CASED),
        (["The", "the"], {"do_lower_case": False, "strip_accents": True}, (False, True)),
        (["the"], {"do_lower_case": True, "strip_accents": False}, UNCASED_WITH_MARKS),
        (["über"], {"do_lower_case": True, "strip_accents": None}, UNCASED_WITH_MARKS),
        (["The"], {"model_max_length": 512}, CASED),
        (["中", "the"], {"do_lower_case": False}, UNCASED),  # It could not spell a capital.
    ],
)
def test_the_config_beside_it_comes_first(tmp_path, entries, config, casing):
    assert choose_casing(given(tmp_path, entries, config)) == casing


def test_a_damaged_config_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"tokenizer_config\.json beside .* is not a JSON object"):
        choose_casing(given(tmp_path, ["the"], []))


def test_a_specs_own_casing_means_what_the_scripts_flag_does():
    vocabulary = vocabulary_of([*SYMBOLS, "Über"])
    assert choose_casing(vocabulary, do_lower_case=True) == UNCASED
    assert choose_casing(vocabulary, do_lower_case=True, strip_accents=False) == UNCASED_WITH_MARKS
    assert choose_casing(vocabulary, strip_accents=True) == (False, True)


def test_a_vocabulary_that_we_train_keeps_marks_unless_the_spec_says_otherwise():
    vocabulary = vocabulary_of([*SYMBOLS, "the"])
    vocabulary.is_trained_here = True
    assert choose_casing(vocabulary) == choose_casing(vocabulary, do_lower_case=True) == UNCASED_WITH_MARKS
    assert choose_casing(vocabulary, do_lower_case=False) == CASED
    assert choose_casing(vocabulary, strip_accents=True) == UNCASED
