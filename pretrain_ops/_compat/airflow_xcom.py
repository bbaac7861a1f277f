"""Reads an XCom outside a task, for which Airflow's SDK has no public call."""

from typing import Any

from airflow.sdk.execution_time.xcom import XCom


def read_xcom(key: str, task_instance_key: Any) -> Any:
    return XCom.get_value(key=key, ti_key=task_instance_key)
