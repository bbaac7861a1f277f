import json

import numpy as np
import pytest
import tokenizers

from pretrain_ops import read_records
from pretrain_ops.recipes.mlm.recipe import MlmRecipe
from pretrain_ops.recipes.mlm.words import WordStarts
from pretrain_ops.store.output import Build
from pretrain_ops.tokenization.loading import open_tokenizer
from tests.project import contents, read_features, records_id
from tests.recipes.examples import set_up, tokenizer_trained_for
from tests.samples import byte_level_tokenizer, english_lines, train_tokenizer

BOS, PAD, EOS, UNKNOWN, MASK = 0, 1, 2, 3, 899
IDS = {"bos": BOS, "pad": PAD, "eos": EOS, "unknown": UNKNOWN, "mask": MASK}


@pytest.fixture
def mlm(project):
    set_up(project, "mlm").write_corpus("\n\n".join(english_lines()[:200]) + "\n")
    return project


def masked(ids, word_starts=None, **settings):
    batch = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    batch |= {} if word_starts is None else {"word_starts": word_starts}
    noise = MlmRecipe(seq_len=ids.shape[1], **settings).noise(900, IDS)
    drawn = noise.apply(batch, np.arange(len(ids)))
    return drawn["input_ids"], drawn["labels"]


def test_the_worked_example(mlm):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate("?abcde")}, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["<s>", "</s>", "[PAD]", "[MASK]", "<other>"])
    tokenizer.save(str(mlm.folder / "tokenizer.json"))
    mlm.write_corpus("a b\n\nc d e\n")

    built = mlm.build("recipe.seq_len=6", "recipe.bos_token=<s>")

    assert {name: values.tolist() for name, values in read_features(built).items()} == {
        "input_ids": [[6, 1, 2, 7, 3, 7], [6, 4, 5, 7, 8, 8]],
        "attention_mask": [[1] * 6, [1, 1, 1, 1, 0, 0]],
    }
    roles = {"unknown": 0, "bos": 6, "eos": 7, "pad": 8, "mask": 9, "<other>": 10}
    assert Build(built["path"]).manifest().tokenizer.special_ids == roles


@pytest.mark.parametrize("seq_len", [20, 512])
def test_15_percent_of_the_ordinary_tokens_at_any_place_are_masked_by_the_80_10_10_rule(seq_len):
    ids = np.random.default_rng(0).integers(0, MASK, (1_000_000 // seq_len, seq_len))

    inputs, labels = masked(ids)

    is_target, is_special = labels != -100, ids <= UNKNOWN
    assert not (is_target & is_special).any()
    assert np.array_equal(np.where(is_target, labels, inputs), ids)
    assert is_target.sum() / (~is_special).sum() == pytest.approx(0.15, abs=0.001)
    assert np.abs(is_target.sum(axis=1) - 0.15 * (~is_special).sum(axis=1)).max() < 1
    assert [part.mean() for part in np.split(is_target, 4, axis=1)] == pytest.approx([0.15] * 4, abs=0.004)
    shown, wanted = inputs[is_target], labels[is_target]
    assert [(shown == MASK).mean(), (shown == wanted).mean()] == pytest.approx([0.8, 0.1], abs=0.004)
    assert set(shown[(shown != MASK) & (shown != wanted)].tolist()) == set(range(UNKNOWN + 1, MASK))


def test_a_short_row_has_a_target_unless_it_has_only_special_tokens():
    _, labels = masked(np.array([[BOS, 7, EOS, PAD], [BOS, UNKNOWN, EOS, PAD]]))

    assert labels.tolist() == [[-100, 7, -100, -100], [-100] * 4]


def test_whole_words_are_masked_together_at_the_same_rate():
    draw = np.random.default_rng(0)
    ids, starts = draw.integers(UNKNOWN + 1, MASK, (2000, 200)), draw.integers(0, 2, (2000, 200))

    inputs, labels = masked(ids, starts, whole_word=True)

    continues = starts[:, 1:] == 0
    for state in (labels != -100, inputs == MASK):
        assert np.array_equal(state[:, 1:][continues], state[:, :-1][continues])
    assert (labels != -100).mean() == pytest.approx(0.15, abs=0.002)


@pytest.mark.parametrize("kind", ["byte-level", "SentencePiece"])
def test_a_word_is_a_run_of_letters_or_a_chinese_character(kind):
    lines = [*english_lines()[:200], *["日本"] * 50]
    content = tokenizer_trained_for("mlm") if kind == "byte-level" else train_tokenizer(lines, 400, byte_fallback=True)
    tokenizer = open_tokenizer(content, kind)
    ids = tokenizer.encode(["Zoë unquestionably (xyzzy), ok" + "日本" * (kind != "byte-level")]).values

    starts = np.flatnonzero(WordStarts(tokenizer).of(ids[None])[0])

    words = [word for part in np.split(ids, starts[1:]) if (word := tokenizer.spell(part.tolist()).strip())]
    assert [word for word in words if word.isalpha()] == [
        "Zoë",
        "unquestionably",
        "xyzzy",
        "ok",
        *"日本" * (kind != "byte-level"),
    ]


@pytest.mark.parametrize("whole_word", [False, True])
def test_the_batches_hold_all_the_text_and_a_spelled_mask_stays_text(mlm, whole_word):
    documents = [*english_lines()[:200], "a <mask> and <s>, <pad> 日本 🙂"]
    mlm.write_corpus("\n\n".join(documents) + "\n")
    tokenizer = tokenizers.Tokenizer.from_buffer(tokenizer_trained_for("mlm"))

    built = mlm.build(f"recipe.whole_word={whole_word}", "corpus.shard_mb=1")

    [batch] = read_records(built["path"], batch_size=999, shuffle=False)
    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    rows = np.where(batch["labels"] == -100, batch["input_ids"], batch["labels"])
    text = np.concatenate([row[1 : size - 1] for row, size in zip(rows, batch["attention_mask"].sum(1), strict=True)])
    assert [tokenizer.decode(part.tolist()) for part in np.split(text, np.flatnonzero(text == EOS))] == documents


def test_another_rate_gives_a_new_build_of_the_same_files(mlm):
    before, after = mlm.build(), mlm.build_edited("recipe.mask_prob=0.4")

    assert (after["shards"]["built"], contents(after)) == (0, contents(before))
    assert records_id(after) != records_id(before)
    assert "mask_prob 0.15 → 0.4" in json.dumps(after, ensure_ascii=False)
    rates = [(next(read_records(each["path"]))["labels"] != -100).mean() for each in (before, after)]
    assert rates == pytest.approx([0.15, 0.4], abs=0.03)


@pytest.mark.parametrize(
    ("override", "phrase"),
    [
        ("tokenizer.path=gpt.json", "has no <mask> or [MASK]"),
        ("recipe.mask_token=</s>", "also occurs in the records"),
        ("recipe.mask_token=a", "also occurs in the records"),
        ("recipe.pad_token=<none>", "recipe.pad_token: '<none>' is not a token"),
        ("training.steps=1", "Set training.kind to transformers"),
    ],
)
def test_bad_settings_are_refused_before_any_record_is_written(mlm, override, phrase):
    byte_level_tokenizer().save(str(mlm.folder / "gpt.json"))

    result = mlm.on_spec("build", override)

    assert (result.status, phrase in result.err) == (2, True)
    assert not list(mlm.output.glob("store/records/*/*"))


@pytest.mark.parametrize(
    ("row", "column", "value", "fault"),
    [
        (0, 0, 9, "record 0 does not open"),
        (1, 2, 9, "record 1 does not close"),
        (0, 1, MASK, "record 0 holds a mask or sentinel token"),
        (0, 5, 0, "record 0 has an attention_mask"),
        (1, 3, 9, "record 1 has padding"),
        (2, 1, 9, "record 2 follows a padded record"),
    ],
)
def test_the_checker_names_each_fault(row, column, value, fault):
    last = [BOS, 7, EOS, PAD, 1, 1, 1, 0]
    rows = np.array([[BOS, 7, UNKNOWN, EOS, 1, 1, 1, 1], last, last], np.int32)
    sound, checker = (MlmRecipe(seq_len=4).row_checker(IDS) for _ in range(2))
    assert (sound.check(rows[:2]), sound.counts) == (None, {"tokens": 7, "unknown_tokens": 1})
    rows[row, column] = value

    assert (checker.check(rows[:2]) or checker.check(rows[2:])).startswith(fault)
