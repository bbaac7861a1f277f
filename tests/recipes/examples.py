"""A small project for each recipe."""

import functools
import json
from collections import Counter

from pretrain_ops.recipes import KINDS, recipe_class
from pretrain_ops.tokenization.byte_bpe_training import train_byte_bpe
from tests.media.trees import use, write_talks, write_trajectories
from tests.project import SMALL_XLNET
from tests.samples import byte_level_tokenizer, english_lines


@functools.cache
def wordpiece_vocabulary():
    text = " ".join(english_lines()).lower()
    letters = sorted(set(text) - {" "})
    words = [word for word, _ in Counter(text.split()).most_common(700) if word.isalpha() and len(word) > 1]
    specials = ["[PAD]", "[unused0]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return "".join(f"{entry}\n" for entry in [*specials, *letters, *(f"##{letter}" for letter in letters), *words])


def tables(first, last):
    for number, line in enumerate(english_lines()[first:last], first):
        rows = [[word, str(number * len(word)), f"may {len(word) % 28 + 1}"] for word in line.split()[:6]]
        texts = ["a table of words from the language reference", line]
        yield json.dumps({"id": f"table-{number}", "header": ["word", "number", "day"], "rows": rows, "texts": texts})


def _xlnet(project):
    project.configure(recipe=SMALL_XLNET)


def _bert(project):
    (project.folder / "vocab.txt").write_text(wordpiece_vocabulary())
    project.configure(recipe={"kind": "bert", "dupe_factor": 2}, tokenizer={"path": "vocab.txt"})


def _tapas(project):
    _bert(project)
    project.write_corpus(*("\n".join(tables(first, first + 300)) + "\n" for first in (0, 300, 600)), suffix="jsonl")
    project.configure(recipe={"kind": "tapas", "dupe_factor": 2}, corpus={"paths": ["corpus"], "shard_mb": 0.1})


def _labelled(project):
    _bert(project)
    rows = [{"text": line, "label": "long" if len(line) > 70 else "short"} for line in english_lines()[:3000]]
    project.write_corpus(*("\n".join(map(json.dumps, rows[part::3])) for part in range(3)), suffix="jsonl")
    recipe = {"kind": "labelled", "max_seq_length": 32, "masked_lm_prob": 0.15}
    project.configure(recipe=recipe, corpus={"paths": ["corpus"], "shard_mb": 0.05})


def _packed(project):
    byte_level_tokenizer().save(str(project.folder / "tokenizer.json"))
    project.configure(recipe={"kind": "packed", "seq_len": 50}, tokenizer={"path": "tokenizer.json"})


@functools.cache
def tokenizer_trained_for(kind):
    return train_byte_bpe(english_lines()[:500], 900, recipe_class(kind)().byte_bpe_tokens())


def _mlm(project):
    (project.folder / "tokenizer.json").write_bytes(tokenizer_trained_for("mlm"))
    project.configure(recipe={"kind": "mlm", "seq_len": 128}, tokenizer={"path": "tokenizer.json"})


def _span_corruption(project):
    (project.folder / "tokenizer.json").write_bytes(tokenizer_trained_for("span_corruption"))
    project.configure(recipe={"kind": "span_corruption", "input_length": 128}, tokenizer={"path": "tokenizer.json"})


def _tokens(project):
    _packed(project)
    project.configure(recipe={"kind": "tokens"})


def _documents(project):
    project.configure(recipe={"kind": "documents"}, tokenizer=None)


def _tedlium(project):
    write_talks(project.folder / "talks", 6)
    use(project, "tedlium", "talks", shard_mb=0.05)


def _robonet(project):
    write_trajectories(project.folder / "hdf5", 12)
    use(project, "robonet", "hdf5", shard_mb=0.04)


MEDIA = {"tedlium": _tedlium, "robonet": _robonet}
NOISED = {"mlm": _mlm, "span_corruption": _span_corruption}
TEXT_KINDS = [kind for kind in KINDS if kind not in MEDIA]


def set_up(project, kind):
    plain = {"xlnet": _xlnet, "bert": _bert, "tapas": _tapas, "packed": _packed, "labelled": _labelled}
    (plain | {"tokens": _tokens, "documents": _documents} | NOISED | MEDIA)[kind](project)
    return project
