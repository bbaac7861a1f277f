"""The folders that `transformers.Trainer` saves, committed as the built-in trainer's checkpoints are."""

import os
import re
import shutil
from collections.abc import Mapping

from pretrain_ops.storage import files
from pretrain_ops.training.checkpoints import Checkpoint, Checkpoints
from pretrain_ops.training.scratch import Scratch, copy

CONFIG = "config.json"
_FOLDER_NAME = re.compile(r"checkpoint-(\d+)")
_MODEL_FILES = re.compile(r"model.*\.safetensors(\.index\.json)?|generation_config\.json")


class FolderCheckpoints(Checkpoints):
    def __init__(self, model_dir: str, kept: int) -> None:
        super().__init__(model_dir, kept)
        self._model_dir = model_dir
        self._scratch = None if self._store.local_path(self._folder) else Scratch()
        self.local_folder = self._scratch.path if self._scratch else self._folder
        """The Trainer's `output_dir`."""

    def fetch(self, checkpoint: Checkpoint) -> str:
        """Return a local folder with the checkpoint's files. The Trainer would silently skip a missing one."""
        stored, local = self._folder_of(checkpoint.step), self._local_folder_of(checkpoint.step)
        for name, size in checkpoint.sizes.items():
            info = self._store.stat(files.join(stored, name))
            if not info or info.size != size:
                raise self.damaged(checkpoint.step, f"{name} is {'cut short or changed' if info else 'missing'}.")
            if self._scratch:
                copy(info.location, os.path.join(local, name))
        return local

    def store(self, checkpoint: Checkpoint, tokenizer_files: Mapping[str, bytes] | None) -> None:
        """Commit what the Trainer has saved. With `tokenizer_files` it is the finished model, and fills `model_dir`."""
        stored, local = self._folder_of(checkpoint.step), self._local_folder_of(checkpoint.step)
        sizes = {name: os.path.getsize(os.path.join(local, name)) for name in sorted(os.listdir(local))}
        for name in sizes:
            if self._scratch:
                self._store.put(os.path.join(local, name), files.join(stored, name))
            else:
                with open(os.path.join(local, name), "rb") as file:
                    os.fsync(file.fileno())
        if self._scratch:
            shutil.rmtree(local)
        if tokenizer_files:
            # Nothing loads a folder without its config, so that is removed first and written last.
            files.remove(files.join(self._model_dir, CONFIG))
            for name, content in tokenizer_files.items():
                files.write_bytes(files.join(self._model_dir, name), content)
            for name in [*filter(_MODEL_FILES.fullmatch, sizes), CONFIG]:
                files.link(files.join(stored, name), files.join(self._model_dir, name))
        self.commit(checkpoint.model_copy(update={"sizes": sizes}))
        self.remove_folders(before=checkpoint.step)

    def remove_folders(self, before: int) -> None:
        """Remove the uncommitted folders of steps below `before`. The Trainer may be writing a later one."""
        committed = self._committed_steps()
        for folder in filter(None, map(_FOLDER_NAME.fullmatch, files.list_names(self._folder))):
            if int(folder[1]) < before and int(folder[1]) not in committed:
                self._store.remove_folder(files.join(self._folder, folder[0]))

    def _folder_of(self, step: int) -> str:
        return files.join(self._folder, f"checkpoint-{step}")

    def _local_folder_of(self, step: int) -> str:
        return os.path.join(self.local_folder, f"checkpoint-{step}")
