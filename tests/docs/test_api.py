"""`docs/api.md` is the list of what is promised. Airflow's part is in `tests/airflow/test_public_names.py`."""

import dataclasses
import importlib
import re

import pytest

from pretrain_ops.commands.export import ExportedWeights
from pretrain_ops.commands.purge.purge import Purge
from pretrain_ops.pipeline.predictions.export_predictions import ExportedPredictions
from tests.docs.pages import DOCS, table

PAGE = DOCS / "api.md"
PROMISED_KEYS = {command: keys for (command,), keys in table(PAGE, "Command")}
PROMISED_NAMES = {module: names for (module,), names, _ in table(PAGE, "Module")}


def has_key(content, dotted):
    """A * stands for every item of a list or a mapping."""
    key, _, rest = dotted.partition(".")
    if key == "*":
        items = content.values() if isinstance(content, dict) else content
        return bool(items) and all(has_key(item, rest) for item in items)
    return key in content and (not rest or has_key(content[key], rest))


def test_the_commands_are_those_listed(project):
    listed = {usage.split()[0] for usages, _ in table(PAGE, "`pretrain-ops …`") for usage in usages}
    assert set(re.findall(r"(?m)^    (\w+) ", project.run("--help").out)) == listed


@pytest.mark.parametrize(
    "name",
    [
        *sorted(PROMISED_NAMES.keys() - {"pretrain_ops.airflow", "pretrain_ops.torch"}),
        pytest.param("pretrain_ops.torch", marks=pytest.mark.system),
    ],
)
def test_a_module_exports_the_names_listed(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(PROMISED_NAMES[name])
    assert all(getattr(module, each) for each in module.__all__)


def test_each_commands_json_has_the_keys_listed(project):
    project.configure(training={"kind": "command", "command": ["true"]})
    printed = {command: project.on_spec(command).json for command in ("plan", "build", "train", "gc", "builds")}
    printed |= {command: project.run(command, project.output, "--json").json for command in ("validate", "inspect")}
    printed["trace"] = project.run("trace", project.output, "--record", 0, "--json").json
    printed["diff"] = project.run("diff", project.output, project.output, "--json").json
    for command in ("pin", "rollback"):
        printed[command] = project.run(command, project.spec_path, project.latest_id, "--json").json
    # A real export needs a trained model, which the trainer's tests make.
    printed["export"] = ExportedPredictions.model_fields.keys() & {
        each.name for each in dataclasses.fields(ExportedWeights)
    }

    printed["purge"] = Purge.model_fields

    missing = [
        (command, key) for command, keys in PROMISED_KEYS.items() for key in keys if not has_key(printed[command], key)
    ]
    assert missing == []
