"""TAPAS behind the recipe interface."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from pretrain_ops.documents.corpus_reader import CorpusReader, Piece
from pretrain_ops.recipes.base import Part, RowChecker, SpecialIds
from pretrain_ops.recipes.original_script import FlagReport, HasOriginalScript, ScriptOutput, TrainerCall
from pretrain_ops.recipes.protocols import DescribesTokens
from pretrain_ops.recipes.tapas import features, trainer_flags, vocabulary
from pretrain_ops.recipes.tapas.input_warnings import input_warnings
from pretrain_ops.recipes.tapas.settings import SPLITS, TapasSettings
from pretrain_ops.recipes.view import Table, Text, View, masked_lm_targets, runs
from pretrain_ops.records.schema import Rows, Schema
from pretrain_ops.sharding.passages import PASSAGE_BYTES
from pretrain_ops.store.tally import Tally

if TYPE_CHECKING:
    from pretrain_ops.documents.document import Document
    from pretrain_ops.recipes.origins import Origins
    from pretrain_ops.recipes.tapas.interaction import Interaction
    from pretrain_ops.recipes.tapas.pieces import CellEncoder
    from pretrain_ops.recipes.tapas.tables import Cells, Split
    from pretrain_ops.records.record import Record
    from pretrain_ops.tokenization.ragged import Ragged
    from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary


_SAMPLED_TABLES = 4


class PreparedShard(NamedTuple):
    cells: Cells
    splits: dict[str, Split]
    encoder: CellEncoder
    special_ids: SpecialIds
    documents: list[list[Document]]


class TapasRecipe(TapasSettings, DescribesTokens, HasOriginalScript):
    output_version = 2
    repeat_setting = "dupe_factor"
    tokenizer_kinds = ("vocab.txt",)
    may_write_empty_files = True

    def implied_settings(self, tokenizer: WordPieceVocabulary, corpus: Mapping[str, Any]) -> dict[str, Any]:
        chosen = {**self.casing(tokenizer)._asdict(), "max_predictions_per_seq": self.predictions}
        return {name: value for name, value in chosen.items() if getattr(self, name) is None}

    def check_tokenizer(self, tokenizer: WordPieceVocabulary) -> SpecialIds:
        special_ids = vocabulary.special_ids(tokenizer)
        self.warn_of_casing(tokenizer)
        return special_ids

    def boundary_tokens(self) -> dict[str, str | None]:
        return {"start": vocabulary.CLS, "end": vocabulary.SEP}

    def reader(self) -> CorpusReader:
        from pretrain_ops.recipes.tapas.reader import InteractionReader

        return InteractionReader()

    def reading_settings(self) -> Any:
        return self.kind

    def features(self, vocab_size: int) -> Schema:
        return features.features(self, vocab_size)

    def parts(self, shard_content: str | None) -> list[Part]:
        # Each record is seeded by its interaction's id, so a shard needs no seed of its own.
        return [Part(split, 0, self.random_seed) for split in SPLITS]

    def output_settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"random_seed"})

    def load_writer(self, tokenizer: WordPieceVocabulary) -> None:
        from pretrain_ops.recipes.tapas import pieces, reader, sampling  # noqa: F401

        pieces.cell_encoder_for(tokenizer, self.casing(tokenizer))

    def prepare(
        self, pieces: Sequence[Piece], tokenizer: WordPieceVocabulary, special_ids: SpecialIds
    ) -> PreparedShard:
        from pretrain_ops.recipes.tapas.pieces import cell_encoder_for
        from pretrain_ops.recipes.tapas.reader import as_document, numbered_interactions
        from pretrain_ops.recipes.tapas.tables import prepare_tables

        def interactions() -> Iterator[Interaction]:
            for piece, own in zip(pieces, documents, strict=True):
                for line, interaction in numbered_interactions(piece):
                    own.append(as_document(line, interaction))
                    yield interaction

        documents: list[list[Document]] = [[] for _ in pieces]
        encoder = cell_encoder_for(tokenizer, self.casing(tokenizer))
        cells, splits = prepare_tables(interactions(), self, encoder, special_ids[vocabulary.EMPTY])
        return PreparedShard(cells, splits, encoder, special_ids, documents)

    def documents(self, pieces: Sequence[Piece], prepared: PreparedShard | None = None) -> Sequence[Sequence[Document]]:
        from pretrain_ops.recipes.tapas.reader import as_document, numbered_interactions

        if prepared:
            return prepared.documents
        return [[as_document(*each) for each in numbered_interactions(piece)] for piece in pieces]

    def encode_sample(self, pieces: Sequence[Piece], tokenizer: WordPieceVocabulary) -> tuple[list[str], Ragged]:
        """The sample is of the shard's first tables, since a table cannot be found without parsing those before it."""
        from pretrain_ops.recipes.tapas.pieces import cell_encoder_for
        from pretrain_ops.recipes.tapas.reader import read_interactions

        tables = islice(read_interactions(pieces), _SAMPLED_TABLES)
        groups = (group for table in tables for group in (table.texts, table.header, *table.rows[:2]))
        texts = [" ".join(" ".join(group)[:PASSAGE_BYTES].split()) for group in groups]
        encoder = cell_encoder_for(tokenizer, self.casing(tokenizer))
        # Neither [EMPTY] nor [UNK] gives any text back, and only the second is left out when ids are decoded.
        return texts, encoder.encode(texts, empty_id=tokenizer.ids[vocabulary.UNKNOWN])[0]

    def make_rows(self, prepared: PreparedShard, part: Part, tally: Tally, origins: Origins) -> Iterator[Rows]:
        from pretrain_ops.recipes.tapas.sampling import sample_split

        split = prepared.splits[part.split]
        # Each part's tally includes the shard's sample, which must be counted only once.
        for name, value in Tally.total([split.tally, tally] if part.split == "train" else [split.tally]):
            setattr(tally, name, value)
        origins.add_documents([1] * sum(map(len, prepared.documents)))
        origins.reasons |= split.reasons
        return sample_split(prepared.cells, split, self, prepared.encoder, prepared.special_ids, tally, origins)

    def row_checker(self, special_ids: SpecialIds) -> RowChecker:
        from pretrain_ops.recipes.tapas.checks import TapasRowChecker

        return TapasRowChecker(self, special_ids)

    def view(self, record: Record, vocab_size: int) -> View:
        size, row_ids = sum(record["input_mask"]), record["row_ids"]
        head = size - sum(record["segment_ids"])
        cells = runs(list(zip(row_ids, record["column_ids"], strict=True))[head:size], first=head)
        rows = [list(row) for _, row in groupby(cells, key=lambda cell: row_ids[cell.start])]
        return View(
            ids=record["input_ids"][:size],
            parts=[Text("text", range(head)), Table("table", rows)],
            targets=masked_lm_targets(record),
            padding=self.max_seq_length - size,
            values={"table_id": record["table_id"]},
        )

    def input_warnings(self, tally: Tally) -> list[str]:
        return list(input_warnings(self, tally))

    @classmethod
    def find_script_output(cls, path: str) -> tuple[list[ScriptOutput], list[str]]:
        from pretrain_ops.recipes.tapas.script_output import LOOSEST, find_records

        if not (found := find_records(path)):
            return [], []
        folder, names, settings = found
        any_id = 2**31
        return [ScriptOutput(cls(**settings), folder, any_id, dict.fromkeys(names), frozenset(LOOSEST))], []

    def compare_flags(
        self, call: TrainerCall, folder: str | None, unknown_settings: frozenset[str] = frozenset()
    ) -> FlagReport:
        return trainer_flags.compare_flags(self, call, folder)


RECIPE = TapasRecipe
