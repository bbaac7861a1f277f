"""The credentials that a stage's process gets from Airflow's connections."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pretrain_ops.airflow.aws_connection import aws_environment
from pretrain_ops.distribution import install_advice
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.protocols import teacher_export_of
from pretrain_ops.spec import Spec
from pretrain_ops.spec.google import is_in_bucket
from pretrain_ops.storage.aws import is_on_s3


class Credentials(NamedTuple):
    variables: dict[str, str]
    is_anonymous: bool = False


@contextmanager
def credentials_for(spec: Spec) -> Iterator[Credentials]:
    """Look up the connection of each cloud that the spec names. A key file lasts until the end of the block."""
    locations, runner = _locations(spec), spec.runner
    for_s3 = aws_environment(runner.aws_conn_id) if any(map(is_on_s3, locations)) else {}
    if not any(map(is_in_bucket, locations)):
        yield Credentials(for_s3)
        return
    try:
        from pretrain_ops.airflow.connection import GoogleConnection
    except ImportError as error:
        raise InputError(f"A task needs Google's provider for gs:// ({error}). {install_advice('gcp')}.") from error

    connection = GoogleConnection(runner.gcp_conn_id, runner.impersonation_chain)
    with connection.as_environment() as variables:
        yield Credentials(for_s3 | variables, connection.is_anonymous)


def _locations(spec: Spec) -> list[str]:
    """Return each setting that may name a file which a stage reads or writes."""
    values = [spec.output, *spec.corpus.all_paths, spec.tokenizer_path, teacher_export_of(spec.recipe)]
    values += [getattr(spec.training, key, None) for key in ("model", "model_dir")]
    values += [spec.export.path, *(spec.export.corpus or ())] if spec.export else []
    for step in spec.curation_steps:
        for value in step.model_dump(mode="json").values():
            values += value if isinstance(value, list) else [value]
    return [value for value in values if isinstance(value, str)]
