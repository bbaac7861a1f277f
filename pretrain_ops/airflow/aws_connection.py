"""An AWS connection, as environment variables for a stage's process. It needs no Amazon provider."""

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from pretrain_ops.errors import InputError
from pretrain_ops.storage import aws

DEFAULT_CONNECTION = "aws_default"


def aws_environment(conn_id: str | None) -> dict[str, str]:
    """Return the connection's variables. If `aws_default` does not exist, the process uses the worker's credentials."""
    try:
        connection = Connection.get(conn_id or DEFAULT_CONNECTION)
    except AirflowNotFoundException:
        if conn_id in (None, DEFAULT_CONNECTION):
            return {}
        raise InputError(
            f"runner.aws_conn_id: Airflow has no connection '{conn_id}'. Add it under Admin > Connections."
        ) from None
    extra = connection.extra_dejson
    if (method := extra.get("assume_role_method", "assume_role")) != "assume_role":
        raise InputError(
            f"The connection '{connection.conn_id}' signs in with {method}, which pretrain-ops does not support. "
            "Give it keys, a profile_name or a plain role_arn."
        )
    services = extra.get("service_config", {})
    variables = {
        "AWS_PROFILE": extra.get("profile_name"),
        "AWS_DEFAULT_REGION": extra.get("region_name"),
        "AWS_ENDPOINT_URL_S3": services.get("s3", {}).get("endpoint_url") or extra.get("endpoint_url"),
        "AWS_ENDPOINT_URL_STS": services.get("sts", {}).get("endpoint_url"),
        "AWS_CA_BUNDLE": extra.get("verify"),
        aws.ROLE: extra.get("role_arn"),
        aws.EXTERNAL_ID: extra.get("assume_role_kwargs", {}).get("ExternalId"),
    }
    given = {name: value for name, value in variables.items() if value and isinstance(value, str)}
    key = connection.login or extra.get("aws_access_key_id")
    if key or "AWS_PROFILE" in given:  # Empty values hide the worker's own credentials, which would win or be mixed in.
        given |= {
            "AWS_ACCESS_KEY_ID": key or "",
            "AWS_SECRET_ACCESS_KEY": connection.password or extra.get("aws_secret_access_key") or "",
            "AWS_SESSION_TOKEN": extra.get("aws_session_token") or "",
            "AWS_SECURITY_TOKEN": "",
        }
    return given
