"""Any texts through a recipe, from the corpus's files to records that must pass its checks and decode as written."""

import io
import itertools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fuzz.target import Target, outcome_of, rewrite, texts_of
from pretrain_ops.containers import container_for
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.notes import Notes
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.recipes import recipe_class
from pretrain_ops.recipes.base import Part, Recipe, ShardTooSmall, rows_to_check
from pretrain_ops.recipes.origins import Origins
from pretrain_ops.recipes.protocols import DrawsNoise
from pretrain_ops.records.batches import as_batch
from pretrain_ops.records.schema import Rows
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.loading import open_tokenizer
from tests.containers.test_conformance import as_lists
from tests.recipes import plain_bert, plain_xlnet
from tests.recipes.examples import tokenizer_trained_for, wordpiece_vocabulary
from tests.samples import english_lines
from tests.tokenization.models import trained
from tests.tokenization.wordpiece_samples import FRAGMENTS

_PARTS = [*FRAGMENTS, *["\n", "\n\n", " ", ". The ", " the class of an object "] * 8, "<mask>", "<|endoftext|>"]
_Reference = Callable[[Any, list[bytes], int], object]


def bert(folder: Path) -> Target:
    def plain(recipe: Any, contents: list[bytes], seed: int) -> object:
        settings = recipe.model_copy(update={"random_seed": seed})
        return plain_bert.plain_records(map(bytes.decode, contents), wordpiece_vocabulary().splitlines(), settings)

    choices = {"max_seq_length": [5, 12, 70], "do_whole_word_mask": [False, True], "split_long_lines": [False, True]}
    return _target(folder, _variants("bert", _wordpiece(), dupe_factor=[2], **choices), plain=plain)


def xlnet(folder: Path) -> Target:
    def plain(recipe: Any, contents: list[bytes], seed: int) -> object:
        return plain_xlnet.records(contents, model.processor, recipe, seed)

    choices = {"seq_len": [8, 18], "uncased": [False, True], "split_long_lines": [False, True]}
    variants = _variants("xlnet", model := trained(), bsz_per_host=[2], keep_accents=[False], **choices)
    return _target(folder, variants, plain=plain)


def decoder_rows(folder: Path) -> Target:
    model = open_tokenizer(tokenizer_trained_for("mlm"), "tokenizer.json")
    choices = {"bos_token": ["auto", None], "special_tokens": ["text", "parse"]}
    packed = _variants("packed", model, seq_len=[2, 13], packing=["concat", "best_fit"], **choices)
    return _target(folder, packed + _variants("tokens", model, **choices))


def noised_rows(folder: Path) -> Target:
    masking, spans = (open_tokenizer(tokenizer_trained_for(kind), kind) for kind in ("mlm", "span_corruption"))
    variants = _variants("mlm", masking, seq_len=[4, 19], mask_prob=[0.15, 1], whole_word=[False, True])
    choices = {"input_length": [8, 33], "noise_density": [0.15, 0.5], "mean_span_length": [1, 3]}
    return _target(folder, variants + _variants("span_corruption", spans, **choices))


def tapas(folder: Path) -> Target:
    """A text's first line goes with its table, and the others are the table's rows, with spaces between the cells."""

    def as_table(text: str) -> str:
        question, header, *rows = [*text.split("\n"), ""]
        cells = [(row.split(" ") + [""] * 3)[:3] for row in (header, *rows)]
        return json.dumps({"id": "table", "header": cells[0], "rows": cells[1:], "texts": [question]})

    choices = {"max_seq_length": [12, 40], "min_question_length": [1], "max_question_length": [4], "dupe_factor": [2]}
    return _target(folder, _variants("tapas", _wordpiece(), **choices), as_json=as_table)


def labelled(folder: Path) -> Target:
    def as_row(text: str) -> str:
        first, _, second = text.partition("\n")
        return json.dumps({"text": first, "text_b": second, "label": "a"})

    choices = {"max_seq_length": [6, 20], "masked_lm_prob": [0, 0.3], "labels": [["a", "b"]]}
    variants = _variants("labelled", _wordpiece(), **choices)
    return _target(folder, variants, as_json=as_row)


def _wordpiece() -> Tokenizer:
    return open_tokenizer(wordpiece_vocabulary().encode(), "vocab.txt")


def _variants(kind: str, tokenizer: Tokenizer, **choices: Sequence[object]) -> list[tuple[Recipe, Tokenizer]]:
    """Make a recipe for each combination of the settings."""
    combinations = (dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))
    recipes = (recipe_class(kind).model_validate(each) for each in combinations)
    corpus = {"sentences": "line"}
    return [(each.model_copy(update=each.implied_settings(tokenizer, corpus)), tokenizer) for each in recipes]


def _target(
    folder: Path,
    variants: list[tuple[Recipe, Tokenizer]],
    plain: _Reference | None = None,
    as_json: Callable[[str], str] | None = None,
) -> Target:
    """An input's first byte chooses the variant, its second the seed and the format. Each text is a file."""
    path = folder / ("corpus.jsonl" if as_json else "corpus.txt")
    special_ids = [recipe.check_tokenizer(tokenizer) for recipe, tokenizer in variants]

    def check(data: bytes) -> str:
        choice, seed = sum(data[:1]) % len(variants), sum(data[1:2])
        recipe, tokenizer = variants[choice]
        try:
            pieces = [_read(recipe, path, (as_json or str)(text)) for text in texts_of(data[2:], _PARTS)[:8]]
            records = _records(recipe, tokenizer, special_ids[choice], pieces, seed)
        except (InputError, ShardTooSmall) as error:
            return outcome_of(error)[:80]
        if plain and not recipe.model_dump()["split_long_lines"]:  # The originals never split a line.
            assert records == plain(recipe, [piece.content for piece in pieces], seed)
        return f"variant {choice}, {len(records).bit_length()} bits of records"

    texts = [b"\0" + "\n".join([*english_lines()[:3], "", *english_lines()[3:5]]).encode(), b"\1" + bytes(range(255))]
    return Target([bytes([choice, text[0]]) + text for choice in range(len(variants)) for text in texts], check)


def _read(recipe: Recipe, path: Path, text: str) -> Piece:
    rewrite(path, text.encode())
    reader: Any = recipe.reader() or recipe.text_reader(TextReader(format="auto" if path.suffix != ".txt" else "text"))
    members = reader.members(str(path), 1 << 20, Notes())
    return Piece(b"".join(document.content for member in members for document in member.documents), str(path))


def _records(recipe: Recipe, tokenizer: Tokenizer, special_ids: Any, pieces: list[Piece], seed: int) -> list[Any]:
    schema, checker = recipe.features(tokenizer.vocab_size), recipe.row_checker(special_ids)
    container = container_for("arrayrecord" if seed % 2 else "tfrecord")
    prepared, records = recipe.prepare(pieces, tokenizer, special_ids), []
    made: Any = recipe.make_rows(prepared, Part("train", 0, seed), Tally(), Origins())
    for rows in made:
        written = as_lists([rows], schema)
        content = b"".join(bytes(chunk) for chunk, _ in container.write(iter([rows]), schema))
        read = as_lists(container.read(io.BytesIO(content), schema), schema)
        assert repr(read) == repr(written)  # A NaN does not equal itself.
        assert (problem := checker.check(rows_to_check(rows, schema))) is None, problem
        if isinstance(recipe, DrawsNoise):
            noise = recipe.noise(tokenizer.vocab_size, special_ids)
            noised = noise.apply(as_batch(rows, schema), np.arange(len(written)) + seed)
            for feature in noise.features:
                assert ((noised[feature.name] >= feature.least) & (noised[feature.name] < feature.limit)).all()
        records += rows.table.tolist() if isinstance(rows, Rows) else written
    return records
