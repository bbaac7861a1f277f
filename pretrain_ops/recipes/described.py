"""A build of a user's own recipe, as its manifest describes it. A manifest is data, so it never has code imported."""

from typing import Any, NoReturn

from pydantic import ConfigDict

from pretrain_ops.recipes.custom import CustomRecipe
from pretrain_ops.records.schema import Feature, Schema
from pretrain_ops.store.manifest import Manifest


class DescribedRecipe(CustomRecipe):
    model_config = ConfigDict(extra="allow")

    _features: Schema = ()

    @classmethod
    def of(cls, manifest: Manifest) -> "DescribedRecipe":
        recipe = cls.model_construct(**manifest.spec["recipe"])
        recipe._features = [Feature(**feature) for feature in manifest.features]
        return recipe

    def features(self, vocab_size: int) -> Schema:
        return self._features

    def make_records(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError(f"{self.kind} was loaded from a manifest, so it can read records but not write them")
