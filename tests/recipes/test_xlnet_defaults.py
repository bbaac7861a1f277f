"""The settings that a spec leaves open follow the vocabulary and the length, in every place that shows them."""

import json
from pathlib import Path

import pytest
import yaml

from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from tests.project import contents, read_features, record_files
from tests.samples import english_lines
from tests.tokenization.models import handmade, trained

AUTO = {"sentences": "auto"}


def pieces(*words):
    return handmade(dict.fromkeys(words, -1.0))


@pytest.mark.parametrize(
    ("words", "uncased", "keep_accents"),
    [
        (["a", "the", "£"], True, False),
        (["a", "The"], False, False),
        (["a", "schön"], True, True),
        (["हिन्दी"], True, True),
        (["が", "Ж"], False, True),
        (["한국어"], True, True),
    ],
)
def test_the_normalisation_follows_the_pieces(words, uncased, keep_accents):
    implied = XLNetRecipe().implied_settings(pieces(*words), AUTO)
    assert (implied["uncased"], implied["keep_accents"]) == (uncased, keep_accents)


def test_what_the_spec_says_stands():
    recipe = XLNetRecipe(uncased=True, keep_accents=False, num_predict=3, reuse_len=256)
    assert recipe.implied_settings(pieces("Schön"), {"sentences": "line"}) == {"split_long_lines": False}


@pytest.mark.parametrize(
    ("given", "predictions"),
    [({}, 85), ({"seq_len": 128}, 21), ({"seq_len": 2048}, 341), ({"mask_alpha": 8, "mask_beta": 2}, 128)],
)
def test_the_predictions_follow_the_length_and_the_rate(given, predictions):
    assert XLNetRecipe(**given).implied_settings(pieces("a"), AUTO)["num_predict"] == predictions


def test_a_cased_vocabulary_gets_cased_records_and_the_trainer_is_told(project):
    (project.folder / "cased.model").write_bytes(trained().content)
    project.configure(
        tokenizer={"path": "cased.model"},
        recipe={"kind": "xlnet", "bsz_per_host": 4, "seq_len": 64},
        training={"kind": "command", "command": ["sh", "-c", 'echo "$@" > flags', "-O", "{flags}", "--uncased=False"]},
    )
    assert project.on_spec("plan").json["estimate"]["records"]

    built, training = project.build(), project.on_spec("train")

    features = read_features(built)
    assert " The " in trained().spell(features["input"][:50].flatten().tolist())
    assert set(features["is_masked"].sum(axis=1)) == {10}
    assert ".seqlen-64.reuse-32.bi.alpha-6.beta-1.fnp-10." in record_files(built)[0].name
    info = json.loads(Path(built["path"], "corpus_info.json").read_text())
    assert (info["uncased"], info["reuse_len"], info["num_predict"]) == (False, 32, 10)
    assert (training.status, "other settings" in training.err) == (0, False)
    assert {"--uncased=False", "--reuse_len=32", "--num_predict=10"} < set(
        (project.folder / "flags").read_text().split()
    )
    assert project.on_spec("plan").json["shards"]["built"] == 0
    assert project.run("inspect", project.output).status == 0
    assert contents(project.build("recipe.uncased=false", "recipe.num_predict=10", "output=again")) == contents(built)


def test_a_vocabulary_that_the_template_trains_keeps_marks(project):
    words = ["मेल", "मूल", "कर्म", "करम", "がく", "かく", "schön", "schon"]
    project.write_corpus("".join(f"{line} {' '.join(words)}\n" for line in english_lines()[:600]))
    project.spec = yaml.safe_load(project.run("init", "xlnet").out)
    project.configure(tokenizer={"train": {"vocab_size": 300}})

    built = project.build()

    model = SentencePieceModel(next(Path(built["path"]).glob("spiece-*.model")).read_bytes(), "trained")
    assert " ".join(words) in model.spell(read_features(built)["input"][0].tolist())


def test_b_follows_a_in_a_corpus_of_paragraphs(project):
    project.write_corpus("".join(" ".join(english_lines()[at : at + 40]) + "\n" for at in range(0, 800, 40)))

    assert read_features(project.build())["label"].mean() > 0.2
    assert read_features(project.build("corpus.sentences=line", "output=lines"))["label"].mean() < 0.05


@pytest.mark.system
def test_the_exported_tokenizer_of_a_trained_vocabulary_keeps_marks_too(tmp_path):
    import transformers

    from pretrain_ops.recipes.tokenizer_files import tokenizer_files

    text, recipe = "Schön कर्म", XLNetRecipe(uncased=True, keep_accents=True)
    model = SentencePieceModel(recipe.train_tokenizer([*english_lines()[:300], *[text] * 50], 200, 1.0), "trained")
    for name, content in tokenizer_files(model, recipe.model_dump(), {}, None).items():
        (tmp_path / name).write_bytes(content)

    ids = transformers.AutoTokenizer.from_pretrained(tmp_path)(text).input_ids

    assert model.spell(ids) == " schön कर्म<sep><cls>"
