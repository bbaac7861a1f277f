"""Turns a file and its overrides into a checked `Spec`, with errors that name the file and the key."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic
from pydantic_core import ErrorDetails

from pretrain_ops.errors import InputError
from pretrain_ops.settings import suggest
from pretrain_ops.spec.model import Spec
from pretrain_ops.spec.yaml_text import decoded, parse_yaml


def load_spec(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Spec:
    """Read a spec file. Each override is `a.b=value`, with the value in YAML."""
    try:
        text = Path(path).read_bytes()
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Give the spec's YAML file.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `pretrain-ops init xlnet` prints a spec to start from.") from error
    content = parse_yaml(decoded(text, str(path)), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a spec's keys. `pretrain-ops init xlnet` prints a spec to start from.")
    sources = list(_sources_in(content))
    for override in overrides:
        apply_override(override, content)
    for name, source in _sources_in(content).items():
        if sources and name not in sources and not (isinstance(source, dict) and "paths" in source):
            raise InputError(
                f"--set corpus.sources.{name}: {path} has no such source, and a new one needs its paths; "
                f"{suggest(name, list(map(str, sources)))}"
            )
    if "folder" in content:
        raise InputError(f"{path}: folder: unknown key; relative paths always start at the spec's own folder")
    if "date" in content:
        raise InputError(f"{path}: date: unknown key; give a run's date with --date, or as Airflow's logical date")
    return make_spec(content, origin=str(path), folder=os.path.dirname(os.path.abspath(path)))


def _sources_in(content: Mapping[str, Any]) -> dict[str, Any]:
    sources = corpus.get("sources") if isinstance(corpus := content.get("corpus"), dict) else None
    return sources if isinstance(sources, dict) else {}


def make_spec(content: Mapping[str, Any], origin: str, folder: str = ".") -> Spec:
    try:
        return Spec.model_validate(content, context={"folder": os.path.abspath(folder)})
    except pydantic.ValidationError as error:
        # Not chained: pydantic's own message quotes whole blocks, which may hold secrets.
        raise InputError("\n".join(f"{origin}: {_describe(fault)}" for fault in error.errors())) from None


def apply_override(override: str, content: dict[str, Any]) -> None:
    dotted, equals, value = override.partition("=")
    *parents, last = keys = dotted.strip().split(".")
    if not equals or not all(keys):
        raise InputError(f"--set {dotted}: write it as key=value, like recipe.seq_len=128")
    if keys[0] == "tokenizer" and len(keys) > 1 and value != "null" and isinstance(content.get("tokenizer"), dict):
        # One of the two takes the other's place.
        content["tokenizer"].pop({"path": "train", "train": "path"}.get(keys[1]), None)
    for key in parents:
        block = content.get(key) or {}
        if not isinstance(block, dict):
            raise InputError(f"--set {dotted}: '{key}' has no keys of its own; set it as a whole")
        content[key] = dict(block)  # A copy, since a YAML alias may share the block.
        content = content[key]
    parsed = parse_yaml(value, f"--set {dotted}")
    if parsed is None and parents == ["corpus", "sources"] and last in content:
        del content[last]
    else:
        content[last] = parsed


def _describe(fault: ErrorDetails) -> str:
    context = fault.get("ctx", {})
    key = ".".join(map(str, [*fault["loc"], *([context["key"]] if fault["type"] == "key" else [])]))
    if fault["type"] == "missing":
        return f"{key}: is missing, and has no default"
    if fault["type"] in ("key", "value_error"):
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}"
    if fault["type"] in ("too_short", "string_too_short") and not fault["input"]:
        return f"{key}: is empty; give it a value"
    if fault["type"] == "string_type" and not isinstance(fault["input"], dict | list):
        if fault["input"] is None:
            return f"{key}: has no value. (A lone ~ is none in YAML; your home folder is ~/.)"
        return f"{key}: should be text, but YAML reads it as {fault['input']}; put it in quotes"
    need = "should be a block of keys" if fault["type"] == "model_type" else fault["msg"].removeprefix("Input ")
    shown = "" if isinstance(fault["input"], dict | list) else f", but is {fault['input']!r}"
    return f"{key}: {need}{shown}"
