import random
from itertools import accumulate, pairwise

import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.tokenization import wordpiece_text
from pretrain_ops.tokenization.loading import open_tokenizer
from pretrain_ops.tokenization.wordpiece_vocabulary import encoder_for
from tests.tokenization.plain_wordpiece import tokenize
from tests.tokenization.wordpiece_samples import SYMBOLS, english_vocabulary, entries_for, random_line, vocabulary_of


def lists(ragged):
    return [ragged.values[start:end].tolist() for start, end in pairwise(ragged.starts)]


def encode(entries, text, lower_case=True, strip_accents=True):
    return encoder_for(vocabulary_of([*SYMBOLS, *entries]), lower_case, strip_accents).encode_lines(text.encode())


def pieces(entries, line, **rules):
    return " ".join([*SYMBOLS, *entries][index] for index in encode(entries, line + "\n", **rules).ids.values)


@pytest.mark.parametrize("lower_case", [True, False])
@pytest.mark.parametrize("strip_accents", [True, False])
def test_lines_get_the_ids_that_plain_python_gives(lower_case, strip_accents, monkeypatch):
    monkeypatch.setattr(wordpiece_text, "STRETCH_BYTES", 5000)
    draw = random.Random(2 * lower_case + strip_accents)
    lines = [random_line(draw) for _ in range(1500)]
    vocabulary = vocabulary_of(entries_for(lines, 0))

    encoded = encoder_for(vocabulary, lower_case, strip_accents).encode_lines("\n".join([*lines, ""]).encode())

    expected = [tokenize(line, vocabulary.ids, lower_case, strip_accents) for line in lines]
    assert lists(encoded.ids) == [[vocabulary.ids[piece] for piece in line] for line in expected]
    assert encoded.blank.tolist() == [not line.strip() for line in lines]
    assert encoded.unknown_words.total() == sum(line.count("[UNK]") for line in expected) > 0


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Unwanted, running", "un ##want ##ed , runn ##ing"),
        ("unwantedx un", "[UNK] un"),
        ("un\x1cwant\x85ed\u2028un\run", "un ##want ##ed un un"),
        ("un中un", "un 中 un"),
        ("a" * 200, "a" + " ##a" * 199),
        ("a" * 201, "[UNK]"),
        ("[SEP] ##ed", "[UNK] [UNK] [UNK] [UNK] [UNK] [UNK]"),
    ],
)
def test_known_cases(line, expected):
    assert pieces(["un", "##want", "##ed", "runn", "##ing", ",", "中", "a", "##a"], line) == expected


def test_accents_can_be_kept_while_lower_casing():
    entries = ["über", "uber", "한국", "हिन्दी"]
    assert pieces(entries, "Über 한국 हिन्दी", strip_accents=False) == "über 한국 हिन्दी"
    assert pieces(entries, "Über 한국 हिन्दी") == "uber [UNK] [UNK]"


def test_characters_that_depend_on_their_neighbours_are_normalised_among_them():
    words = ["\u03a3", "\u0394\u03a3\u00ad.\u0394\u03a3.", "A\u302e\u0301\u1b44"]
    codes = wordpiece_text.normalise("\n".join(words), lower_case=True, strip_accents=True)
    assert wordpiece_text.text_of(codes) == "\u03c3\n\u03b4\u03c3 . \u03b4\u03c2 . \na\u1b44\u302e\n"


def test_only_lines_of_blanks_are_blank():
    encoded = encode(["a"], "\n \t\n\x0c \x1c\n\u200b\n\x01\na\n")
    assert encoded.blank.tolist() == [True, True, True, False, False, False]


def test_unknown_words_are_counted_as_they_were_looked_up():
    encoded = encode(["a", ","], "Zebra, a zebra\n한국 " + "x" * 300 + "\n")
    assert encoded.unknown_words == {"zebra": 2, "한국": 1, "x" * 40 + "...": 1}


@pytest.mark.parametrize("strip_accents", [True, False])
def test_unknown_characters_are_counted_as_the_text_has_them(strip_accents, monkeypatch):
    monkeypatch.setattr(wordpiece_text, "STRETCH_BYTES", 20)
    lines = ["Zebra, a zebra", "", "a,한국,a 中文", "a\u200b a", "x" * 300, "İİ", "a"]
    encoded = encode(["a", ","], "\n".join([*lines, ""]), strip_accents=strip_accents)
    assert encoded.unknown_characters.tolist() == [10, 0, 4, 0, 300, 2, 0]
    assert encoded.line_starts.tolist() == [0, *accumulate(len(line.encode()) + 1 for line in lines)]


def test_the_loss_in_a_word_is_only_its_unknown_part():
    assert vocabulary_of([*SYMBOLS, "a", ","]).find_loss(["a,Zebra a", "zebra"]) == (10, {"zebra": 2})


def test_a_line_with_more_words_than_the_table_holds_loses_none():
    digits, numbers = "0123456789", list(map(str, range(450_000)))
    ids = encode([*digits, *(f"##{digit}" for digit in digits)], " ".join(numbers) + "\n").ids.values
    assert ((ids - len(SYMBOLS)) % 10 + ord("0")).astype("u1").tobytes().decode() == "".join(numbers)


def test_a_repeated_entry_has_its_last_id_and_its_first_place():
    vocabulary = vocabulary_of(["[UNK]", "a", "", "b", " a "])
    assert (vocabulary.entries, vocabulary.ids["a"], vocabulary.vocab_size) == (["[UNK]", "a", "", "b"], 4, 5)
    assert lists(vocabulary.encode(["a\nb", "", "ab"])) == [[4, 3], [], [0]]


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbf[UNK]\na\n", b"[UNK]\r\na\r\n", b"[UNK]\r\r\na", b"[UNK] \n\ta\xc2\xa0\n"]
)
def test_a_vocabulary_is_read_however_it_was_saved(content):
    assert open_tokenizer(content, "vocab.txt").ids == {"[UNK]": 0, "a": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[UNK]\na\n".encode("utf-16"), "line 1: byte 0xFF is not valid UTF-8"),
        ("[UNK]\nab\n".encode("utf-16-le"), r"has no \[UNK\]"),
        ("[UNK]\né\n".encode("cp1252"), "line 2: byte 0xE9"),
        (b"[UNK]\ra\r", "carriage returns alone"),
        (b"", r"has no \[UNK\]"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        open_tokenizer(content, "vocab.txt").encode(["a"])


def test_the_generic_encoding_follows_the_vocabularys_case():
    uncased, cased = (open_tokenizer(english_vocabulary(lower), "vocab.txt") for lower in (True, False))
    assert lists(uncased.encode(["Thé"])) == [[uncased.ids["the"]]]
    assert lists(cased.encode(["The"])) == [[cased.ids["The"]]]
