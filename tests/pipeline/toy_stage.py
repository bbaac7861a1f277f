"""A whole stage in one file. It stands between generating and validating, as a shuffle would."""

from pretrain_ops.pipeline.stage import BuildStage
from pretrain_ops.retention.ownership import OwnedFolder
from pretrain_ops.storage import files

NOTES = OwnedFolder("store/toy", ["{key}.txt"])


class KeepFirstFile(BuildStage):
    """Leaves all record files but the first out of the build, and stores a note about that one."""

    task_id = "keep_first_file"
    takes = ("records",)
    gives = "records"
    stores = (NOTES,)

    def is_needed(self, spec):
        return spec.name == "toy"

    def run(self, run):
        from pretrain_ops.pipeline.generate.generate_tfrecords import GeneratedRecords

        records = run.take("records", GeneratedRecords)
        first = records.files[0]
        files.write_bytes(run.output.in_store("toy", f"{first.key}.txt"), first.name.encode())
        return records.model_copy(update={"files": [first]})

    def summary(self, run, result):
        return {"kept": result.files[0].name}

    def unneeded_files(self, needs):
        return [file for file in NOTES.find(needs.output) if file.key not in needs.record_keys]


STAGE = KeepFirstFile()
