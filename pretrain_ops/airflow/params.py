"""The settings that a trigger may change, as the fields of its form.

Only numbers, booleans and choices are offered, since free text could name a path, a program or code to import.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from airflow.sdk import Param

from pretrain_ops.errors import InputError
from pretrain_ops.settings import Settings, suggest
from pretrain_ops.spec import Spec
from pretrain_ops.spec.loading import make_spec

_ORIGIN = "The run's parameters"
_DOTTED_KEY = re.compile(r"\b(?:recipe|training|corpus|tokenizer|validation|runner)(?:\.[a-z_]+)+")
# These bound the settings that have no bound of their own. They widen if the spec's value lies outside.
_WIDEST, _WIDEST_BY_NAME = 2**31 - 1, {"learning_rate": 1, "weight_decay": 10, "epochs": 10_000}
_EXACT_IN_A_BROWSER = 2**53
# The form's spinner understands only inclusive bounds, so an exclusive bound is moved inward by this much.
_MARGIN = {"integer": 1, "number": 1e-9}


class _Field(NamedTuple):
    keys: tuple[str, ...]
    """The path of keys that leads to the setting in a spec."""
    value: Any
    rules: dict[str, Any]


def recipe_params(spec: Spec) -> dict[str, Param]:
    """Return the `params` for a DAG whose operators have `use_params`. The spec's values are the defaults."""
    params = {}
    for name, field in _fields(spec).items():
        # The form opens with the fields that have no section.
        section: dict[str, Any] = {} if field.keys[0] == "recipe" else {"section": field.keys[0].capitalize()}
        params[name] = Param(field.value, title=name, **section, **field.rules)
    return params


def apply_params(spec: Spec, params: Mapping[str, Any], declared: Collection[str]) -> Spec:
    """Return the spec with a trigger's values, or `spec` itself if none differs from its own.

    A key that is neither a field nor `declared` by the DAG is an error; Airflow would let a misspelt one pass.
    """
    fields = _fields(spec)
    for name in params.keys() - fields.keys():
        if name in type(spec.recipe).model_fields or name.partition(".")[0] in Spec.model_fields.keys() - declared:
            raise InputError(f"{_ORIGIN}: {name}: a trigger cannot change this setting. Change it in the spec.")
        if name not in declared:
            raise InputError(f"{_ORIGIN}: {name}: unknown key; {spec.recipe.advice.get(name) or suggest(name, fields)}")
    changes = {
        field.keys: params[name] for name, field in fields.items() if params.get(name, field.value) != field.value
    }
    if not changes:
        return spec
    content = spec.model_dump(mode="json", include={keys[0] for keys in changes})
    for (*parents, last), value in changes.items():
        block = content
        for key in parents:
            block = block[key]
        block[last] = value
    return make_spec({**dict(spec), **content}, _ORIGIN)


def beyond_the_form(spec: Spec, advice: str) -> str:
    """Return a line that says where to change the settings that an error names and the form lacks, if there are any."""
    in_form = {".".join(field.keys) for field in _fields(spec).values()}
    named = dict.fromkeys(key for key in _DOTTED_KEY.findall(advice) if key not in in_form and _is_setting(spec, key))
    return f"\nThe trigger form has no field for {', '.join(named)}. Edit the spec's file instead." * bool(named)


def _is_setting(block: Any, key: str) -> bool:
    name, _, rest = key.partition(".")
    return name in getattr(type(block), "model_fields", ()) and (not rest or _is_setting(getattr(block, name), rest))


def _fields(spec: Spec) -> dict[str, _Field]:
    fields = list(_fields_of(spec.recipe, ("recipe",), type(spec.recipe).model_fields.keys() - {"kind"}))
    for name in spec.corpus.weights:
        fields += _fields_of(spec.corpus.sources[name], ("corpus", "sources", name), ["weight"])
    if spec.tokenizer and spec.tokenizer.train:
        fields += _fields_of(spec.tokenizer.train, ("tokenizer", "train"), ["vocab_size"])
    if spec.training:
        fields += _fields_of(spec.training, ("training",), spec.training.run_settings().keys() - {"kind"})
    return {".".join(field.keys).removeprefix("recipe."): field for field in fields}


def _fields_of(block: Settings, keys: tuple[str, ...], names: Collection[str]) -> Iterator[_Field]:
    schema = type(block).model_json_schema(by_alias=False)
    for name, value in block.model_dump(mode="json").items():
        if name in names and (rules := _rules(name, schema, value)):
            is_unset_switch = value is None and "boolean" in rules["type"]
            caveat = " The form shows it as off, but it stays unset until you click it." * is_unset_switch
            description = type(block).model_fields[name].description or f"The recipe's {name}."
            yield _Field((*keys, name), value, rules | {"description": description + caveat + _range(rules)})


def _range(rules: Mapping[str, Any]) -> str:
    """Return a sentence that states the range, since Airflow answers a value outside it with only "Bad Request"."""
    if "minimum" not in rules:
        return ""
    is_whole = "integer" in rules["type"]
    low, high = (None if is_whole else rules.get(key) for key in ("exclusiveMinimum", "exclusiveMaximum"))
    above = f"at least {rules['minimum']:,}" if low is None else f"above {low:,}"
    below = f"at most {rules['maximum']:,}" if high is None else f"below {high:,}"
    return f" Enter a {'whole ' * is_whole}number, {above} and {below}."


def _rules(name: str, block: Mapping[str, Any], value: Any) -> dict[str, Any] | None:
    """Return a JSON schema as flat as Airflow's form needs, or None for a setting that a trigger may not change."""
    schema, definitions = block["properties"].get(name, {}), block.get("$defs", {})
    options = schema.get("anyOf", [schema])
    own, *others = [option for option in options if option.get("type") != "null"] or [{}]
    merged = {**definitions.get(own.get("$ref", "").rpartition("/")[2], {}), **own, **schema}
    rules = {key: rule for key, rule in merged.items() if key not in ("$ref", "anyOf", "default", "title")}
    kind = rules.get("type")
    if others or not (kind in ("integer", "number", "boolean") or (kind and "enum" in rules)):
        return None
    if kind in ("integer", "number") and "enum" not in rules:
        if abs(value or 0) > _EXACT_IN_A_BROWSER:  # The form would round it, which would count as an override.
            return None
        widest, margin = max(_WIDEST_BY_NAME.get(name, _WIDEST), abs(value or 0)), _MARGIN[kind]
        least = rules["exclusiveMinimum"] + margin if "exclusiveMinimum" in rules else rules.get("minimum", -widest)
        most = rules["exclusiveMaximum"] - margin if "exclusiveMaximum" in rules else rules.get("maximum", widest)
        own_value = [] if value is None else [value]
        rules |= {"minimum": min([least, *own_value]), "maximum": max([most, *own_value])}
    if len(options) > 1:
        rules["type"] = [kind, "null"]
        rules |= {"enum": [*rules["enum"], None]} if "enum" in rules else {}
    return rules
