"""`pretrain-ops bert`, for BERT's create_pretraining_data.py."""

from typing import Any

from pretrain_ops.cli.drop_in.join_records import join_records
from pretrain_ops.cli.drop_in.script import Script, Written, output_file, resolved
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output


class BertScript(Script):
    kind = "bert"
    own_flags = {  # noqa: RUF012
        "input_file": "The input files or globs, separated by commas. Required.",
        "output_file": "The output files, separated by commas. Records are written to them in turn. Required.",
        "vocab_file": "The WordPiece vocabulary. Required.",
    }
    not_flags = ("split_long_lines",)
    defaults = {"do_lower_case": True, "max_predictions_per_seq": 20}  # noqa: RUF012
    sharding_note = "Records are shuffled, and random sentence pairs are drawn, within each shard."

    def blocks(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {
            "corpus": {"paths": self.flags.items("input_file"), "format": "raw"},
            "tokenizer": {"path": self.flags.text("vocab_file")},
            "recipe": settings,
            "output": files.parent(files.absolute(self.flags.items("output_file")[0])) or "/",
        }

    def outputs(self, spec: Spec) -> list[str]:
        outputs = list(map(output_file, self.flags.items("output_file")))
        if len(set(map(resolved, outputs))) < len(outputs):
            raise InputError("--output_file names a file twice, and its records would be lost. Name each once.")
        return outputs

    def place(self, spec: Spec, generated: GeneratedRecords) -> Written:
        join_records([Output(spec.output).shards.path(file.key) for file in generated.files], self.outputs(spec))
        return {"train": self.outputs(spec)}
