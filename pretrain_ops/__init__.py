"""Turn a raw corpus into validated pretraining records, and train on them.

Workers import this file, so it must stay free of Airflow and TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from pretrain_ops.distribution import VERSION as __version__
from pretrain_ops.errors import InputError, PretrainOpsError, RunError, ValidationError

if TYPE_CHECKING:
    from pretrain_ops.loading.arrays import read_records
    from pretrain_ops.loading.dataset import load_dataset
    from pretrain_ops.loading.record_dataset import RecordDataset

__all__ = [
    "InputError",
    "PretrainOpsError",
    "RecordDataset",
    "RunError",
    "ValidationError",
    "__version__",
    "load_dataset",
    "read_records",
]

_IMPORTED_ON_USE = {
    "RecordDataset": "pretrain_ops.loading.record_dataset",
    "load_dataset": "pretrain_ops.loading.dataset",
    "read_records": "pretrain_ops.loading.arrays",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_IMPORTED_ON_USE[name]), name)
