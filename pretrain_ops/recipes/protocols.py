"""What only some recipes can do. A recipe inherits from those that it has, and the stages ask with `isinstance`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pretrain_ops.recipes.base import OwnTokenizer, Part, Recipe, RowChecker, SpecialIds

if TYPE_CHECKING:
    from pretrain_ops.documents.corpus_reader import Piece
    from pretrain_ops.recipes.preparation import Preparation, WholeCorpus
    from pretrain_ops.recipes.view import View
    from pretrain_ops.records.batches import Batch
    from pretrain_ops.records.record import Record
    from pretrain_ops.records.schema import Indices, Schema
    from pretrain_ops.store.manifest import Manifest
    from pretrain_ops.tokenization.byte_bpe_training import SpecialTokens
    from pretrain_ops.tokenization.ragged import Ragged


class TrainsTokenizer(Recipe):
    """A spec with this recipe may have `tokenizer.train`."""

    @abstractmethod
    def tokenizer_training_key(self) -> Any:
        """Return JSON of the settings that `train_tokenizer` depends on."""

    @abstractmethod
    def train_tokenizer(self, lines: Iterable[str], vocab_size: int, character_coverage: float) -> bytes:
        """Return the tokenizer's file. The same lines must give the same bytes."""


class TrainsByteBpe(Recipe):
    """A spec with this recipe may have `tokenizer.train.kind: byte_bpe`, which is the default if it trains no other."""

    @abstractmethod
    def byte_bpe_tokens(self) -> SpecialTokens:
        """Name the special tokens that a new vocabulary gets."""


class DescribesTokens(Recipe):
    """The log and the report can say how this recipe turns text into tokens."""

    @abstractmethod
    def encode_sample(self, pieces: Sequence[Piece], tokenizer: OwnTokenizer) -> tuple[list[str], Ragged] | None:
        """Return a few passages of a shard, with the ids that the recipe gives them, or None if it has no text."""

    def boundary_tokens(self) -> dict[str, str | None]:
        """Name the tokens that the recipe puts at a text's `start` and `end`."""
        return {}


class PreparesCorpus(Recipe):
    """This recipe must see the whole corpus before any shard is written."""

    found_settings: ClassVar[tuple[str, ...]]
    """The settings that `prepare_corpus` fills in where the spec leaves them out."""

    @abstractmethod
    def other_inputs(self) -> list[str]:
        """List the files beside the corpus that `prepare_corpus` reads. Raise `InputError` if one is missing."""

    @abstractmethod
    def kept_settings(self, earlier: Mapping[str, Any], corpus: Mapping[str, Any]) -> dict[str, Any]:
        """Return the found settings that must stay as in the latest build's spec, given this spec's `corpus` block."""

    @abstractmethod
    def prepare_corpus(self, corpus: WholeCorpus) -> Preparation: ...

    @abstractmethod
    def attach(self, prepared: Any, attachment: bytes) -> None:
        """Add a shard's attachment to what `prepare` gave. The sample for an estimate has none."""


class HasMinimumSize(Recipe):
    """A shard with too little text gives this recipe no records, so shards are joined until each has enough."""

    @abstractmethod
    def least_shard_tokens(self) -> int:
        """Return a number of tokens with which a shard is sure to give records."""

    @abstractmethod
    def count_tokens(self, pieces: Sequence[Piece], tokenizer: OwnTokenizer) -> int: ...

    @abstractmethod
    def check_token_count(self, tokens: int, qualifier: str = "") -> None:
        """Raise `InputError` if a corpus with so few tokens can give no records."""


class HasFixedLayout(Recipe):
    """Another program reads this recipe's builds, and fixes their files' format, names and order."""

    record_format: ClassVar[str]

    @abstractmethod
    def file_name(self, part: Part, shard_index: int, shard_count: int) -> str: ...

    @abstractmethod
    def side_files(self, manifest: Manifest) -> dict[str, Any]:
        """Return the other files that it expects, by their paths in a build. All but a string is written as JSON."""

    def record_order(self) -> dict[str, Any]:
        """Say what a reader must know of the records' order."""
        return {}


class ChecksRowOrder(Recipe):
    """This recipe's `row_checker` also judges where in its file a row stands, which a shuffle changes."""

    @abstractmethod
    def shuffled_row_checker(self, special_ids: SpecialIds) -> RowChecker:
        """Return a checker that judges each row by itself."""


class Noise(Protocol):
    """Turns stored records into a model's inputs and labels. It must survive pickling."""

    features: Schema
    """The features of the batches that `apply` gives."""

    def apply(self, batch: Batch, keys: Indices) -> Batch:
        """A row's result must depend on nothing but that row and its key."""


class DrawsNoise(Recipe):
    """This recipe stores its text whole, and the readers corrupt it anew in each epoch."""

    @abstractmethod
    def noise_settings(self) -> dict[str, Any]:
        """Return the settings that decide the noise. A change to them gives a new build, even with the same records."""

    @abstractmethod
    def noise(self, vocab_size: int, special_ids: SpecialIds) -> Noise: ...

    @abstractmethod
    def view_with_noise(self, record: Record, vocab_size: int, special_ids: SpecialIds) -> View:
        """Show a record with one draw of the noise."""


class NamesDocuments(Recipe):
    """This recipe writes each document's id, source and metadata, so those and the spec's folder are in its keys."""

    @classmethod
    @abstractmethod
    def completed(cls, block: Mapping[str, Any], metadata: Sequence[str]) -> dict[str, Any]:
        """Fill in the spec's `recipe` block, given the fields that its sources keep. Raise `ValueError` on a misfit."""


class HasOwnCode(Recipe):
    """This recipe's code lies outside the package, so workers must be sent it."""

    @abstractmethod
    def own_code(self) -> Mapping[str, bytes]:
        """Return the source files, by their paths from the import root."""


class Distils(Recipe):
    """This recipe's records train a teacher, or a student that learns from a teacher's predictions."""

    @abstractmethod
    def can_teach(self) -> bool:
        """Tell whether a model that is trained on these records has predictions to export."""

    @abstractmethod
    def teacher_export(self) -> str | None:
        """Return the location of the predictions that go into the records, if there are any."""


def side_files_of(recipe: Recipe, manifest: Manifest) -> dict[str, Any]:
    return recipe.side_files(manifest) if isinstance(recipe, HasFixedLayout) else {}


def record_order_of(recipe: Recipe) -> dict[str, Any]:
    return recipe.record_order() if isinstance(recipe, HasFixedLayout) else {}


def noise_settings_of(recipe: Recipe) -> dict[str, Any]:
    return recipe.noise_settings() if isinstance(recipe, DrawsNoise) else {}


def view_of(recipe: Recipe, record: Record, vocab_size: int, special_ids: SpecialIds) -> View:
    if isinstance(recipe, DrawsNoise):
        return recipe.view_with_noise(record, vocab_size, special_ids)
    return recipe.view(record, vocab_size)


def own_code_of(recipe: Recipe) -> Mapping[str, bytes]:
    return recipe.own_code() if isinstance(recipe, HasOwnCode) else {}


def teacher_export_of(recipe: Recipe) -> str | None:
    return recipe.teacher_export() if isinstance(recipe, Distils) else None
