"""Trains in a process of its own, on logical CPU devices, and can kill itself while it saves a checkpoint."""

import logging
import pickle
import signal
import sys

import tensorflow as tf

from pretrain_ops.storage import files
from tests.training.builtin_records import train


def main(settings, data, model_dir, devices, killed_at):
    logging.basicConfig(level=logging.INFO)
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
    write = files.write_bytes

    def write_or_die(path, content):
        if killed_at and path.endswith(f"step-{killed_at:09d}.json"):
            signal.raise_signal(signal.SIGKILL)
        write(path, content)

    files.write_bytes = write_or_die
    train(settings, data, model_dir)


if __name__ == "__main__":
    main(*pickle.load(sys.stdin.buffer))
