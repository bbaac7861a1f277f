"""Labelled records behind the recipe interface."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from typing import TYPE_CHECKING, Any

from pretrain_ops.distribution import install_advice
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, RowChecker, SpecialIds, shard_seed
from pretrain_ops.recipes.labelled.settings import LabelledSettings
from pretrain_ops.recipes.labelled.view import view_of
from pretrain_ops.recipes.protocols import DescribesTokens, Distils, PreparesCorpus, TrainsTokenizer
from pretrain_ops.recipes.view import View
from pretrain_ops.records.schema import Rows
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import source_blocks
from pretrain_ops.store.tally import Tally
from pretrain_ops.tokenization.wordpiece_casing import casing_for_training
from pretrain_ops.tokenization.wordpiece_vocabulary import UNKNOWN, WordPieceVocabulary

if TYPE_CHECKING:
    from pretrain_ops.documents.document import Document
    from pretrain_ops.documents.text import TextReader
    from pretrain_ops.recipes.labelled.reader import RowReader
    from pretrain_ops.recipes.labelled.writing import ShardWriter
    from pretrain_ops.recipes.origins import Origins
    from pretrain_ops.recipes.preparation import Preparation, WholeCorpus
    from pretrain_ops.records.record import Record
    from pretrain_ops.tokenization.ragged import Ragged


_OF_TEXT = {"word_splitter", "to_simplified", "to_half_width"}


class LabelledRecipe(LabelledSettings, TrainsTokenizer, PreparesCorpus, Distils, DescribesTokens):
    can_be_curated = False
    output_version = 2
    repeat_setting = "dupe_factor"
    tokenizer_kinds = ("vocab.txt",)
    reads_sentences = False
    unread_corpus_keys = ("text_field", "id_field", "metadata", "documents")
    found_settings = ("labels", "domains", "feature_size", "has_text_b")

    @property
    def requirements(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("jieba",) * (self.word_splitter == "jieba") + ("opencc",) * self.to_simplified

    def versions(self) -> dict[str, str]:
        try:
            return {name: metadata.version(name) for name in self.requirements}
        except metadata.PackageNotFoundError as error:
            raise InputError(
                f"recipe: `word_splitter: jieba` and `to_simplified` need the chinese extra ({error}). "
                f"{install_advice('chinese')}."
            ) from error

    def implied_settings(self, tokenizer: WordPieceVocabulary, corpus: Mapping[str, Any]) -> dict[str, Any]:
        chosen: dict[str, Any] = self.casing(tokenizer)._asdict()
        if self.masked_lm_prob:
            chosen["max_predictions_per_seq"] = self.predictions
        return {name: value for name, value in chosen.items() if getattr(self, name) is None}

    def _unknown_token(self, tokenizer: WordPieceVocabulary) -> str:
        return "<unk>" if self.word_splitter == "jieba" and "<unk>" in tokenizer.ids else UNKNOWN

    def check_tokenizer(self, tokenizer: WordPieceVocabulary) -> SpecialIds:
        self.versions()
        is_jieba, unknown = self.word_splitter == "jieba", self._unknown_token(tokenizer)
        markers = [] if self.layout == "student" else ["[CLS]", "[SEP]"]
        special_ids = tokenizer.require([unknown, *markers, *(["[MASK]"] if self.masked_lm_prob else [])])
        if self.layout == "student" and tokenizer.entries[0] not in ("[PAD]", "<pad>"):
            raise InputError(
                f"{tokenizer.origin} starts with {tokenizer.entries[0]!r}, but a student takes id 0 for padding. "
                "Put [PAD] or <pad> on its first line."
            )
        if not is_jieba:
            self.warn_of_casing(tokenizer)
        return {UNKNOWN if name == unknown else name: index for name, index in special_ids.items()}

    def boundary_tokens(self) -> dict[str, str | None]:
        return {"start": None, "end": None} if self.layout == "student" else {"start": "[CLS]", "end": "[SEP]"}

    def tokenizer_training_key(self) -> Any:
        lowers, strips = casing_for_training(self.do_lower_case, self.strip_accents)
        # In the keys of kept vocabularies, None says that marks follow the case. jieba never strips them.
        follows_case = strips == lowers or self.word_splitter == "jieba"
        casing = {"do_lower_case": lowers, "strip_accents": None if follows_case else strips}
        return casing | self.model_dump(include=_OF_TEXT)

    def train_tokenizer(self, lines: Iterable[str], vocab_size: int, character_coverage: float) -> bytes:
        from pretrain_ops.recipes.labelled.words import converted, jieba_vocabulary
        from pretrain_ops.tokenization.wordpiece_training import count_words, train_vocabulary

        self.versions()
        lines = (converted(line, self) for line in lines)
        casing = casing_for_training(self.do_lower_case, self.strip_accents)
        if self.word_splitter == "jieba":
            return jieba_vocabulary(lines, casing.do_lower_case, vocab_size)
        return train_vocabulary(count_words(lines, *casing), vocab_size, character_coverage)

    def text_reader(self, text: TextReader) -> RowReader:
        from pretrain_ops.recipes.labelled.reader import RowReader

        if text.format == "raw":
            raise InputError("corpus.format: the labelled recipe reads rows, so it cannot be raw. Set it to auto.")
        return RowReader(text, self, needs_labels=not self.teacher)

    def reading_settings(self) -> Any:
        return [
            self.kind,
            self.layout,
            self.label_type,
            self.label_separators,
            bool(self.teacher),
            self.lists_minus_one,
        ]

    def can_teach(self) -> bool:
        return self.layout != "student"

    def teacher_export(self) -> str | None:
        return self.teacher

    def other_inputs(self) -> list[str]:
        if self.teacher and not files.is_file(self.teacher):
            raise InputError(
                f"recipe.teacher: {self.teacher} is not a file. Train the teacher and run `pretrain-ops export` on "
                "its spec, which writes predictions.tfrecord into its output folder, and name that file."
            )
        return [self.teacher] if self.teacher else []

    def kept_settings(self, earlier: Mapping[str, Any], corpus: Mapping[str, Any]) -> dict[str, Any]:
        kept, had, has = {}, source_blocks(earlier["corpus"]), source_blocks(corpus)
        for key, role in (("labels", "label"), ("domains", "domain")):
            before, now = ({(each.get("columns") or {}).get(role, role) for each in of.values()} for of in (had, has))
            is_same = bool(before & now) and earlier["recipe"]["label_type"] == self.label_type
            if is_same and earlier["recipe"][key] and not getattr(self, key):
                kept[key] = earlier["recipe"][key]
        return kept

    def prepare_corpus(self, corpus: WholeCorpus) -> Preparation:
        from pretrain_ops.recipes.labelled.whole_corpus import prepare_corpus

        columns = (self.text_reader(source.text).column("label") for source in corpus.sources.values())
        return prepare_corpus(self, next(filter(None, columns), None), corpus)

    def parts(self, shard_content: str | None) -> list[Part]:
        return [Part("train", 0, shard_seed(self.random_seed, shard_content) if self.masked_lm_prob else 0)]

    def output_settings(self) -> dict[str, Any]:
        # What the teacher said is in each shard's attachment, wherever its file lies.
        return {**self.model_dump(exclude={"random_seed"}), "teacher": bool(self.teacher)}

    def load_writer(self, tokenizer: WordPieceVocabulary) -> None:
        from pretrain_ops.recipes.labelled import words, writing  # noqa: F401

        words.tokenise(["字"], self.model_copy(update={"char_len": None}), tokenizer, {UNKNOWN: 0})

    def prepare(self, pieces: Sequence[Piece], tokenizer: WordPieceVocabulary, special_ids: SpecialIds) -> ShardWriter:
        from pretrain_ops.recipes.labelled.rows import rows_of
        from pretrain_ops.recipes.labelled.writing import ShardWriter

        return ShardWriter(rows_of(pieces), self, tokenizer, special_ids)

    def encode_sample(self, pieces: Sequence[Piece], tokenizer: WordPieceVocabulary) -> tuple[list[str], Ragged]:
        from pretrain_ops.recipes.labelled.rows import sample_texts
        from pretrain_ops.recipes.labelled.words import tokenise

        texts, plain = sample_texts(pieces), self.model_copy(update={"char_len": None})
        tokens = tokenise(texts, plain, tokenizer, {UNKNOWN: tokenizer.ids[self._unknown_token(tokenizer)]})
        return texts, tokens.texts._replace(values=tokens.ids[tokens.texts.values])

    def attach(self, prepared: ShardWriter, attachment: bytes) -> None:
        prepared.attach(attachment)

    def make_rows(self, prepared: ShardWriter, part: Part, tally: Tally, origins: Origins) -> Iterator[Rows]:
        return prepared.tables(part.seed, tally, origins)

    def documents(self, pieces: Sequence[Piece], prepared: Any = None) -> Sequence[Sequence[Document]]:
        from pretrain_ops.recipes.labelled.rows import as_documents

        return list(map(as_documents, pieces))

    def row_checker(self, special_ids: SpecialIds) -> RowChecker:
        from pretrain_ops.recipes.labelled.checks import LabelledRowChecker

        return LabelledRowChecker(self, special_ids)

    def view(self, record: Record, vocab_size: int) -> View:
        return view_of(record, self)

    def input_warnings(self, tally: Tally) -> list[str]:
        if not (truncated := tally.counts.get("truncated_texts")):
            return []
        return [
            f"{truncated:,} of {tally.counts['texts']:,} texts were truncated, by {tally.counts['truncated_tokens']:,} "
            f"tokens in all. To keep more, raise recipe.max_seq_length from {self.max_seq_length}."
        ]


RECIPE = LabelledRecipe
