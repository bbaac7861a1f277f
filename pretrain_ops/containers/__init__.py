"""The file formats that records are stored in. Each is a `Container`, and has one line in `FORMATS`."""

import pkgutil

from pretrain_ops.containers.base import Container
from pretrain_ops.errors import InputError

FORMATS = {
    "tfrecord": "pretrain_ops.containers.tfrecord.container:TFRecord",
    "parquet": "pretrain_ops.containers.parquet.container:Parquet",
    "arrayrecord": "pretrain_ops.containers.arrayrecord.container:ArrayRecord",
    "megatron": "pretrain_ops.containers.megatron.container:Megatron",
}
"""The class of each `record_format`. It is imported when it is first used."""


def container_for(record_format: str) -> Container:
    if record_format not in FORMATS:
        raise InputError(
            f"These records are in the format '{record_format}', but this release knows only {', '.join(FORMATS)}. "
            "Upgrade pretrain-ops."
        )
    container: Container = pkgutil.resolve_name(FORMATS[record_format])()
    return container
