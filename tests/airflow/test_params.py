import re
import textwrap

import jsonschema
import pytest

from pretrain_ops.recipes import KINDS, recipe_class
from pretrain_ops.spec import load_spec

BUILTIN = {"kind": "builtin", "model": "tiny", "steps": 10}
OWN_RECIPE = """
    import enum
    from typing import Any, Literal

    from pretrain_ops.recipes import CustomRecipe

    class Side(enum.Enum):
        LEFT = "left"

    class Own(CustomRecipe):
        size: int = 1
        side: Side = Side.LEFT
        mode: Literal["a", "b"] | None = None
        huge: int = 2**60 + 1
        word_list: str = "words.txt"
        either: int | str = 1
        anything: Any = 1
        programs: list[str] = []

        def features(self, vocab_size): ...
        def make_records(self, documents, tokenizer, random): ...
"""


@pytest.fixture
def with_params(home, workspace):
    return lambda params, **blocks: home.call(
        "tests.airflow.probes:with_params", workspace.write_spec(**blocks), params
    )


def params_of(home, workspace, **blocks):
    return home.call("tests.airflow.probes:describe_dag", workspace.write_spec(**blocks))["params"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_described_typed_and_bounded_and_its_default_changes_nothing(home, workspace, with_params, kind):
    is_text = bool(recipe_class(kind).tokenizer_kinds)
    blocks = {
        "recipe": {"kind": kind},
        "tokenizer": {"train": {}} if is_text else None,
        "training": BUILTIN if kind == "xlnet" else None,
    }
    params = params_of(home, workspace, **blocks)

    assert ("tokenizer.train.vocab_size" in params, "training.steps" in params) == (is_text, kind == "xlnet")
    for name, param in params.items():
        schema = param["schema"]
        assert param["description"] not in (None, f"The recipe's {name}.")
        assert "boolean" in schema["type"] or "enum" in schema or schema["minimum"] < schema["maximum"], name
        if "minimum" in schema:
            assert re.search(r"number, (at least|above) \S+ and (at most|below) \S+\.$", param["description"])
            for bound in ("minimum", "maximum"):
                jsonschema.validate(schema[bound], schema)
    assert with_params({name: param["value"] for name, param in params.items()}, **blocks) is None


def test_what_follows_from_other_settings_stays_open_when_a_trigger_changes_those(home, workspace, with_params):
    blocks = {"recipe": {"kind": "bert"}, "tokenizer": {"train": {}}}
    form = {name: param["value"] for name, param in params_of(home, workspace, **blocks).items()}
    recipe = with_params(form | {"max_seq_length": 512}, **blocks)["recipe"]
    assert (recipe_class("bert")(**recipe).predictions, recipe["do_lower_case"]) == (77, None)
    assert with_params(form | {"do_lower_case": False}, **blocks)["recipe"]["do_lower_case"] is False


def test_advice_says_which_of_its_settings_the_form_lacks(home, workspace):
    advice = "Take a smaller training.model, or raise training.accumulation_steps, for corpus.txt."
    added = home.call(
        "pretrain_ops.airflow.params:beyond_the_form", load_spec(workspace.write_spec(training=BUILTIN)), advice
    )
    assert added == "\nThe trigger form has no field for training.model. Edit the spec's file instead."


def test_a_trigger_can_change_a_sources_weight(with_params):
    corpus = {"sources": {"a": {"paths": "a", "weight": 1}, "b": {"paths": "b", "weight": 1, "documents": "file"}}}
    sources = with_params({"corpus.sources.b.weight": 2.5}, corpus=corpus)["corpus"]["sources"]
    assert [(each["weight"], each["documents"]) for each in sources.values()] == [(1, "auto"), (2.5, "file")]


def test_settings_of_each_block_can_be_changed(with_params):
    params = {"seed": 3, "training.learning_rate": 0.5, "tokenizer.train.vocab_size": 99, "reason": "a DAG's own"}
    spec = with_params(params, tokenizer={"train": {}}, training=BUILTIN)
    assert (spec["recipe"]["seed"], spec["tokenizer"]["train"]["vocab_size"]) == (3, 99)
    assert (spec["training"]["learning_rate"], spec["training"]["steps"]) == (0.5, 10)


@pytest.mark.parametrize(
    "name",
    ["kind", "output", "code_path", "corpus.paths", "tokenizer.path", "training", "training.command", "recipe.kind"],
)
def test_a_trigger_cannot_name_a_path_a_command_or_code(with_params, workspace, name):
    error = with_params({name: "this:Thing"}, training=workspace.training("succeed"))
    assert error == f"The run's parameters: {name}: a trigger cannot change this setting. Change it in the spec."


def test_of_a_users_own_recipe_only_numbers_switches_and_choices_are_params(home, workspace, with_params):
    (workspace.folder / f"{workspace.name}.py").write_text(textwrap.dedent(OWN_RECIPE))
    blocks = {"recipe": {"kind": f"{workspace.name}:Own"}, "code_path": str(workspace.folder)}

    params = params_of(home, workspace, **blocks)

    assert set(params) == {"seed", "size", "side", "mode"}
    assert (params["mode"]["schema"]["type"], params["mode"]["schema"]["enum"]) == (
        ["string", "null"],
        ["a", "b", None],
    )
    assert "a trigger cannot change this" in with_params({"word_list": "other.txt"}, **blocks)
    assert "recipe.mode: should be 'a' or 'b'" in with_params({"mode": "other.txt"}, **blocks)
    assert with_params({"size": 2}, **blocks)["recipe"]["word_list"] == "words.txt"


def test_with_a_model_dir_of_the_users_own_the_training_can_be_changed_but_not_its_folder(home, workspace):
    params = params_of(home, workspace, training=BUILTIN | {"model_dir": "model"})
    assert ("training.steps" in params, "training.model_dir" in params) == (True, False)


def test_the_dag_and_each_task_have_docs_that_quote_no_secret_and_keep_paths_as_text(home, workspace):
    training = {"kind": "command", "command": ["train", "--token=secret"]}
    corpus = {"paths": ["http://127.0.0.1/a.txt?token=secret"]}
    path = workspace.write_spec(corpus=corpus, training=training, output="/data/a\n\n```\n# <b>[x](y)")

    docs = home.call("tests.airflow.probes:describe_dag", path)["docs"]

    assert (len(docs), all(docs.values()), "secret" in docs[""]) == (7, True, False)
    assert "- Output: ```` /data/a ``` # <b>[x](y) ````" in docs[""].splitlines()
