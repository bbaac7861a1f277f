"""A DAG whose output is on S3, which it reaches only through Airflow's connection."""

import json

import pytest

from tests.s3.server import KEY, SECRET

pytestmark = pytest.mark.system


def test_the_connection_gives_each_task_its_endpoint_keys_and_role(home, workspace, s3):
    workspace.write_spec(output=s3.url("out"), runner={"workers": 1, "aws_conn_id": "ours"})
    services = {name: {"endpoint_url": s3.endpoint} for name in ("s3", "sts")}
    extra = {"service_config": services, "role_arn": "arn:aws:iam::123456789012:role/builder"}
    variables = s3.environment | {
        "AIRFLOW_CONN_OURS": json.dumps({"conn_type": "aws", "login": KEY, "password": SECRET, "extra": extra}),
        "AWS_SECRET_ACCESS_KEY": "the worker's own",
        "AWS_SESSION_TOKEN": "the worker's own",
    }

    with home.with_variables(variables):
        run = home.cli("dags", "test", workspace.dag_id)

    assert run.status == 0, run.output
    assert (
        s3.get(s3.url("out/LATEST")).decode().strip() == home.result(workspace.dag_id, "validate_records")["build_id"]
    )
    assert s3.seen("^start $")
    assert SECRET not in run.output + str(home.query("SELECT value FROM xcom"))


def test_the_connection_is_used_when_only_a_curation_steps_file_is_on_s3(home, workspace):
    steps = (
        [{"blocklist": {"path": "s3://lists/takedowns.txt"}}],
        [{"decontaminate": {"paths": ["s3://evals/a.jsonl"]}}],
    )
    with home.with_variables({"AIRFLOW_CONN_OURS": json.dumps({"conn_type": "aws", "login": KEY, "password": SECRET})}):
        keys = [
            home.call("tests.airflow.probes:variables_of_task", path).get("AWS_ACCESS_KEY_ID")
            for curate in (*steps, ["pii"])
            for path in [workspace.write_spec(curate=curate, runner={"aws_conn_id": "ours"})]
        ]

    assert keys == [KEY, KEY, None]


def test_a_connection_that_is_missing_is_named(home, workspace, s3):
    workspace.write_spec(output=s3.url("out"), runner={"aws_conn_id": "theirs"})
    with home.with_variables(s3.environment):
        output = home.cli("tasks", "test", workspace.dag_id, "prepare_tokenizer").output
    assert "runner.aws_conn_id: Airflow has no connection 'theirs'" in output
