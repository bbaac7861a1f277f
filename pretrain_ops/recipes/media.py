"""What the recipes for TensorFlow Datasets' audio and video share: no tokenizer, and the files that it opens."""

from abc import abstractmethod
from collections.abc import Sequence
from importlib import metadata
from typing import Any, ClassVar

from pretrain_ops.distribution import install_advice
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.base import OwnTokenizer, Part, SpecialIds
from pretrain_ops.recipes.protocols import HasFixedLayout
from pretrain_ops.store.manifest import Manifest

Node = dict[str, Any]
"""A feature as `features.json` describes it."""


def node(class_name: str, **description: Any) -> Node:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{class_name}", **description}


def shape(*dimensions: int) -> dict[str, list[str]]:
    return {"dimensions": list(map(str, dimensions))} if dimensions else {}


def tensor(dtype: str, *dimensions: int, encoding: str = "none") -> Node:
    return node("tensor_feature.Tensor", tensor={"shape": shape(*dimensions), "dtype": dtype, "encoding": encoding})


TEXT = node("text_feature.Text", text={})


class Unusable(Exception):
    """The message is the reason under which a segment or a trajectory is counted as dropped."""


class MediaRecipe(HasFixedLayout):
    tfds_version: ClassVar[str]

    record_format = "tfrecord"
    tokenizer_kinds = ()
    reads_sentences = False
    can_be_mixed = False
    may_write_empty_files = True  # A shard may be one talk, and that may be dropped.

    @abstractmethod
    def tfds_features(self) -> dict[str, Node]: ...

    @abstractmethod
    def tfds_facts(self, manifest: Manifest) -> dict[str, Any]:
        """Return what its `dataset_info.json` has beyond that of any dataset."""

    def check_installed(self) -> None:
        for name in self.requirements:
            try:
                metadata.version(name)
            except metadata.PackageNotFoundError:
                raise InputError(f"recipe.kind: {self.kind} needs {name}. {install_advice('media')}.") from None

    def check_tokenizer(self, tokenizer: OwnTokenizer) -> SpecialIds:
        return {}

    def parts(self, shard_content: str | None) -> list[Part]:
        return [Part("train", pass_id=0, seed=0)]

    def output_settings(self) -> dict[str, Any]:
        return self.model_dump()

    def prepare(self, pieces: Sequence[Piece], tokenizer: OwnTokenizer, special_ids: SpecialIds) -> Sequence[Piece]:
        return pieces

    def file_name(self, part: Part, shard_index: int, shard_count: int) -> str:
        return f"{self.kind}-{part.split}.tfrecord-{shard_index:05}-of-{shard_count:05}"

    def side_files(self, manifest: Manifest) -> dict[str, Any]:
        splits = [
            {
                "name": split,
                "shardLengths": [str(file.records) for file in manifest.files if file.split == split],
                "numBytes": str(sum(file.bytes for file in manifest.files if file.split == split)),
            }
            for split in dict.fromkeys(file.split for file in manifest.files)
        ]
        info = {"name": self.kind, "version": self.tfds_version, "fileFormat": "tfrecord", "splits": splits}
        features = node("features_dict.FeaturesDict", featuresDict={"features": self.tfds_features()})
        return {"tfrecords/dataset_info.json": info | self.tfds_facts(manifest), "tfrecords/features.json": features}
