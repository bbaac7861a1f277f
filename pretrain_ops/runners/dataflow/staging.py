"""Check that the staging folder is writable. After a refusal, Beam itself retries silently for ten minutes."""

from google.api_core.exceptions import Forbidden

from pretrain_ops.errors import InputError
from pretrain_ops.spec.runner import DataflowRunnerSettings
from pretrain_ops.storage import files
from pretrain_ops.storage.gcs_client import client, requesting


def check_staging(settings: DataflowRunnerSettings, job_name: str) -> None:
    key = "staging_location" if settings.staging_location else "temp_location"
    folder: str = getattr(settings, key)
    try:
        _look_up_bucket(folder)
        files.write_bytes(files.join(folder, f"{job_name}.writable"), b"\n")
    except InputError as error:
        raise InputError(f"runner.{key}: {error}") from error


def _look_up_bucket(folder: str) -> None:
    bucket = folder.split("/")[2]
    with requesting("read", folder) as retry:
        try:
            client().get_bucket(bucket, retry=retry)
        except Forbidden as error:
            raise InputError(
                f"Beam needs to read the metadata of the bucket {bucket}, which the object roles do not allow. "
                "Give the account roles/storage.legacyBucketReader on it."
            ) from error
