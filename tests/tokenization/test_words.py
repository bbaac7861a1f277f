from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pretrain_ops.tokenization import words
from pretrain_ops.tokenization.ragged import Ragged
from pretrain_ops.tokenization.words import UNNUMBERED, find_words
from tests.tokenization import texts


def lists(ragged):
    return [ragged.values[start:end].tolist() for start, end in pairwise(ragged.starts)]


def in_bulk(tokenizer, texts):
    return lists(tokenizer.bulk_encoder.encode([text.encode() for text in texts]))


def words_by_line(text):
    found = []
    for stretch in find_words(text.encode()):
        table = stretch.words.split("\n")
        assert len(set(table)) == len(table)
        found += [[table[number] for number in line] for line in lists(stretch.lines)]
    return found


@given(st.lists(texts.lines))
def test_lines_are_split_as_str_split_does(lines):
    assert words_by_line("".join(f"{line}\n" for line in lines)) == [line.split() for line in lines]


def test_the_blanks_are_exactly_those_of_str_isspace():
    characters = [chr(code) for code in range(0x4100) if code != 0x0A] + ["\uffff", "\U00010020", "\U0010ffff"]
    lines = [f"a{character}b{character}" for character in characters]
    assert words_by_line("\n".join(lines) + "\n") == [line.split() for line in lines]


@given(st.lists(st.text("ab\0\x01!\x1f\t é", max_size=20), min_size=1, max_size=6), st.randoms())
def test_words_that_come_again_are_told_apart(pool, generator):
    lines = [" ".join(generator.choices([*pool, *("abababab" + word for word in pool)], k=8)) for _ in range(8)]
    assert words_by_line("\n".join(lines) + "\n") == [line.split() for line in lines]


def test_text_without_a_last_newline_is_refused():
    with pytest.raises(ValueError, match="newline"):
        list(find_words(b"word"))


@pytest.mark.parametrize(
    ("count", "pattern"),
    [
        pytest.param(words.STRETCH_LINES + 5, "a", id="lines"),
        pytest.param(words.STRETCH_WORDS // 2 + 5, "{0} x{0}", id="words"),
        pytest.param(words.STRETCH_WORD_BYTES // 1000 + 5, "{0:01000}", id="bytes"),
    ],
)
def test_a_full_stretch_is_continued_by_the_next(count, pattern):
    lines = [pattern.format(index) for index in range(count)]
    text = "\n".join(lines) + "\n"
    first, second = find_words(text.encode())
    assert (first.line_starts[0], first.line_starts[-1], second.line_starts[-1]) == (
        0,
        second.line_starts[0],
        len(text),
    )
    assert words_by_line(text) == [line.split() for line in lines]


def test_words_that_overflow_the_table_in_one_line_are_unnumbered():
    (stretch,) = find_words(" ".join(map(str, [*range(400_000), 7])).encode() + b"\n")
    numbered = stretch.words.count("\n")
    assert stretch.lines.values.tolist() == [*range(1, numbered + 1), *[UNNUMBERED] * (400_000 - numbered), 8]
    assert numbered < 400_000


_small_lists = st.lists(st.integers(0, 3))


@given(st.lists(_small_lists), st.lists(_small_lists), st.lists(_small_lists, min_size=4, max_size=4))
def test_ragged_arrays_join_and_expand_like_lists(first, second, table):
    joined = Ragged.join([Ragged.of(first), Ragged.of(second)])
    assert lists(joined) == first + second
    expected = [[new for value in line for new in table[value]] for line in first + second]
    assert lists(joined.expanded(Ragged.of(table))) == expected
