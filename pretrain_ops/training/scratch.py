"""Local copies of remote files for the trainers. TensorFlow's own gs:// code would ignore our credentials."""

import os
import shutil
import tempfile
import weakref

from pretrain_ops.storage import files

COPY_BYTES = 1 << 20


def copy(source: str, target: str) -> None:
    with files.open_to_read(source) as original, files.open_atomic(target) as file:
        shutil.copyfileobj(original, file, COPY_BYTES)


class Scratch:
    """A local folder that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="pretrain-ops-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def fetch(self, *locations: str) -> None:
        """Empty the folder, and copy these files into it. A missing one is skipped, for TensorFlow to report."""
        for name in os.listdir(self.path):
            os.unlink(self.place_of(name))
        for location in filter(files.is_file, locations):
            copy(location, self.place_of(location))

    def place_of(self, location: str) -> str:
        return files.join(self.path, files.base_name(location))
