"""XLNet behind the recipe interface."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import Part, RowChecker, ShardTooSmall, SpecialIds, shard_seed
from pretrain_ops.recipes.original_script import (
    SCRIPTS_FORMAT,
    FlagReport,
    HasOriginalScript,
    ScriptOutput,
    TrainerCall,
)
from pretrain_ops.recipes.protocols import DescribesTokens, HasFixedLayout, HasMinimumSize, TrainsTokenizer
from pretrain_ops.recipes.view import Text, View
from pretrain_ops.recipes.xlnet import names, trainer_flags, vocabulary
from pretrain_ops.recipes.xlnet.settings import EOD, SYMBOLS, XLNetSettings
from pretrain_ops.records.schema import Feature, Rows, Schema
from pretrain_ops.store.manifest import Manifest, source_blocks
from pretrain_ops.store.tally import Tally, add_by_reason

if TYPE_CHECKING:
    from pretrain_ops.kernels import Flags
    from pretrain_ops.recipes.origins import Origins
    from pretrain_ops.recipes.xlnet.sampling import Layout
    from pretrain_ops.recipes.xlnet.stream import Stream
    from pretrain_ops.records.record import Record
    from pretrain_ops.tokenization.ragged import Ragged
    from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel


class Shard(NamedTuple):
    stream: Stream
    starts_word: Flags
    tokenizer: SentencePieceModel
    layouts: list[Layout]


class XLNetRecipe(XLNetSettings, TrainsTokenizer, DescribesTokens, HasMinimumSize, HasFixedLayout, HasOriginalScript):
    output_version = 2
    record_format = SCRIPTS_FORMAT
    repeat_setting = "num_passes"
    tokenizer_kinds = ("spiece.model",)

    def implied_settings(self, tokenizer: SentencePieceModel, corpus: Mapping[str, Any]) -> dict[str, Any]:
        rules = self.normalisation if tokenizer.is_trained_here else vocabulary.normalisation_of(tokenizer)
        chosen = {
            **rules._asdict(),
            "reuse_len": self.half,
            "num_predict": self.predictions,
            "split_long_lines": self.from_raw_text and corpus["sentences"] != "line",
        }
        return {name: value for name, value in chosen.items() if getattr(self, name) is None}

    def check_tokenizer(self, tokenizer: SentencePieceModel) -> SpecialIds:
        vocabulary.check_symbols(tokenizer)
        vocabulary.warn_of_casing(tokenizer, self.normalisation.uncased)
        return {symbol: index for index, symbol in enumerate(SYMBOLS)}

    def boundary_tokens(self) -> dict[str, str | None]:
        return {"start": None, "end": SYMBOLS[EOD] if self.use_eod else None}

    def tokenizer_training_key(self) -> Any:
        return [vocabulary.TRAINING_OPTIONS, self.normalisation]

    def train_tokenizer(self, lines: Iterable[str], vocab_size: int, character_coverage: float) -> bytes:
        from pretrain_ops.recipes.xlnet.lines import normalise
        from pretrain_ops.tokenization.sentencepiece_training import train_model

        normalised = (normalise(" ".join(line.split()), self.normalisation) for line in lines)
        options = {**vocabulary.TRAINING_OPTIONS, "character_coverage": character_coverage}
        return train_model(normalised, vocab_size, options)

    def features(self, vocab_size: int) -> Schema:
        return (
            Feature("input", self.seq_len, vocab_size),
            Feature("is_masked", self.seq_len, 2),
            Feature("target", self.seq_len, vocab_size),
            Feature("seg_id", self.seq_len, 3),
            Feature("label", 1, 2),
        )

    def least_shard_tokens(self) -> int:
        # A batch is dropped when a B runs to its row's end, which it cannot do with reuse_len to spare.
        return self.strips * (self.seq_len + self.half)

    def count_tokens(self, pieces: Sequence[Piece], tokenizer: SentencePieceModel) -> int:
        from pretrain_ops.recipes.xlnet.stream import encoder_for
        from pretrain_ops.sharding.shard_text import as_lines

        lines = b"".join(map(as_lines, pieces)).decode().split("\n")[:-1]
        written = [line for line in lines if line.strip()]
        encoded = (
            encoder_for(tokenizer, self.normalisation).lines.encode(written)
            if self.from_raw_text
            else map(str.split, written)
        )
        tokens = sum(map(len, encoded))
        return tokens + (len(lines) - len(written)) * self.use_eod

    def check_token_count(self, tokens: int, qualifier: str = "") -> None:
        if tokens < self.strips * self.seq_len:
            raise InputError(f"The corpus is too small for one batch: {self._shortfall(f'{qualifier}{tokens}')}")

    def _shortfall(self, tokens: object) -> str:
        return (
            f"it has {tokens} tokens, and needs at least {self.strips * self.seq_len} ({self.strips} strips of "
            f"seq_len {self.seq_len}, for bsz_per_host {self.bsz_per_host}); {self.least_shard_tokens()} are sure to "
            "do. Add text, or lower recipe.bsz_per_host or recipe.seq_len."
        )

    def parts(self, shard_content: str | None) -> list[Part]:
        seed = shard_seed(self.seed, shard_content)
        return [Part("train", pass_id, seed + pass_id) for pass_id in range(self.num_passes)]

    def output_settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"num_passes", "seed"})

    def load_writer(self, tokenizer: SentencePieceModel) -> None:
        from pretrain_ops.recipes.xlnet import sampling, stream  # noqa: F401

        stream.encoder_for(tokenizer, self.normalisation)

    def prepare(self, pieces: Sequence[Piece], tokenizer: SentencePieceModel, special_ids: SpecialIds) -> Shard:
        from pretrain_ops.recipes.xlnet.stream import encoder_for

        encoder = encoder_for(tokenizer, self.normalisation)
        return Shard(encoder.stream(pieces, self), encoder.starts_word, tokenizer, [])

    def make_rows(self, prepared: Shard, part: Part, tally: Tally, origins: Origins) -> Iterator[Rows]:
        from pretrain_ops.recipes.xlnet.sampling import sample_pass
        from pretrain_ops.recipes.xlnet.text_counts import characters_of

        stream, starts_word, tokenizer, layouts = prepared
        left_out = yield from sample_pass(stream, self, starts_word, part.seed, origins, layouts)
        if len(left_out) == len(stream.tokens):
            raise ShardTooSmall(self._shortfall(len(stream.tokens)))
        tally.inputs += stream.tally.inputs
        tally.text.add(stream.tally.text)
        tally.text.cut += characters_of(left_out, tokenizer, self.from_raw_text)
        tally.add_unknown_words(stream.tally.unknown_words)
        add_by_reason(tally.dropped, stream.tally.dropped)

    def encode_sample(self, pieces: Sequence[Piece], tokenizer: SentencePieceModel) -> tuple[list[str], Ragged] | None:
        from pretrain_ops.recipes.xlnet.stream import encoder_for
        from pretrain_ops.sharding.passages import sample_passages
        from pretrain_ops.tokenization.ragged import Ragged

        if not self.from_raw_text:
            return None
        passages = [passage.replace("\r", "").replace("\n", " ") for passage in sample_passages(pieces)]
        return passages, Ragged.of(encoder_for(tokenizer, self.normalisation).lines.encode(passages))

    def file_name(self, part: Part, shard_index: int, shard_count: int) -> str:
        return names.records_name(self, part.split, shard_index, part.pass_id)

    def side_files(self, manifest: Manifest) -> dict[str, Any]:
        # The trainer looks for each file by its base name, so a build can be moved.
        infos = {
            f"tfrecords/{names.info_name(file.name)}": names.record_info(self, file.name, file.records)
            for file in manifest.files
        }
        tokenizer, sources = manifest.tokenizer, source_blocks(manifest.spec["corpus"]).values()
        paths = ",".join(path for source in sources for path in source["paths"])
        return {**infos, names.CORPUS_INFO: names.corpus_info(self, tokenizer.vocab_size, tokenizer.name, paths)}

    def record_order(self) -> dict[str, Any]:
        return {"batch_size": self.bsz_per_host, "backward_rows": [backward for _, backward in self.rows()]}

    def row_checker(self, special_ids: SpecialIds) -> RowChecker:
        from pretrain_ops.recipes.xlnet.checks import XLNetRowChecker

        return XLNetRowChecker(self)

    def view(self, record: Record, vocab_size: int) -> View:
        ids, b_start = record["input"], record["seg_id"].count(0)
        backward = record.index is not None and self.rows()[record.index % self.bsz_per_host][1]
        return View(
            ids=ids,
            parts=[
                Text("reused", range(self.half)),
                Text("A", range(self.half, b_start)),
                Text("B", range(b_start, len(ids))),
            ],
            targets={place: ids[place] for place, masked in enumerate(record["is_masked"]) if masked},
            padding=0,
            label="B follows A" if record["label"][0] else "B is random",
            values={"direction": ["backward, as bi_data asks of half the rows"]} if backward else {},
        )

    @classmethod
    def find_script_output(cls, path: str) -> tuple[list[ScriptOutput], list[str]]:
        from pretrain_ops.recipes.xlnet.script_output import find_script_output

        return find_script_output(path, cls.model_validate)

    def compare_flags(
        self, call: TrainerCall, folder: str | None, unknown_settings: frozenset[str] = frozenset()
    ) -> FlagReport:
        cores_known = "num_core_per_host" not in unknown_settings
        return trainer_flags.compare_flags(self, call, folder, cores_known)

    def trainer_warnings(self, command: Sequence[str], vocab_size: int) -> list[str]:
        return list(trainer_flags.trainer_warnings(self, command, vocab_size))


RECIPE = XLNetRecipe
