"""The request for a custom job: a machine, and a command that installs the sdist and trains."""

import sys
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from pretrain_ops import distribution
from pretrain_ops.runners.remote.names import job_name, label_value
from pretrain_ops.runners.remote.watch import Region
from pretrain_ops.runners.requirements import installed_version, name_of
from pretrain_ops.spec.vertex import VertexJobSettings
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.stored import Stored

# The first argument is the request's URL, and the rest are for pip. Vertex AI puts NVIDIA's driver in that folder.
_SCRIPT = """request=$1; shift
export LD_LIBRARY_PATH="/usr/local/nvidia/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
python -m pip install --quiet --no-cache-dir "$@" && exec python -u -m pretrain_ops.pipeline.train.vertex_job "$request"
"""
_DROPPED_BY_CUDNN_9_11 = ("NVIDIA_TESLA_P4", "NVIDIA_TESLA_P100", "NVIDIA_TESLA_V100")


class Submission(Stored):
    region: Region
    custom_job: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.custom_job["display_name"])


def describe_job(
    spec_name: str,
    settings: VertexJobSettings,
    extra: str,
    model_dir: str,
    sdist: str,
    request: str,
    labels: Mapping[str, str],
) -> dict[str, Any]:
    """Return the job. It is named after `model_dir`, so that a retry finds it and no second job writes there."""
    machine: dict[str, Any] = {"machine_type": settings.machine}
    if settings.accelerator_count:
        machine |= {"accelerator_type": settings.accelerator_type, "accelerator_count": settings.accelerator_count}
    mounted_sdist = f"/gcs/{sdist.partition('://')[2]}"  # Every custom job has its buckets mounted there.
    pool = {
        "machine_spec": machine,
        "replica_count": 1,
        "disk_spec": {"boot_disk_size_gb": settings.disk_size_gb},  # The service knows the type that suits the machine.
        "container_spec": {
            "image_uri": settings.image or f"python:{sys.version_info.major}.{sys.version_info.minor}",
            "command": ["sh", "-c", _SCRIPT, "pretrain-ops"],
            "args": [request, mounted_sdist, *_requirements(settings, extra)],
        },
    }
    optional = {
        "service_account": settings.service_account_email,
        "network": settings.network,
        "scheduling": {"timeout": f"{settings.max_job_days * 86_400}s"}
        | ({"strategy": "SPOT"} if settings.spot else {}),
    }
    ours = {"pretrain-ops-spec": spec_name, **labels}
    return {
        "display_name": job_name(spec_name, "train", key_of(model_dir)),
        "labels": {key: label_value(value) for key, value in ours.items()} | settings.labels,
        "job_spec": {"worker_pool_specs": [pool], **{key: value for key, value in optional.items() if value}},
    }


def _requirements(settings: VertexJobSettings, extra: str) -> list[str]:
    """Return what the job installs. A user's image keeps its versions, and the default image gets this machine's."""
    storage = [each for each in distribution.EXTRAS["google"] if name_of(each) == "google-cloud-storage"]
    wanted = [*distribution.EXTRAS[extra], *storage]
    if settings.image:
        return wanted
    with_cuda = "tensorflow[and-cuda]" if settings.accelerator_count else "tensorflow"
    old_cudnn = extra == "train" and settings.accelerator_count and settings.accelerator_type in _DROPPED_BY_CUDNN_9_11
    pins = [_pinned(each).replace("tensorflow", with_cuda) for each in wanted]
    return [*pins, "nvidia-cudnn-cu12<9.11"] if old_cudnn else pins


def _pinned(requirement: str) -> str:
    try:
        return f"{name_of(requirement)}=={installed_version(name_of(requirement))}"
    except metadata.PackageNotFoundError:  # A launcher needs no TensorFlow of its own.
        return requirement
