"""Turn an original script's flags into a spec, and run it."""

import logging
import pkgutil
import re
from collections.abc import Iterable, Sequence
from typing import Any

import yaml
from pydantic.fields import FieldInfo

from pretrain_ops.cli.drop_in.flags import parse
from pretrain_ops.cli.drop_in.script import Script
from pretrain_ops.cli.drop_in.write_records import write_records
from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.errors import InputError
from pretrain_ops.recipes import recipe_class
from pretrain_ops.spec.corpus import SCRIPTS_STRUCTURE
from pretrain_ops.spec.loading import apply_override, make_spec

logger = logging.getLogger(__name__)

_SCRIPTS = {"xlnet": "XLNetScript", "bert": "BertScript", "tapas": "TapasScript"}
_OUR_FLAGS = {
    "print_spec": "Print the equivalent spec, and do nothing else.",
    "set": "Override a key of that spec, as in --set runner.workers=4. It can be repeated.",
    "json": "Print one JSON object on standard output.",
    "flagfile": "Read more flags from this file, one on each line.",
}
_OUR_BOOLEANS = ("print_spec", "json", "help", "h")


def run_script(kind: str, arguments: Sequence[str]) -> Outcome:
    script_class: type[Script] = pkgutil.resolve_name(f"{__package__}.{kind}:{_SCRIPTS[kind]}")
    not_settings = ("kind", *script_class.not_flags, *script_class.own_flags)
    fields = {name: field for name, field in recipe_class(kind).model_fields.items() if name not in not_settings}
    described = {
        **script_class.own_flags,
        **{name: _help_for(name, field, script_class) for name, field in fields.items()},
    }
    booleans = [name for name, field in fields.items() if field.annotation in (bool, bool | None)]
    flags = parse(arguments, described, booleans=[*booleans, *script_class.own_booleans, *_OUR_BOOLEANS])
    if flags.values.keys() & {"help", "h"}:
        lines = (f"  --{name:<25}{text}" for name, text in (described | _OUR_FLAGS).items())
        return Outcome("\n".join([f"usage: pretrain-ops {kind} [--flag=value ...]\n", *lines]))

    try:
        return _run(script_class(flags), {name: value for name, value in flags.values.items() if name in fields})
    except InputError as error:
        raise InputError(_in_terms_of_flags(str(error), script_class, fields)) from error


def _help_for(name: str, field: FieldInfo, script: type[Script]) -> str:
    if name in script.defaults:  # The description states the spec's default, and the flag has another.
        meaning = re.split(r" (?:On by|By) default", str(field.description))[0]
        return f"{meaning} Default: {script.defaults[name]}"
    return str(field.description) if field.default is None else f"{field.description} Default: {field.default}"


def _in_terms_of_flags(message: str, script: type[Script], settings: Iterable[str]) -> str:
    """Replace the spec's keys in a message with the flags that the user typed."""
    flags = {"corpus.paths": script.corpus_flag, "tokenizer.path": script.tokenizer_flag}
    flags |= {f"recipe.{name}": name for name in settings}
    key = r"(?<![\w/.-])(?:corpus|tokenizer|recipe)\.\w+"
    return re.sub(key, lambda found: f"--{flags[found[0]]}" if found[0] in flags else found[0], message)


def _run(script: Script, settings: dict[str, Any]) -> Outcome:
    kind, flags = script.kind, script.flags
    if reason := script.without_input():
        logger.warning(reason)
        return Outcome(reason, {"splits": {}})
    content = {"name": kind, **script.blocks({"kind": kind, **script.defaults, **settings})}
    if kind != "tapas":
        content["corpus"] |= SCRIPTS_STRUCTURE
        content["corpus"]["splits"] = "none"  # The scripts write all their input into the files that the flags name.
    for override in flags.overrides:
        apply_override(override, content)
    spec = make_spec(content, origin="The flags")
    if flags.values.get("print_spec"):
        content["recipe"] = spec.recipe.model_dump(mode="json", exclude_none=True)
        return Outcome(yaml.safe_dump(content, sort_keys=False, allow_unicode=True).rstrip(), content)
    return write_records(script, spec)
