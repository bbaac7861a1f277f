"""Against TAPAS's own functions as `tapas-table-parsing` ships them, which is installed on first use."""

import pytest

from benchmarks.tapas_peer import run_peer
from tests.recipes.tapas_cases import built_records, comparable, random_flags, random_interactions, read_records, set_up

pytestmark = pytest.mark.system


@pytest.mark.parametrize(
    "flags",
    [{"max_seq_length": 256, "max_predictions_per_seq": 20, "dupe_factor": 2}, random_flags(1), random_flags(5)],
)
def test_the_script_writes_our_records_for_odd_tables_and_validate_reads_its_folder(project, flags):
    set_up(project, random_interactions(str(flags), 200), **flags)
    ours = built_records(project.build("validation={max_dropped_rate: 1, max_unknown_rate: 1}", "corpus.shard_mb=0.1"))
    output_dir = project.folder / "script"

    run_peer(project.folder / "corpus/0.txtpb", project.folder / "vocab.txt", output_dir, **flags)

    assert all(ours.values())
    assert {split: comparable(read_records(output_dir / f"{split}.tfrecord")) for split in ours} == ours
    assert project.run("validate", output_dir).status == 0
    result = project.run("validate", "--json", output_dir, "--", "--do_train")
    assert result.status == 1
    assert {f"--max_seq_length={flags['max_seq_length']}", "--compression_type="} < set(result.json["trainer_flags"])
