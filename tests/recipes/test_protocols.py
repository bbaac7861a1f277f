"""The stages ask for a protocol by `isinstance`, so a method without its protocol would never be called."""

import inspect

import pytest

from pretrain_ops.recipes import KINDS, CustomRecipe, protocols, recipe_class
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.original_script import HasOriginalScript

PROTOCOLS = [
    HasOriginalScript,
    *(each for each in vars(protocols).values() if Recipe in getattr(each, "__bases__", ())),
]


@pytest.mark.parametrize("recipe", [*map(recipe_class, KINDS), CustomRecipe])
def test_a_recipe_inherits_from_each_protocol_whose_methods_it_has(recipe):
    for protocol in PROTOCOLS:
        own = {name for name, _ in inspect.getmembers(protocol, inspect.isroutine) if not hasattr(Recipe, name)}
        assert own
        assert any(hasattr(recipe, name) for name in own) == issubclass(recipe, protocol), protocol.__name__
