"""What is refused before TensorFlow is loaded."""

import json
import sys

import pytest

from tests.recipes.examples import wordpiece_vocabulary
from tests.training.builds import build_of

ENCODER = {"vocab_size": 1024, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
BERT = {"model_type": "bert", "intermediate_size": 64, **ENCODER}
TAPAS = BERT | {"model_type": "tapas"}
GPT2 = {"model_type": "gpt2", "vocab_size": 1024, "n_embd": 32, "n_layer": 1, "n_head": 2}
SWAPPED = wordpiece_vocabulary().replace("[CLS]\n[SEP]", "[SEP]\n[CLS]")
FITS = "needs the train extra"

CASES = {
    "bert": [
        ({"config.json": BERT, "vocab.txt": wordpiece_vocabulary()}, FITS),
        ({"config.json": BERT, "vocab.txt": wordpiece_vocabulary().replace("[unused0]", "[EMPTY]")}, FITS),
        ({"config.json": BERT}, "has no tokenizer, so its token ids cannot be checked"),
        ({}, "has no config.json"),
        ({"config.json": "[1]"}, "config.json is not a JSON object"),
        ({"config.json": GPT2}, "has the model_type gpt2, but bert records train bert"),
        ({"config.json": BERT | {"vocab_size": 100}}, "its vocabulary has 100 entries, but the records' has"),
        ({"config.json": BERT | {"max_position_embeddings": 16}}, "Set recipe.max_seq_length to 16 or less"),
        ({"config.json": BERT | {"type_vocab_size": 1}}, "it has 1 token type"),
        ({"config.json": BERT | {"position_embedding_type": "relative_key"}}, "position_embedding_type: Input should"),
        ({"config.json": BERT, "vocab.txt": SWAPPED}, "in 2 ids, such as 3, which is '[CLS]' in the records"),
        (
            {
                "config.json": BERT,
                "vocab.txt": wordpiece_vocabulary() + "Paris\n",
                "tokenizer_config.json": {"do_lower_case": False},
            },
            "trained on cased text, but the records are lower-cased. Set recipe.do_lower_case to false",
        ),
        (
            {
                "config.json": BERT,
                "vocab.txt": wordpiece_vocabulary(),
                "tokenizer_config.json": {"do_lower_case": False},
            },
            FITS,  # Like bert-base-chinese, it could not spell a capital.
        ),
    ],
    "tapas": [
        ({"config.json": TAPAS}, FITS),
        ({"config.json": BERT}, FITS),
        ({"config.json": TAPAS | {"type_vocab_sizes": [3, 256, 8, 2, 256, 256, 10]}}, "recipe.max_row_id to 7 or less"),
        ({"config.json": TAPAS | {"type_vocab_sizes": [3]}}, "it has 1 token types"),
    ],
    "packed": [
        ({"config.json": GPT2 | {"n_positions": 49}}, "Set recipe.seq_len to 49 or less"),
        ({"config.json": GPT2, "vocab.txt": wordpiece_vocabulary()}, "trained with another tokenizer"),
    ],
}


@pytest.mark.parametrize("kind", CASES)
def test_published_weights_are_checked_against_the_data(project, kind, monkeypatch):
    build_of(project, kind)
    monkeypatch.setitem(sys.modules, "keras", None)
    for number, (files, message) in enumerate(CASES[kind]):
        folder = project.folder / f"model-{number}"
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

        result = project.on_spec("train", f"training.model=./{folder.name}")

        assert result.status == 2
        assert message in result.err
    assert not (project.output / "models").exists()


def test_there_is_nothing_to_export_before_training(project):
    build_of(project, "packed")

    result = project.run("export", project.spec_path, "--weights", project.folder / "exported")

    assert result.status == 2
    assert "Run `pretrain-ops train` first" in result.err
