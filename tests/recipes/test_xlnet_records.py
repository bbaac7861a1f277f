"""The kernels against the plain reading of the format."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pretrain_ops.cli.drop_in.xlnet import XLNetScript
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, ShardTooSmall
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.recipes.xlnet import sampling
from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe
from pretrain_ops.store.tally import Tally
from tests.recipes import plain_xlnet
from tests.recipes.xlnet_cases import corpora, random_files, recipes, seeds, small_recipe
from tests.samples import english_documents
from tests.tokenization.models import handmade, trained

LETTERS = handmade({"▁": -9.0} | {f"▁{letter}": -1.0 for letter in "abcdefgh"})


def letter_lines(lengths):
    """A file whose lines have these numbers of tokens."""
    draw = random.Random(0)
    return "".join(" ".join(draw.choices("abcdefgh", k=length)) + "\n" for length in lengths).encode()


def check_small_corpus(recipe, files):
    recipe.check_token_count(recipe.count_tokens([Piece(file) for file in files], LETTERS))


def passes(recipe, files, model, *pass_seeds):
    parts = [Part("train", index, seed) for index, seed in enumerate(pass_seeds)]
    prepared = recipe.prepare([Piece(file) for file in files], model, {})
    return [
        [row for rows in recipe.make_rows(prepared, part, Tally(), Origins()) for row in rows.table.tolist()]
        for part in parts
    ]


def assert_equals_plain(recipe, files, model, seed):
    expected = plain_xlnet.records(files, model.processor, recipe, seed)
    if expected:
        assert passes(recipe, files, model, seed) == [expected]
    else:
        with pytest.raises(ShardTooSmall):
            passes(recipe, files, model, seed)
    return expected


@settings(max_examples=100)
@given(recipes(), corpora, seeds, st.sampled_from(["plain", "bpe", "byte fallback"]))
def test_records_equal_the_plain_reading(recipe, files, seed, kind):
    assert_equals_plain(recipe, files, trained(kind), seed)


@settings(max_examples=200)
@given(recipes(), st.lists(st.lists(st.sampled_from([0, 1, 1, 2, 3, 5, 40]), max_size=25), min_size=2), seeds)
def test_short_rows_and_sentences_equal_the_plain_reading(recipe, files, seed):
    assert_equals_plain(recipe, [letter_lines(lengths) for lengths in files[:4]], LETTERS, seed)


def test_the_scripts_default_settings_equal_the_plain_reading():
    files = ["\n\n".join(english_documents()[start : start + 12]).encode() for start in (0, 12)]
    assert len(assert_equals_plain(XLNetRecipe(**XLNetScript.defaults), files, trained(), 0)) >= 64


def test_one_endless_sentence_equals_the_plain_reading():
    records = assert_equals_plain(small_recipe(), [letter_lines([500])], LETTERS, 3)
    assert [record[-1] for record in records] == [0] * 56


@pytest.mark.parametrize(("alpha", "beta"), [(6, 1), (3, 2)])
def test_long_words_in_long_records_equal_the_plain_reading(alpha, beta):
    draw = random.Random(0)
    lines = (" ".join("q" * draw.choice([1, 2, 60, 130]) for _ in range(4)) for _ in range(30))
    recipe = small_recipe(seq_len=400, reuse_len=200, num_predict=66, mask_alpha=alpha, mask_beta=beta)
    assert len(assert_equals_plain(recipe, ["\n".join(lines).encode()], trained(), 1)) > 20


def test_a_batch_whose_b_reaches_the_end_of_a_row_is_dropped():
    # At the second offset A can only be 12 tokens, cut to 7; the true B is then the row's last 6.
    recipe, files = small_recipe(bsz_per_host=1, bi_data=False), [letter_lines([44, 6])]
    assert {len(assert_equals_plain(recipe, files, LETTERS, seed)) for seed in range(12)} == {1, 2}


@pytest.mark.parametrize("table_values", [1, 1500, 10**6])
def test_each_pass_is_what_its_seed_gives_whatever_the_table_size(monkeypatch, table_values):
    monkeypatch.setattr(sampling, "TABLE_VALUES", table_values)
    recipe, files, model = small_recipe(), random_files(1), trained()
    expected = [plain_xlnet.records(files, model.processor, recipe, seed) for seed in (5, 6)]
    assert expected[0] != expected[1]
    assert passes(recipe, files, model, 5, 6, 5) == [*expected, expected[0]]


@pytest.mark.parametrize("files", [[], [b""], [b"\r", b""], ["\u0301\n".encode()]])
def test_files_without_tokens_are_too_small(files):
    with pytest.raises(ShardTooSmall, match="it has 0 tokens, and needs at least 64"):
        passes(small_recipe(), files, trained(), 0)


@settings(max_examples=200)
@given(recipes(), st.lists(st.integers(1, 70), min_size=1, max_size=5), seeds)
def test_the_least_shard_tokens_always_give_a_batch(recipe, pattern, seed):
    lengths, left = [], recipe.least_shard_tokens()
    while left:
        lengths.append(min(left, pattern[len(lengths) % len(pattern)]))
        left -= lengths[-1]
    for records in passes(recipe, [letter_lines(lengths)], LETTERS, *range(seed, seed + 5)):
        assert len(records) >= recipe.bsz_per_host


def test_a_corpus_one_token_short_of_a_batch_is_refused_with_what_it_needs():
    files = [letter_lines([30, 0]), letter_lines([33])]
    check_small_corpus(small_recipe(), files)
    with pytest.raises(InputError, match=r"it has 63 tokens, and needs at least 64 .* 96 are sure to do\. Add text"):
        check_small_corpus(small_recipe(use_eod=False), files)


def test_a_corpus_of_one_shard_is_seeded_like_the_original():
    assert small_recipe(seed=7, num_passes=2).parts(None) == [Part("train", 0, 7), Part("train", 1, 8)]


def test_a_shards_seed_depends_on_its_content_and_the_specs_seed_alone():
    def seed(content, **changes):
        return small_recipe(**changes).parts(content)[0].seed

    assert seed("a") == seed("a", num_passes=3, num_predict=2)
    assert len({seed("a"), seed("b"), seed("a", seed=1)}) == 3
