import threading

import pytest
from fastapi.testclient import TestClient

from pretrain_ops.storage import files
from pretrain_ops.ui import outputs, site_routes
from pretrain_ops.ui.history import file_inside, history
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.serve import app_for
from pretrain_ops.ui.site import Site
from tests.report.pages import Page


def curves(places):
    [state] = outputs.read_outputs([Site("a", "", [places])], 3).values()
    return [training.curve.points for training in state.trainings]


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(outputs, "SECONDS_TO_WAIT", 300)


def test_a_bucket_gives_the_history_reports_and_loss_curves(project, gcs):
    output = f"{gcs.url()}/out"
    built = project.build(f"output={output}")
    files.write_bytes(f"{gcs.url()}/model/metrics.jsonl", b'{"step": 1, "loss": 3}\n{"step": 2, "loss": 2}\n')

    [(shelf, summary, *_)] = history(output)
    assert (shelf, summary.build_id, summary.records) == (
        "builds",
        built["build_id"],
        {"train": built["splits"]["train"]["records"]},
    )
    report = Page(files.read_bytes(file_inside(output, shelf, summary.build_id, "report.html")).decode())
    assert ("record 0" in report.sections["Samples"], "copy_records" in report.sections["Checks"]) == (True, True)
    assert curves(Places(output, f"{gcs.url()}/model")) == [[(1, 3), (2, 2)]]


def test_a_report_in_a_bucket_that_does_not_answer_says_so_at_once_and_comes_later(gcs, monkeypatch):
    gcs.put(f"{gcs.url()}/out/builds/ab/report.html", b"<body>The report")
    client = TestClient(app_for(f"{gcs.url()}/out"), "http://127.0.0.1")
    monkeypatch.setattr(site_routes, "SECONDS_FOR_A_FILE", 0.01)
    outage = gcs.fail(503, times=float("inf"))
    try:
        reply = client.get("/builds/ab/report.html")
    finally:
        outage.times = 0
    assert (reply.status_code, reply.headers["Refresh"], "slow to answer" in reply.text) == (504, "1", True)
    monkeypatch.setattr(site_routes, "SECONDS_FOR_A_FILE", 300)
    assert client.get("/builds/ab/report.html").text.endswith("The report")


def test_a_model_may_lie_at_a_buckets_root(gcs, tmp_path):
    gcs.put("gs://bucket/metrics.jsonl", b'{"step": 1, "loss": 3}\n')
    assert curves(Places(str(tmp_path), "gs://bucket")) == [[(1, 3)]]


def test_a_bucket_that_does_not_answer_holds_up_no_other_output_and_is_asked_once(gcs, tmp_path, monkeypatch):
    remote, local = Places(gcs.url(tmp_path.name), None), Places(str(tmp_path), None)
    gcs.put(f"{remote.output}/LATEST", b"ab\n")

    def read(seconds):
        monkeypatch.setattr(outputs, "SECONDS_TO_WAIT", seconds)
        states = outputs.read_outputs([Site("a", "", [remote, local])], most_curves=1)
        return {places: state for (_, places), state in states.items()}

    def readers():
        return [thread for thread in threading.enumerate() if thread.name == "reading an output"]

    assert read(300)[remote] == outputs.OutputState([], [], "ab", [], set())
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
