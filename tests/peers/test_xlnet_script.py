"""Against XLNet's data script as TensorFlow's Model Garden ships it, which is installed on first use."""

import pytest

from benchmarks.xlnet_peer import run_peer
from tests.project import SMALL_XLNET, record_files

pytestmark = pytest.mark.system


def examples(path):
    import tensorflow as tf

    return [tf.train.Example.FromString(record) for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator()]


def test_the_script_writes_our_records_and_validate_reads_its_folder(project, spiece_model):
    settings = {**SMALL_XLNET, "uncased": True, "num_core_per_host": 2}
    project.configure(recipe=settings)
    [ours] = record_files(project.build("corpus.shard_mb=16", "corpus.sentences=line"))
    save_dir = project.folder / "script"
    flags = [f"--{name}={value}" for name, value in settings.items() if name != "kind"]

    run_peer([*flags, f"--input_glob={project.folder}/corpus/*", f"--sp_path={spiece_model}", f"--save_dir={save_dir}"])

    assert examples(save_dir / "tfrecords" / ours.name) == examples(ours)
    assert project.run("validate", save_dir).status == 0
    result = project.run("validate", "--json", save_dir, "--", "--train_batch_size=16", "--uncased=False")
    assert result.status == 1
    assert {"--train_batch_size=4", "--uncased=True", "--num_core_per_host=2"} < set(result.json["trainer_flags"])
