"""The `generate_tfrecords` stage."""

from typing import TYPE_CHECKING, Any

from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder

if TYPE_CHECKING:
    from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords

RECORDS = OwnedFolder("store/records", ["{prefix}/{key}.json", "{prefix}/{key}.offsets", "{prefix}/{key}.tfrecords"])


class Generate(BuildStage["GeneratedRecords"]):
    """Writes the records of every shard that is not in the store yet."""

    task_id = "generate_tfrecords"
    takes = ("shards",)
    gives = "records"
    stores = (RECORDS,)
    uses_runner = True

    def run(self, run: Run) -> "GeneratedRecords":
        from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
        from pretrain_ops.pipeline.split.split_corpus import SplitCorpus

        generated = generate_tfrecords(run.spec, run.take("shards", SplitCorpus), validates=run.validates_early)
        run.finish_reading_corpus()
        return generated.model_copy(update={"shards": generated.shards.with_awaited_job()})

    def summary(self, run: Run, result: "GeneratedRecords") -> dict[str, Any]:
        return result.model_dump(include={"shards"})

    def unneeded_files(self, needs: Needs) -> list[OwnedFile]:
        # Sorting puts a sidecar before its file. It must go first, since it says that the file is there.
        return sorted(file for file in RECORDS.find(needs.output) if file.key not in needs.record_keys)


STAGE = Generate()
