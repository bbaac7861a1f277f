import shutil

import pytest

from tests.airflow.airflow_home import REPOSITORY

PARSE = "tests.airflow.probes:parse_dags_folder"


def test_each_spec_has_a_dag_and_other_files_are_passed_over(home, workspace):
    workspace.write_spec()
    shutil.copy(REPOSITORY / "dags" / "specs" / "demo.yaml", home.specs / "demo.yml")
    (home.specs / "notes.txt").write_text("not a spec")
    (home.specs / ".draft.yaml").write_text("not a spec")
    assert home.call(PARSE) == (["pretrain_demo", workspace.dag_id], {})


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ({"recipe": {"kind": "xlnet", "seq_length": 64}}, "recipe.seq_length: unknown key; did you mean 'seq_len'?"),
        ({"schedule": "nightly"}, "schedule: 'nightly' is not a cron expression"),
        ({"schedule": "0 0 30 2 *"}, "schedule: '0 0 30 2 *' matches no real date"),
        ({"training": {"model": "tiny", "steps": 5, "warmup_steps": 9}}, "training.warmup_steps"),
        ({"airflow": {"timezone": "Mars/Olympus"}}, "airflow.timezone: 'Mars/Olympus' is not a time zone"),
        ({"airflow": {"timeout_minutes": 1e30}}, "airflow.timeout_minutes: should be less than"),
        ({"airflow": {"retry_delay_seconds": 1e30}}, "airflow.retry_delay_seconds: should be less than"),
        ({"airflow": {"pool": ""}}, "airflow.pool: "),
        ({"airflow": {"tasks": {"split": {}}}}, "airflow.tasks.split: unknown task"),
        ({"airflow": {"tasks": {"split_corpus": {"retry": 1}}}}, "airflow.tasks.split_corpus.retry: unknown key"),
        ({"airflow": {"on_failure": "absent_module:notify"}}, "airflow.on_failure: cannot load absent_module:notify"),
        ({"airflow": {"on_failure": "os:sep"}}, "airflow.on_failure: os:sep must be a function"),
        (
            {"airflow": {"on_failure": {"use": "fractions:Fraction", "arguments": {"numerator": "x"}}}},
            "airflow.on_failure: cannot load fractions:Fraction: ValueError",
        ),
    ],
)
def test_a_broken_spec_is_an_import_error_and_the_others_load(home, workspace, blocks, complaint):
    workspace.write_spec()
    broken = workspace.write_spec(home.specs / "broken.yaml", name="broken", **blocks)
    dags, errors = home.call(PARSE)
    assert (dags, list(errors)) == ([workspace.dag_id], ["pretrain_spec_errors.py"])
    assert f"{broken}: {complaint}" in errors["pretrain_spec_errors.py"]


def test_an_output_inside_the_dags_folder_is_refused_with_one_that_works(home, workspace):
    folder = home.dags / workspace.name
    folder.mkdir()
    spec = workspace.write_spec(folder / "spec.yaml", output="out/my_bert")
    try:
        with pytest.raises(RuntimeError, match=f"DAGs folder.*`output: ../../out/{workspace.name}`"):
            home.call("tests.airflow.probes:describe_dag", spec)
        assert home.call("tests.airflow.probes:describe_dag", workspace.write_spec(spec, output="../../out/a"))
    finally:
        shutil.rmtree(folder)


def test_of_two_specs_with_one_name_the_second_is_refused(home, workspace):
    first, second = workspace.write_spec(home.specs / "a.yaml"), workspace.write_spec(home.specs / "b.yaml")
    dags, errors = home.call(PARSE)
    assert dags == [workspace.dag_id]
    assert f"{second}: name: {first} has the same name" in errors["pretrain_spec_errors.py"]


def test_a_missing_folder_is_an_import_error(home):
    home.specs.rmdir()
    try:
        dags, errors = home.call(PARSE)
    finally:
        home.specs.mkdir()
    assert dags == []
    assert f"{home.specs} is not a folder. Set PRETRAIN_OPS_SPECS" in errors["pretrain_spec_errors.py"]


def test_airflow_lists_every_broken_spec(home, workspace):
    workspace.write_spec()
    (home.specs / "empty.yaml").touch()
    (home.specs / "tabs.yaml").write_text("corpus:\n\tpaths: x\n")
    home.cli("dags", "reserialize")
    errors = home.cli("dags", "list-import-errors", "--output", "json").output
    assert "empty.yaml does not hold a spec's keys" in errors
    assert "tabs.yaml, line 2: not valid YAML" in errors
    assert workspace.dag_id in home.cli("dags", "list", "--output", "json").output
