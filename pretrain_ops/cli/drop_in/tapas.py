"""`pretrain-ops tapas`, for TAPAS's create_pretrain_examples_main.py."""

import logging
from typing import Any

from pretrain_ops.cli.drop_in.join_records import join_records
from pretrain_ops.cli.drop_in.script import Script, Written, output_file
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.spec import Spec
from pretrain_ops.spec.google import is_in_bucket
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output

logger = logging.getLogger(__name__)

SPLITS = ("train", "test")


class TapasScript(Script):
    kind = "tapas"
    own_flags = {  # noqa: RUF012
        "input_file": "The files or globs of interactions, separated by commas. Required.",
        "output_dir": "The folder for train.tfrecord and test.tfrecord. Required.",
        "vocab_file": "The WordPiece vocabulary. Required.",
        "runner_type": "DIRECT, on all of this machine's cores, or DATAFLOW. Default: DIRECT",
        "gc_project": "The Google Cloud project. Required with DATAFLOW.",
        "gc_region": "The region of the Dataflow jobs. Required with DATAFLOW.",
        "gc_temp_location": "A gs:// folder for Dataflow's temporary files. Required with DATAFLOW.",
        "gc_staging_location": "A gs:// folder for the code that Dataflow stages. Default: gc_temp_location",
        "gc_job_name": "The prefix of the Dataflow jobs' names.",
        "extra_packages": "Ignored, since the workers always get this package.",
        "save_main_session": "Ignored.",
    }
    own_booleans = ("save_main_session",)
    defaults = {"do_lower_case": True, "max_predictions_per_seq": 20}  # noqa: RUF012
    sharding_note = "Each record depends only on its own table, so the records still equal the script's."

    def blocks(self, settings: dict[str, Any]) -> dict[str, Any]:
        blocks = {
            "corpus": {"paths": self.flags.items("input_file")},
            "tokenizer": {"path": self.flags.text("vocab_file")},
            "recipe": {"strip_accents": settings["do_lower_case"], **settings},
            "output": self.flags.text("output_dir"),
        }
        if self.flags.text("extra_packages", ""):
            logger.info("--extra_packages is not needed, and is ignored: the workers always get this package.")
        runner = self.flags.text("runner_type", "DIRECT")
        if runner.upper() not in ("DIRECT", "DATAFLOW"):
            raise InputError(f"--runner_type={runner}: it should be DIRECT or DATAFLOW.")
        return blocks | self._dataflow_blocks() if runner.upper() == "DATAFLOW" else blocks

    def _dataflow_blocks(self) -> dict[str, Any]:
        runner = {key: self.flags.text(f"gc_{key}") for key in ("project", "region", "temp_location")}
        if not is_in_bucket(folder := self.flags.text("output_dir")):
            raise InputError(f"--output_dir={folder}: Dataflow's workers cannot write there. Name a gs:// URL.")
        if staging_location := self.flags.text("gc_staging_location", ""):
            runner["staging_location"] = staging_location
        return {"name": self.flags.text("gc_job_name", self.kind), "runner": {"kind": "dataflow", **runner}}

    def outputs(self, spec: Spec) -> list[str]:
        return [output_file(files.join(self.flags.text("output_dir"), f"{split}.tfrecord")) for split in SPLITS]

    def place(self, spec: Spec, generated: GeneratedRecords) -> Written:
        store, targets = Output(spec.output).shards, dict(zip(SPLITS, self.outputs(spec), strict=True))
        for split, target in targets.items():
            join_records([store.path(file.key) for file in generated.files if file.split == split], [target])
        return {split: [target] for split, target in targets.items()}
