"""Which devices train."""

import logging
from typing import NamedTuple

import tensorflow as tf

from pretrain_ops.distribution import install_advice
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.training.batch_division import check_batch_divides
from pretrain_ops.training.gpus import check_cpu_is_meant

logger = logging.getLogger(__name__)


class Devices(NamedTuple):
    names: list[str]
    precision: str
    xla: bool

    def describe(self) -> str:
        return f"in {self.precision}{', with XLA,' if self.xla else ''} on {', '.join(self.names)}"


def choose_devices(settings: BuiltinTraining, batch_size: int, is_batch_fixed: bool) -> Devices:
    """Choose every visible GPU, or else the CPU."""
    gpus = _prepare_gpus(use=settings.device != "cpu")
    if not gpus:
        fix = f"{install_advice('gpu')} for CUDA's libraries. TF_CPP_MIN_LOG_LEVEL=0 shows what TensorFlow lacks."
        check_cpu_is_meant(settings.device, "TensorFlow", fix)
    kind = "GPU" if gpus else "CPU"
    names = [device.name for device in tf.config.list_logical_devices(kind)]
    check_batch_divides(batch_size, is_batch_fixed, len(names), kind, "CUDA_VISIBLE_DEVICES={numbers}")
    precision = _fastest_precision(gpus) if settings.precision == "auto" else settings.precision
    return Devices(names, precision, gpus if settings.xla is None else settings.xla)


def _fastest_precision(on_gpus: bool) -> str:
    """NVIDIA's tensor cores take float16 from compute capability 7 (V100, T4), and bfloat16 from 8 (A100, L4)."""
    if not on_gpus:
        return "float32"
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    oldest = min(each.get("compute_capability", (0, 0))[0] for each in details)
    return "bfloat16" if oldest >= 8 else "float16" if oldest == 7 else "float32"


def _prepare_gpus(use: bool) -> bool:
    """Hide the GPUs unless they are to be used, and say whether any will be."""
    visible = tf.config.get_visible_devices("GPU")
    if visible and not use:
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError as error:
            logger.warning("Training on the CPU, but this process already holds its GPUs: %s", error)
    return use and bool(visible)
