"""Refusing to train on the CPU of a machine whose GPU the framework cannot use."""

import glob
import os
import shutil
import subprocess

from pretrain_ops.errors import InputError

DEVICE_FILES = "/dev/nvidia[0-9]*"


def check_cpu_is_meant(device: str, framework: str, fix: str) -> None:
    """Call this when the framework sees no GPU. `fix` says how to give it CUDA."""
    if device == "gpu":
        raise InputError(
            f"training.device is gpu, but {framework} sees no GPU. Set it to auto or cpu, or, if this machine has one, "
            f"check CUDA_VISIBLE_DEVICES and the driver. {fix}"
        )
    if device == "auto" and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _has_nvidia_gpu():
        raise InputError(
            f"This machine has an NVIDIA GPU, but {framework} cannot use it. {fix} "
            "To train on the CPU all the same, set training.device to cpu."
        )


def _has_nvidia_gpu() -> bool:
    """Look for a GPU. The device files exist even if the driver's libraries are broken. WSL has only nvidia-smi."""
    if glob.glob(DEVICE_FILES):
        return True
    program = shutil.which("nvidia-smi")
    return bool(program and b"GPU 0:" in subprocess.run([program, "-L"], capture_output=True).stdout)
