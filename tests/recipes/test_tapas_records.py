import itertools
import json
import math
import random
import sys
from pathlib import Path

import numpy as np
import pytest

from pretrain_ops.kernels import Bytes, UInt32s, kernel
from pretrain_ops.recipes.mersenne import STATE_WORDS
from pretrain_ops.recipes.tapas import tables
from pretrain_ops.recipes.tapas.interaction import Interaction
from pretrain_ops.recipes.tapas.pieces import CellEncoder
from pretrain_ops.recipes.tapas.seeding import seed_generator
from pretrain_ops.recipes.tapas.settings import TapasSettings
from pretrain_ops.tokenization.wordpiece_casing import Casing
from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary
from tests.project import contents, record_files
from tests.recipes import plain_tapas
from tests.recipes.tapas_cases import (
    ENTRIES,
    ODD,
    TEST_ID,
    built_records,
    comparable,
    random_flags,
    random_interactions,
    read_records,
    set_up,
    sound_interactions,
)

NO_LIMITS = ("validation.max_dropped_rate=1", "validation.max_unknown_rate=1")


def tally_of(build):
    return json.loads(Path(build["path"], "manifest.json").read_text())["tally"]


@pytest.mark.parametrize("seed", range(12))
def test_the_records_are_those_of_plain_python(project, seed, monkeypatch):
    monkeypatch.setattr(tables, "STRETCH_CELLS", 500)
    interactions, flags = random_interactions(seed, 80), random_flags(seed)
    expected = list(plain_tapas.records(interactions, ENTRIES, TapasSettings(**flags)))

    build = set_up(project, interactions, **flags).build(*NO_LIMITS, f"corpus.shard_mb={16 if seed % 3 else 0.02}")

    assert (build["shards"]["total"] > 1) == (seed % 3 == 0)
    for split, ours in built_records(build).items():
        assert ours == comparable(record for its_split, record in expected if its_split == split)
    assert sum(split["records"] for split in build["splits"].values()) == len(expected)


def test_a_small_table_gives_this_record(project):
    interaction = Interaction("a", TEST_ID, ["crew", "one"], [["1999", "7"], ["1984", "?"]], ["The  RACE"])
    flags = {"max_seq_length": 17, "min_question_length": 2, "dupe_factor": 1, "max_predictions_per_seq": 1}

    build = set_up(project, [interaction], **flags).build()

    [record] = read_records(*build["splits"]["test"]["files"])
    assert [path.name for path in record_files(build) if not path.stat().st_size] == ["train.tfrecord"]
    record["input_ids"][record["masked_lm_positions"][0]] = record["masked_lm_ids"][0]
    pieces = "[CLS] the race [SEP] crew one 19 ##9 ##9 7 19 ##8 ##4 [EMPTY] [PAD] [PAD] [PAD]"
    assert " ".join(ENTRIES[each] for each in record["input_ids"]) == pieces
    assert record["column_ids"] == [0, 0, 0, 0, 1, 2, 1, 1, 1, 2, 1, 1, 1, 2, 0, 0, 0]
    assert record["row_ids"] == [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 0, 0, 0]
    assert record["column_ranks"] == [0, 0, 0, 0, 0, 0, 2, 2, 2, 0, 1, 1, 1, 0, 0, 0, 0]
    assert record["numeric_values_scale"] == [1, 1, 1, 1, 1, 1, 3, 3, 3, 1, 3, 3, 3, 1, 1, 1, 1]
    assert all(map(math.isnan, record["numeric_values"]))
    assert (record["table_id"], len(record)) == ([TEST_ID.encode()], 18)


def test_copies_of_a_table_lie_apart_in_a_repeatable_order(project):
    set_up(project, sound_interactions(200), dupe_factor=3)
    build = project.build()

    names = [record["table_id"][0].decode() for record in read_records(*build["splits"]["train"]["files"])]
    assert sum(a == b for a, b in itertools.pairwise(names)) <= 2
    assert sum(int(b[1:]) == int(a[1:]) + 1 for a, b in itertools.pairwise(names)) < 20
    assert names[:200] != names[200:400]
    assert contents(project.build("output=other", "runner.workers=1")) == contents(build)


def test_every_table_is_accounted_for(project):
    [sound] = sound_interactions(1)
    changes = {
        "bare": {"header": []},
        "headed": {"rows": []},
        "ragged": {"rows": [*sound.rows, ["x"]]},
        "silent": {"texts": []},
        "terse": {"texts": ["the race"]},
        "long": {"header": ["ab" * 90, "b", "c"]},
        "low": {"rows": sound.rows[:1]},
        "narrow": {"header": ["a"], "rows": [["1"], ["2"]]},
        "brief": {"texts": ["the " * 9]},
    }
    others = [sound._replace(id=name, **change) for name, change in changes.items()]
    others += [sound._replace(id="", rows=[]), sound._replace(id=TEST_ID, header=[])]
    set_up(project, [sound, *others], min_num_rows=2, min_num_columns=2, min_question_length=10)

    failed = project.on_spec("build")
    tally = tally_of(project.build(*NO_LIMITS))

    assert failed.status == 1
    assert "8 of 9 inputs" in failed.err
    assert "'ragged'" in failed.err
    assert tally["inputs"] == 12
    assert {reason: each["ids"] for reason, each in tally["dropped"].items()} == {
        "no columns": ["bare", TEST_ID],
        "no rows": ["headed", "(no id)"],
        "a row not as long as the header": ["ragged"],
        "no text beside the table": ["silent"],
        "less text than min_question_length": ["terse"],
        "no room for text and a first cell in max_seq_length": ["long"],
    }
    filtered = {setting: each["ids"] for setting, each in tally["filtered"].items()}
    assert filtered == {"min_num_rows": ["low"], "min_num_columns": ["narrow"], "min_question_length": ["brief"]}


def test_lost_copies_and_missing_ids_get_warnings(project):
    interactions = [each._replace(id="") if n < 2 else each for n, each in enumerate(sound_interactions(5))]

    result = set_up(project, interactions, max_seq_length=13).on_spec("build")

    assert "2 interactions have no id" in result.err
    assert f"{50 - result.json['splits']['train']['records']} copies of tables gave no record" in result.err


def test_a_mostly_unknown_corpus_fails_and_shows_its_words(project):
    interactions = [each._replace(texts=["привет мир " * 20]) for each in sound_interactions(3)]

    result = set_up(project, interactions).on_spec("build")

    assert result.status == 1
    assert "'привет'" in result.err


def test_a_renamed_file_reuses_its_shard_and_a_new_seed_does_not(project):
    first = set_up(project, sound_interactions(3)).build()
    (project.folder / "corpus/0.txtpb").rename(project.folder / "corpus/other.txtpb")

    assert project.build()["shards"]["reused"] == 1
    assert project.build("recipe.random_seed=1")["build_id"] != first["build_id"]


@kernel
def _seed(state: UInt32s, seed: Bytes) -> None:
    seed_generator(state, seed)


@pytest.mark.parametrize("seed", [0, 1, 2**32, 2**224 - 1, 2**224, 2**256 - 1, plain_tapas.digest("x")])
def test_seeding_is_pythons_even_with_leading_zeros(seed):
    state = np.empty(STATE_WORDS, np.uint32)

    _seed(state, np.frombuffer(seed.to_bytes(32, "big"), np.uint8))

    assert tuple(state[:625]) == random.Random(seed).getstate()[1]


def test_pieces_are_those_of_plain_python_and_no_cell_has_none():
    vocabulary = WordPieceVocabulary("\n".join(ENTRIES).encode(), "vocab.txt")
    encoder = CellEncoder(vocabulary, Casing(do_lower_case=True, strip_accents=True))
    (values, starts), *_ = encoder.encode(ODD, empty_id=1)
    ours = [[ENTRIES[each] for each in values[start:end]] for start, end in itertools.pairwise(starts)]
    assert ours == [plain_tapas.pieces(text, vocabulary.ids) for text in ODD]

    characters = [each for each in map(chr, range(sys.maxunicode + 1)) if each.isprintable() or each.lower().isalnum()]
    (values, starts), *_ = encoder.encode(characters, empty_id=1)
    assert np.diff(starts).min() == 1
    assert list(values[starts[:-1]] != 1) == [any(map(str.isalnum, each.lower())) for each in characters]
