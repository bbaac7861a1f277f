"""The `shuffle_records` stage."""

from typing import TYPE_CHECKING

from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder
from pretrain_ops.spec import Spec

if TYPE_CHECKING:
    from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords

# The shuffled files themselves lie among the other record files, and stay as long as a build has them.
EPOCHS = OwnedFolder("store/epochs", ["{key}.json"])


class ShuffleRecords(BuildStage["GeneratedRecords"]):
    """Writes one shuffled, mixed epoch as the train split's files, for trainers that read files in order."""

    task_id = "shuffle_records"
    takes = ("records",)
    gives = "records"
    stores = (EPOCHS,)
    uses_runner = True

    def is_needed(self, spec: Spec) -> bool:
        return spec.shuffle is not None

    def run(self, run: Run) -> "GeneratedRecords":
        from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords
        from pretrain_ops.pipeline.shuffle.shuffle_records import shuffle_records

        return shuffle_records(run.spec, run.take("records", GeneratedRecords), self.version)

    def unneeded_files(self, needs: Needs) -> list[OwnedFile]:
        return [file for file in EPOCHS.find(needs.output) if file.key not in needs.record_keys]


STAGE = ShuffleRecords()
