"""`pretrain-ops xlnet`, for XLNet's data_utils.py."""

import json
import logging
import re
from functools import cached_property
from typing import Any

from pretrain_ops.cli.drop_in.flags import Flags
from pretrain_ops.cli.drop_in.script import Script, Written, output_file
from pretrain_ops.documents.listing import find_files
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.progress import plural
from pretrain_ops.recipes.xlnet import names
from pretrain_ops.recipes.xlnet.settings import XLNetSettings
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output

logger = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")


class XLNetScript(Script):
    kind = "xlnet"
    own_flags = {  # noqa: RUF012
        "input_glob": "The text files or globs, separated by commas. Required.",
        "sp_path": "The SentencePiece model. Required.",
        "save_dir": "The output folder. Records go into tfrecords/ inside it. Default: proc_data/example",
        "split": "train, dev or test. It changes only the files' names. Default: train",
        "num_core_per_host": "The trainer's number of devices, which orders a batch's rows. Default: 8",
        "use_tpu": "False sets num_core_per_host to 1. Default: True",
        "num_task": "How many runs share the input files. One run already uses every core. Default: 1",
        "task": "This run's number, from 0 to num_task - 1. Default: 0",
        "pass_id": "The first pass to write. Default: 0",
    }
    corpus_flag, tokenizer_flag = "input_glob", "sp_path"
    own_booleans = ("use_tpu",)
    not_flags = ("seed", "split_long_lines")
    defaults = {"reuse_len": 256, "uncased": True, "keep_accents": False, "num_predict": 85}  # noqa: RUF012
    sharding_note = "Each shard gets its own files, numbered task + num_task * shard."

    def __init__(self, flags: Flags) -> None:
        super().__init__(flags)
        self._save_dir, self._split = flags.text("save_dir", "proc_data/example"), flags.text("split", "train")
        self._tasks, self._task = flags.integer("num_task", 1, least=1), flags.integer("task", 0, least=0)
        self._first_pass = flags.integer("pass_id", 0, least=0)
        self._folder = files.join(files.absolute(self._save_dir), "tfrecords")
        if self._split not in SPLITS:
            raise InputError(f"--split={self._split}: it should be one of {', '.join(SPLITS)}.")
        if self._task >= self._tasks:
            raise InputError(f"--task={self._task}: tasks count from 0, so it must be below num_task ({self._tasks}).")

    @cached_property
    def _paths(self) -> list[str]:
        patterns = self.flags.items("input_glob")
        if self._tasks == 1:
            return patterns
        matches = find_files(list(map(files.absolute, patterns)), files.absolute(self._save_dir))
        return [file.path for file in matches[self._task :: self._tasks]]

    def without_input(self) -> str | None:
        return None if self._paths else f"Task {self._task} of {self._tasks} has no file, so it writes nothing."

    def blocks(self, settings: dict[str, Any]) -> dict[str, Any]:
        cores = self.flags.integer("num_core_per_host", 8, least=1) if self.flags.values.get("use_tpu", True) else 1
        return {
            "corpus": {"paths": self._paths, "format": "raw"},
            "tokenizer": {"path": self.flags.text("sp_path")},
            "recipe": settings | {"num_core_per_host": cores, "seed": 100 * self._task + self._first_pass},
            "output": self._save_dir,
        }

    def _name(self, spec: Spec, shard: int, pass_id: int) -> str:
        task = self._task + self._tasks * shard
        return names.records_name(_settings(spec), self._split, task, self._first_pass + pass_id)

    def outputs(self, spec: Spec) -> list[str]:
        passes = range(_settings(spec).num_passes)
        return [output_file(files.join(self._folder, self._name(spec, 0, each))) for each in passes]

    def place(self, spec: Spec, generated: GeneratedRecords) -> Written:
        settings, written = _settings(spec), []
        for file in generated.files:
            written.append(name := self._name(spec, file.shard, file.pass_id))
            files.link(Output(spec.output).shards.path(file.key), output_file(files.join(self._folder, name)))
            info = names.record_info(settings, files.join(self._save_dir, "tfrecords", name), file.records)
            files.write_bytes(files.join(self._folder, names.info_name(name)), json.dumps(info).encode())
        if self._task == 0:
            paths = self.flags.text("sp_path"), self.flags.text("input_glob")
            info = names.corpus_info(settings, generated.corpus.tokenizer.vocab_size, *paths)
            files.write_bytes(files.join(files.parent(self._folder), names.CORPUS_INFO), json.dumps(info).encode())
        self._warn_of_leftovers(settings, set(written))
        return {self._split: [files.join(self._folder, name) for name in written]}

    def _warn_of_leftovers(self, settings: XLNetSettings, written: set[str]) -> None:
        pattern = re.compile(rf"{self._split}-(\d+)-(\d+)\.{re.escape(names.tail(settings))}\.tfrecords")
        passes = range(self._first_pass, self._first_pass + settings.num_passes)
        matches = (pattern.fullmatch(name) for name in files.list_names(self._folder) if name not in written)
        leftovers = [
            each[0] for each in matches if each and int(each[1]) % self._tasks == self._task and int(each[2]) in passes
        ]
        if leftovers:
            logger.warning(
                "%s also has %s of these passes from an earlier run, such as %s. The trainer will read them "
                "too: remove them and their record_info files, unless that is what you want.",
                *(self._folder, plural(len(leftovers), "file"), leftovers[0]),
            )


def _settings(spec: Spec) -> XLNetSettings:
    assert isinstance(spec.recipe, XLNetSettings)
    return spec.recipe
