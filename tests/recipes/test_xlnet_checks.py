import numpy as np
import pytest
from hypothesis import given, settings

from tests.recipes import plain_xlnet
from tests.recipes.xlnet_cases import corpora, random_files, recipes, seeds, small_recipe
from tests.tokenization.models import trained

INPUT, MASK, TARGET, SEGMENT = 0, 32, 64, 96


def plain_rows(recipe, files, seed):
    records = plain_xlnet.records(files, trained().processor, recipe, seed)
    return np.array(records, np.int32).reshape(-1, 4 * recipe.seq_len + 1)


@pytest.fixture
def rows():
    return plain_rows(small_recipe(), random_files(1), 0)


@settings(max_examples=25)
@given(recipes(), corpora, seeds)
def test_all_that_the_plain_reading_writes_passes_and_is_counted(recipe, files, seed):
    rows, checker = plain_rows(recipe, files, seed), recipe.row_checker({})
    assert [checker.check(table) for table in np.array_split(rows, 5)] == [None] * 5
    assert checker.counts["tokens"] == len(rows) * (recipe.seq_len - 3)
    assert checker.counts["unknown_tokens"] == (rows[:, : recipe.seq_len] == 0).sum()


@pytest.mark.parametrize(("value", "masked"), [(1, 8), (0, 6)])
def test_a_wrong_number_of_masks_is_named(rows, value, masked):
    rows[9, MASK + np.flatnonzero(rows[9, MASK:TARGET] != value)[0]] = value
    assert small_recipe().row_checker({}).check(rows) == f"record 9 has {masked} masked tokens, but num_predict is 7"


@pytest.mark.parametrize(
    ("columns", "value", "fault"),
    [
        (SEGMENT + 3, 1, "has a seg_id or markers"),
        (SEGMENT + 30, 2, "has a seg_id or markers"),
        (SEGMENT + 31, 1, "has a seg_id or markers"),
        (slice(SEGMENT, SEGMENT + 31), 1, "has a seg_id or markers"),
        (slice(SEGMENT, SEGMENT + 32), 0, "has a seg_id or markers"),
        (slice(INPUT + 16, INPUT + 30), 50, "has a seg_id or markers"),
        (INPUT + 30, 50, "has a seg_id or markers"),
        (INPUT + 31, 4, "has a seg_id or markers"),
        (INPUT + 5, 6, "has a target"),
        (TARGET, 6, "has a target"),
        (TARGET + 28, 6, "has a target"),
        (TARGET + 30, 6, "has a target"),
        (TARGET + 31, 6, "has a target"),
        (INPUT, 6, "does not continue its row"),
    ],
)
def test_each_fault_is_named_with_its_record_across_tables(rows, columns, value, fault):
    rows[9, columns] = value
    checker = small_recipe().row_checker({})
    assert checker.check(rows[:6]) is None
    assert (checker.check(rows[6:]) or "").startswith(f"record 9 {fault}")


def test_shuffled_or_rebatched_records_are_refused(rows):
    assert "may not be shuffled" in small_recipe().row_checker({}).check(np.random.RandomState(0).permutation(rows))
    assert "or rebatched" in small_recipe(bsz_per_host=2).row_checker({}).check(rows)
