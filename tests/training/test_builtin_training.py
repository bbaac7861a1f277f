import dataclasses
import json
import logging
import math
import os
import shutil
import signal
import threading
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pretrain_ops.errors import InputError, PretrainOpsError, RunError
from pretrain_ops.loading import record_reader
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.storage import gcs_client
from pretrain_ops.training import progress
from pretrain_ops.training.builtin import devices, loop
from pretrain_ops.training.builtin.checkpoints import TensorCheckpoints
from tests.training.builtin_records import FIRST_WORD, assert_same_run, read_metrics, read_tensors, train, write_data

SETTINGS = BuiltinTraining(model="tiny", steps=12, checkpoint_every=5, device="cpu")


def changed(**changes):
    return SETTINGS.model_copy(update=changes)


def checkpoint_files(*steps):
    return [f"step-{step:09d}.{suffix}" for step in steps for suffix in ("data-00000-of-00001", "index", "json")]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("records"))


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    return train(SETTINGS, data, str(tmp_path_factory.mktemp("unbroken")))


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken.model_dir, tmp_path / "model")


@pytest.fixture
def no_model_is_built(unbroken, monkeypatch):
    monkeypatch.setattr(loop, "Learner", lambda *_: pytest.fail("A model was built."))


@pytest.mark.system
def test_sixty_steps_of_tiny_learn_english(tmp_path, capfd, caplog):
    vocabulary = {}
    words = " ".join(topics.values()).split()[:9000]
    tokens = [vocabulary.setdefault(word, FIRST_WORD + len(vocabulary)) for word in words]
    data = write_data(tmp_path, [30, 30], rows=8, seq_len=64, num_predict=10, vocab_size=4000, tokens=tokens)
    model_dir = str(tmp_path / "model")

    with caplog.at_level(logging.INFO):
        result = train(BuiltinTraining(model="tiny", steps=60), data, model_dir)

    losses = [line["loss"] for line in read_metrics(model_dir)]
    assert (result.steps, result.first_loss, result.last_loss) == (60, losses[0], losses[59])
    assert result.first_loss == pytest.approx(math.log(4000), abs=0.1)
    assert np.mean(losses[-10:]) < result.first_loss - 1.2
    assert f"step 1/60: loss {losses[0]:.3f}" in caplog.text
    assert f"step 60/60: loss {losses[-1]:.3f}" in caplog.text
    assert capfd.readouterr().out == ""


@pytest.mark.system
def test_a_checkpoint_of_the_first_release_goes_on_and_says_that_the_order_has_changed(data, finished, caplog):
    saved = finished / "checkpoints/step-000000012.json"
    saved.write_text(json.dumps({k: v for k, v in json.loads(saved.read_text()).items() if k != "order_version"}))

    assert train(changed(steps=13), data, str(finished)).steps == 13

    assert "read the records in another order" in caplog.text
    assert json.loads((finished / "checkpoints/step-000000013.json").read_text())["order_version"]


def test_a_run_leaves_two_checkpoints_and_a_line_for_each_step(unbroken):
    assert sorted(os.listdir(unbroken.model_dir)) == ["checkpoints", "metrics.jsonl", "readings.json", "tensorboard"]
    assert sorted(os.listdir(f"{unbroken.model_dir}/checkpoints")) == checkpoint_files(10, 12)
    metrics = read_metrics(unbroken.model_dir)
    assert [line["step"] for line in metrics] == list(range(1, 13))
    assert set(metrics[0]) == {"step", "loss", "permutation_lm_accuracy", "learning_rate", "gradient_norm"}
    assert (metrics[0]["loss"], metrics[0]["learning_rate"]) == (unbroken.first_loss, 2e-3)
    assert np.abs(read_tensors(unbroken.model_dir, 12)["carry/memory_1"]).sum(axis=-1).all()


@pytest.mark.system
def test_sigterm_saves_and_the_retry_ends_as_an_unbroken_run_does(data, unbroken, tmp_path, monkeypatch, request):
    update = progress.TrainingProgress.update

    def update_and_terminate(self, step, *figures):
        if step == 7:
            signal.raise_signal(signal.SIGTERM)
        return update(self, step, *figures)

    monkeypatch.setattr(progress.TrainingProgress, "update", update_and_terminate)
    previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, previous))

    with pytest.raises(RunError, match="step 7 of 12"):
        train(SETTINGS, data, str(tmp_path))
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_IGN
    assert sorted(os.listdir(tmp_path / "checkpoints")) == checkpoint_files(5, 7)

    result = train(SETTINGS, data, str(tmp_path))
    assert (result.first_loss, result.last_loss) == pytest.approx((unbroken.first_loss, unbroken.last_loss), abs=1e-5)
    assert_same_run(tmp_path, unbroken.model_dir)


@pytest.mark.system
def test_what_a_kill_leaves_is_cleared_and_trained_again(data, unbroken, finished):
    folder = finished / "checkpoints"
    (folder / "step-000000012.json").rename(folder / "step-000000012.json.unfinished")
    (folder / "step-000000012.index").write_bytes(b"torn")
    (folder / "step-000000011.data-00000-of-00001.tempstate123").touch()
    (folder / "notes.txt").touch()
    os.truncate(finished / "metrics.jsonl", (finished / "metrics.jsonl").stat().st_size - 20)

    train(SETTINGS, data, str(finished))
    assert_same_run(finished, unbroken.model_dir)
    assert sorted(os.listdir(folder)) == ["notes.txt", *checkpoint_files(10, 12)]
    board = EventAccumulator(str(finished / "tensorboard")).Reload()
    curve = [{"step": event.step, "loss": pytest.approx(event.value)} for event in board.Scalars("train/loss")]
    assert curve == [{"step": line["step"], "loss": line["loss"]} for line in read_metrics(finished)]


@pytest.mark.usefixtures("no_model_is_built")
def test_a_finished_run_trains_nothing(data, unbroken):
    assert train(SETTINGS, data, unbroken.model_dir) == unbroken


@pytest.mark.system
def test_a_new_build_can_start_from_an_earlier_runs_weights(data, unbroken, tmp_path):
    later = dataclasses.replace(data, records_id="build-2", start_from=unbroken.model_dir)
    train(changed(steps=1, learning_rate=1e-9), later, str(tmp_path))
    before, after = read_tensors(unbroken.model_dir, 12), read_tensors(tmp_path, 1)
    for name in filter(lambda name: name.startswith("model/"), before):
        np.testing.assert_allclose(after[name], before[name], atol=1e-6)


@pytest.mark.system
def test_raising_steps_goes_on_training(data, unbroken, finished, caplog):
    result = train(changed(steps=14), data, str(finished))
    metrics = read_metrics(finished)
    assert metrics[:12] == read_metrics(unbroken.model_dir)
    assert [line["step"] for line in metrics[12:]] == [13, 14]
    assert (result.steps, result.first_loss, result.last_loss) == (14, unbroken.first_loss, metrics[-1]["loss"])
    assert "steps was 12, now 14" in caplog.text


@pytest.mark.usefixtures("no_model_is_built")
@pytest.mark.parametrize(
    ("settings", "data_changes", "message"),
    [
        (changed(model="small"), {}, "model was tiny, now small"),
        (changed(mem_len=4), {}, "mem_len was 12, now 4"),
        (changed(seed=1), {}, "seed was 0, now 1"),
        (changed(steps=11), {}, "steps is 11.*already at step 12"),
        (SETTINGS, {"records_id": "build-2"}, "build was build-1, now build-2"),
        (SETTINGS, {"vocab_size": 60}, "vocab_size was 50, now 60"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_and_left_alone(data, finished, settings, data_changes, message):
    with pytest.raises(InputError, match=f"{message}.*training.model_dir"):
        train(settings, dataclasses.replace(data, **data_changes), str(finished))
    assert len(read_metrics(finished)) == 12


@pytest.mark.system
@pytest.mark.parametrize("suffix", ["json", "index", "data-00000-of-00001"])
def test_a_damaged_checkpoint_is_named(data, finished, suffix):
    os.truncate(finished / "checkpoints" / f"step-000000012.{suffix}", 100)
    with pytest.raises(PretrainOpsError, match=r"(?s)step 12 is damaged.*Delete .*step-000000012\.json") as raised:
        train(changed(steps=13), data, str(finished))
    assert not raised.value.retryable


@pytest.mark.parametrize(
    ("learning_rate", "checkpoint_every", "message"),
    [(1e35, 5, "loss of step 14 is nan"), (1e45, 1, "Step 13 left weights that are not finite")],
)
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_divergence_stops_the_run_and_keeps_the_last_checkpoint(
    data, finished, learning_rate, checkpoint_every, message
):
    settings = changed(steps=20, learning_rate=learning_rate, checkpoint_every=checkpoint_every)
    with pytest.raises(PretrainOpsError, match=f"{message}.*step 12 is kept") as raised:
        train(settings, data, str(finished))
    assert not raised.value.retryable
    assert sorted(os.listdir(finished / "checkpoints")) == checkpoint_files(10, 12)
    assert [line["step"] for line in read_metrics(finished) if math.isfinite(line["loss"])] == list(range(1, 14))


@pytest.mark.system
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 30)])
def test_records_that_changed_since_validation_stop_the_run(tmp_path, damage):
    data = write_data(tmp_path, batches=[2])
    damage(data.files[0][0])
    with pytest.raises(PretrainOpsError, match="pretrain-ops validate") as raised:
        train(SETTINGS, data, str(tmp_path / "model"))
    assert not raised.value.retryable


@pytest.mark.usefixtures("no_model_is_built")
@pytest.mark.parametrize("model_dir", ["{folder}/file", "{folder}/file/model", "unknown://bucket/model"])
def test_an_unusable_model_dir_is_refused(data, tmp_path, model_dir):
    Path(tmp_path, "file").touch()
    with pytest.raises(InputError, match="cannot hold the model"):
        train(SETTINGS, data, model_dir.format(folder=tmp_path))


@pytest.mark.system
def test_a_run_on_cloud_storage_outlasts_an_outage_and_ends_as_a_local_one(data, unbroken, gcs, tmp_path, monkeypatch):
    monkeypatch.setattr(gcs_client, "RETRY_SECONDS", 0)
    urls = [gcs.put(gcs.url(Path(file.location).name), Path(file.location).read_bytes()) for file in data.files]
    uploaded = [file._replace(location=url, stored=url) for file, url in zip(data.files, urls, strict=True)]
    data, model_dir = dataclasses.replace(data, files=uploaded), gcs.url("model")
    outage, save = gcs.fail(503, "read bucket/(?!model)", times=0), TensorCheckpoints.save

    def save_and_start_outage(*arguments):
        save(*arguments)
        outage.times = math.inf

    with monkeypatch.context() as patched:
        patched.setattr(TensorCheckpoints, "save", save_and_start_outage)
        patched.setattr(record_reader, "FETCH_BYTES", 1)  # Otherwise the whole run is fetched before its first step.
        with pytest.raises(RunError, match="HTTP 503") as raised:
            train(changed(checkpoint_every=1), data, model_dir)
    assert "Traceback" not in str(raised.value)
    assert gcs.urls(model_dir + "/checkpoints")
    outage.times = 0
    train(SETTINGS, data, model_dir)

    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "tensorboard").mkdir()
    for url in gcs.urls(model_dir):
        (tmp_path / url.removeprefix(f"{model_dir}/")).write_bytes(gcs.get(url))
    assert sorted(os.listdir(tmp_path / "checkpoints")) == checkpoint_files(10, 12)
    assert gcs.seen("read .*index")
    assert_same_run(tmp_path, unbroken.model_dir)


@pytest.fixture
def pretend_gpus(monkeypatch):
    def pretend(count, capability=8):
        details = {"compute_capability": (capability, 0)}
        monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: details)
        visible = [tf.config.LogicalDevice(f"/device:GPU:{index}", "GPU") for index in range(count)]
        cpus = [tf.config.LogicalDevice("/device:CPU:0", "CPU")]
        monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: list(visible))
        monkeypatch.setattr(tf.config, "set_visible_devices", lambda keep, kind: visible.clear())
        monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: visible if kind == "GPU" else cpus)
        return visible

    return pretend


@pytest.mark.usefixtures("no_model_is_built")
@pytest.mark.parametrize(
    ("gpus", "message"), [(0, "device is gpu.*sees no GPU"), (3, r"4 rows.*3 GPUs.*CUDA_VISIBLE_DEVICES=0,1\)")]
)
def test_wrong_devices_fail_before_anything_is_made(data, tmp_path, pretend_gpus, gpus, message):
    pretend_gpus(gpus)
    with pytest.raises(InputError, match=message):
        train(changed(device="gpu"), data, str(tmp_path / "model"))
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(("capability", "precision"), [(6, "float32"), (7, "float16"), (9, "bfloat16")])
def test_auto_takes_every_gpu_at_its_fastest_and_cpu_hides_them(pretend_gpus, capability, precision):
    visible = pretend_gpus(2, capability)
    chosen = devices.choose_devices(changed(device="auto"), 4, is_batch_fixed=True)
    assert chosen == (["/device:GPU:0", "/device:GPU:1"], precision, True)
    assert devices.choose_devices(SETTINGS, 4, is_batch_fixed=True) == (["/device:CPU:0"], "float32", False)
    assert visible == []


def test_progress_is_logged_while_a_step_runs(monkeypatch):
    lines, logged = [], threading.Event()
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(progress.logger, "info", lambda _, line: (lines.append(line), logged.set()))
    with progress.TrainingProgress(steps_done=4, steps=9):
        logged.wait()
    assert lines[0] == "step 5/9: compiling and running"
