import threading

from pretrain_ops.storage import files
from pretrain_ops.ui import outputs
from pretrain_ops.ui.losses import newest_curves
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.reading import file_inside, history
from tests.report.pages import Page


def test_a_bucket_gives_the_history_reports_and_loss_curves(project, gcs):
    output = f"{gcs.url()}/out"
    built = project.build(f"output={output}")
    files.write_bytes(f"{gcs.url()}/model/metrics.jsonl", b'{"step": 1, "loss": 3}\n{"step": 2, "loss": 2}\n')

    [(shelf, summary)] = history(output)
    assert (shelf, summary.build_id, summary.records) == (
        "builds",
        built["build_id"],
        {"train": built["splits"]["train"]["records"]},
    )
    report = Page(files.read_bytes(file_inside(output, shelf, summary.build_id, "report.html")).decode())
    assert ("record 0" in report.sections["Samples"], "copy_records" in report.sections["Checks"]) == (True, True)
    assert [curve.points for curve in newest_curves(Places(output, f"{gcs.url()}/model"), 3)] == [[(1, 3), (2, 2)]]


def test_a_model_may_lie_at_a_buckets_root(gcs, tmp_path):
    gcs.put("gs://bucket/metrics.jsonl", b'{"step": 1, "loss": 3}\n')
    assert [curve.points for curve in newest_curves(Places(str(tmp_path), "gs://bucket"), 3)] == [[(1, 3)]]


def test_a_bucket_that_does_not_answer_holds_up_no_other_output_and_is_asked_once(gcs, tmp_path, monkeypatch):
    remote, local = Places(gcs.url(tmp_path.name), None), Places(str(tmp_path), None)
    gcs.put(f"{remote.output}/LATEST", b"ab\n")

    def read(seconds):
        monkeypatch.setattr(outputs, "SECONDS_OF_PATIENCE", seconds)
        return outputs.read_outputs([remote, local], most_curves=1)

    def readers():
        return [thread for thread in threading.enumerate() if thread.name == "reading an output"]

    assert read(300)[remote] == outputs.OutputState([], [], "ab", [])
    for reader in readers():
        reader.join()
    outage = gcs.fail(503, times=float("inf"))
    try:
        for states in (read(0), read(300)):
            assert (states[remote].is_late, states[remote].latest_id, states[local].is_late) == (True, "ab", False)
        assert len(readers()) == 1
    finally:
        outage.times = 0
        for reader in readers():
            reader.join()
    gcs.fail(403)
    assert "roles/storage.objectViewer" in read(300)[remote].fault
