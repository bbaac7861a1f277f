"""The spec's JSON Schema, for editors. It holds each key to its type and range; only loading checks keys together."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from pretrain_ops.curation import STEPS, step_class
from pretrain_ops.pipeline.stages import STAGES
from pretrain_ops.recipes import KINDS, recipe_class
from pretrain_ops.settings import Settings
from pretrain_ops.spec.model import BLOCK_KINDS, DEFAULT_KINDS, Spec, block_class

_OWN_CLASS = {"type": "string", "pattern": r"^[\w.]+:\w+$"}


class _Generator(GenerateJsonSchema):
    """Leaves out the classes' names and docstrings, which an editor would show."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        return {key: value for key, value in described.items() if key not in ("title", "description")}


def blocks_by_kind() -> dict[str, Mapping[str, type[Settings]]]:
    """Return the blocks whose keys depend on their `kind`."""
    others = {block: {kind: block_class(block, kind) for kind in kinds} for block, kinds in BLOCK_KINDS.items()}
    return {"recipe": {kind: recipe_class(kind) for kind in KINDS}, **others}


def spec_schema() -> dict[str, Any]:
    blocks = blocks_by_kind()
    models: list[type[Settings]] = [Spec, *(model for kinds in blocks.values() for model in kinds.values())]
    models += map(step_class, STEPS)
    _, shared = models_json_schema([(model, "validation") for model in models], schema_generator=_Generator)
    definitions = shared["$defs"]
    spec = definitions.pop("Spec")
    for base in ("Recipe", "RunnerSettings", "TrainingSettings"):  # The kinds take the place of these.
        del definitions[base]
    tasks = definitions["AirflowSettings"]["properties"]["tasks"]
    tasks["propertyNames"] = {"enum": [stage.task_id for stage in STAGES]}
    for name, kinds in blocks.items():
        spec["properties"][name] = {"description": Spec.model_fields[name].description, **_by_kind(name, kinds)}
    for block in (spec, definitions["SourceSettings"]):
        block["properties"]["curate"]["items"] = _step()
    return {"$schema": _Generator.schema_dialect, "title": "A pretrain-ops spec", **spec, "$defs": definitions}


def _step() -> dict[str, Any]:
    """An entry of `curate` is a name, or a name with its settings."""
    names = {"anyOf": [{"enum": list(STEPS)}, _OWN_CLASS]}
    blocks = {kind: {"anyOf": [{"$ref": f"#/$defs/{step_class(kind).__name__}"}, {"type": "null"}]} for kind in STEPS}
    with_settings = {"type": "object", "minProperties": 1, "maxProperties": 1, "propertyNames": names}
    return {"if": {"type": "string"}, "then": names, "else": with_settings | {"properties": blocks}}


def _by_kind(block: str, kinds: Mapping[str, type[Settings]]) -> dict[str, Any]:
    """With `if` rather than `oneOf`, an editor reports the one wrong key, and not every kind that does not match."""
    default = DEFAULT_KINDS.get(block)
    known = {"enum": list(kinds)}
    cases = [
        {
            "if": {"type": "object", "properties": {"kind": {"const": kind}}, "required": ["kind"] * (kind != default)},
            "then": {"$ref": f"#/$defs/{model.__name__}"},
        }
        for kind, model in kinds.items()
    ]
    return {
        "type": ["object", "null"] if Spec.model_fields[block].default is None else "object",
        "properties": {"kind": known | {"default": default} if default else {"anyOf": [known, _OWN_CLASS]}},
        "required": [] if default else ["kind"],
        "allOf": cases,
    }
