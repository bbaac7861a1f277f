"""A DAG's tasks, run without Airflow."""

from pretrain_ops.airflow.task.results import Reference
from pretrain_ops.airflow.task.run import run_task

TASK_IDS = (
    "build_sdist",
    "prepare_tokenizer",
    "split_corpus",
    "generate_tfrecords",
    "validate_records",
    "launch_training",
)


class DagRun:
    """Passes each task's reference on to the later ones, as XCom does."""

    def __init__(self, spec, **options):
        self.spec, self.options, self.references = spec, options, {}

    def run(self, *task_ids):
        """Return the last task's XCom."""
        for task_id in task_ids:
            result = run_task(task_id, self.spec, self.references, **self.options)
            if "result_key" in result:
                self.references[task_id] = Reference.model_validate(result)
        return result
