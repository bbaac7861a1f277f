"""A build's folder as `transformers.AutoTokenizer` loads it."""

import json
from pathlib import Path

import pytest

from pretrain_ops.store.output import Build
from pretrain_ops.tokenization.loading import load_stored
from tests.recipes.examples import set_up, tokenizer_trained_for
from tests.samples import english_lines, train_tokenizer

PLAIN, AWKWARD = "the statement is executed, and its value is returned.", "  In 1999  Zoë\nwrote ☃.\n"


def small(project, kind):
    set_up(project, kind)
    if kind in ("packed", "mlm", "span_corruption"):
        project.write_corpus("\n\n".join(english_lines()[:200]) + "\n")
    return project


def loaded(built):
    import transformers

    stored = Build(built["path"]).manifest().tokenizer
    own = load_stored(f"{built['path']}/{stored.name}", stored.key)
    return transformers.AutoTokenizer.from_pretrained(built["path"]), own, stored.special_ids


def test_a_build_without_the_files_is_sound_and_gets_them_back_and_gc_removes_them(project):
    folder = Path(small(project, "mlm").build()["path"])
    names = ("tokenizer.json", "tokenizer_config.json")
    for name in names:
        (folder / name).unlink()
    assert project.run("validate", folder).status == 0

    project.build()

    assert (folder / names[0]).read_bytes() == tokenizer_trained_for("mlm")
    assert json.loads((folder / names[1]).read_text())["mask_token"] == "<mask>"
    project.build_edited("recipe.seq_len=9", "keep=1")
    assert not folder.exists()


@pytest.mark.system
@pytest.mark.parametrize("kind", ["xlnet", "bert", "tapas", "labelled"])
def test_a_vocabulary_gives_our_ids_under_the_recipes_casing(project, kind):
    theirs, own, _ = loaded(small(project, kind).build())

    assert theirs.convert_tokens_to_ids(theirs.tokenize(PLAIN.upper())) == own.encode([PLAIN]).values.tolist()


@pytest.mark.system
@pytest.mark.parametrize(
    ("kind", "tokenizer", "before", "after"),
    [
        ("packed", {"train": {"kind": "byte_bpe", "vocab_size": 400}}, [], []),
        ("packed", {"train": {"vocab_size": 400}}, [], []),
        ("packed", {"path": "dropout.json"}, ["bos"], []),
        ("mlm", {"path": "tokenizer.json"}, ["bos"], ["eos"]),
        ("mlm", {"path": "spiece.model"}, [], ["eos"]),
        ("span_corruption", {"path": "tokenizer.json"}, [], ["eos"]),
    ],
)
def test_any_other_tokenizer_gives_our_ids_in_our_frame(project, kind, tokenizer, before, after):
    with_dropout = json.loads(tokenizer_trained_for("mlm")) | {"post_processor": None}
    with_dropout["model"]["dropout"] = 0.5
    (project.folder / "dropout.json").write_text(json.dumps(with_dropout), "utf-8-sig")
    (project.folder / "spiece.model").write_bytes(train_tokenizer(english_lines()[:200], 300))
    small(project, kind).configure(tokenizer=tokenizer)

    theirs, own, ids = loaded(project.build(*["recipe.bos_token=<s>"] * bool(before)))

    for text in (PLAIN, AWKWARD):
        assert theirs.encode(text) == [*map(ids.get, before), *own.encode([text]).values.tolist(), *map(ids.get, after)]
    assert len(theirs) == own.vocab_size
    for role in ids.keys() & {"bos", "eos", "pad", "mask"}:
        assert getattr(theirs, f"{role}_token_id") == ids[role]
