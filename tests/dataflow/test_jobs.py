"""A job's life, from the command line and the Python API."""

import contextvars
import math
import os
import signal
import subprocess

import psutil
import pytest

from pretrain_ops.errors import InputError, RunError
from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.shuffle.shuffle_records import shuffle_records
from pretrain_ops.pipeline.shuffle.stage import ShuffleRecords
from pretrain_ops.pipeline.split import scans
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.pipeline.validate.validate_records import validate_records
from pretrain_ops.runners.dataflow import workers
from pretrain_ops.runners.remote import watch
from pretrain_ops.runners.remote.supervision import JobPending, Supervisor, supervisor
from pretrain_ops.spec import load_spec
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output
from tests.airflow.airflow_home import is_alive, kill_trees, wait_until
from tests.project import PROGRAM, contents
from tests.samples import english_documents


@pytest.fixture
def remote(project, gcs, dataflow):
    """The project, on Dataflow. Its corpus is local, so the first job is that of `generate_tfrecords`."""
    dataflow.clean_workers = False
    project.configure(output=gcs.url("out"), runner=dataflow.runner())
    return project


@pytest.fixture
def start(remote):
    started = []

    def start():
        started.append(psutil.Popen([*PROGRAM, "build", remote.spec_path], stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    kill_trees(started)


def split(project, *overrides):
    spec = load_spec(project.spec_path, overrides)
    return split_corpus(spec, prepare_tokenizer(spec))


def generate(project, *overrides):
    return generate_tfrecords(load_spec(project.spec_path, overrides), split(project, *overrides))


def generate_locally(project):
    return generate(project, "runner={kind: local}", "output=local")


def test_polling_outlasts_503s_and_the_settings_reach_dataflow(remote, dataflow, gcs, monkeypatch):
    monkeypatch.setattr(workers, "BYTES_FOR_A_VCPU", 1)
    account = "workers@demo-project.iam.gserviceaccount.com"
    settings = {"service_account_email": account, "network": "private", "use_public_ips": False, "max_num_workers": 900}
    settings |= {"machine_type": "n2-standard-2", "labels": {"team": "nlp"}, "sdk_container_image": "example/ours:1"}
    remote.configure(name="My_Books", runner=dataflow.runner(["--disk_type=pd-ssd"], **settings))
    dataflow.replies = ["RUNNING", 503, 503]
    dataflow.repeat_bundles = True

    generated = generate(remote)

    (job,) = dataflow.jobs
    assert (job.state, dataflow.replies) == ("DONE", [])
    assert generated.files == generate_locally(remote).files
    assert len(gcs.seen("read .*/work/results/")) == generated.shards.total, "Only those that exist are asked for."
    (pool,) = job.request["environment"]["workerPools"]
    assert job.request["environment"]["serviceAccountEmail"] == account
    assert job.request["labels"] == {"team": "nlp", "pretrain-ops-spec": "my_books", "pretrain-ops-step": "generate"}
    assert pool["autoscalingSettings"]["maxNumWorkers"] == 900
    assert pool["numWorkers"] == math.ceil(generated.shards.total / 2) > 1
    expected = {"network": "private", "machineType": "n2-standard-2", "diskType": "pd-ssd", "ipConfiguration": 2}
    assert expected | {"workerHarnessContainerImage": "example/ours:1"} == {
        key: pool[key] for key in (*expected, "workerHarnessContainerImage")
    }


@pytest.mark.system
@pytest.mark.parametrize("moment", ["after submitting", "before it has the id"])
def test_a_launcher_that_is_killed_outright_is_followed_by_no_second_job(remote, dataflow, gcs, start, moment):
    dataflow.may_run.clear()
    if moment == "before it has the id":
        dataflow.may_reply.clear()
    first = start()
    wait_until(lambda: dataflow.seen("get") if moment == "after submitting" else dataflow.jobs)
    family = first.children(recursive=True)
    first.kill()
    wait_until(lambda: not any(map(is_alive, family)))
    (ours,) = dataflow.jobs
    # Older, and on earlier pages of the list.
    others = [dataflow.add_job(name) for name in (f"{ours.name}-2", ours.name[:-1], f"{ours.name}0")]
    dataflow.jobs[:] = [dataflow.add_job(ours.name, "FAILED"), *others, ours]
    dataflow.requests.clear()

    second = start()
    wait_until(lambda: len(dataflow.seen("get")) > 1)
    second.send_signal(signal.SIGTERM)
    log = second.communicate()[1]

    assert f"Rejoining Dataflow job {ours.name}" in log
    assert not dataflow.seen("create")
    assert set(dataflow.seen("get")) == {f"get {ours.id}"}
    assert dataflow.seen("cancel") == [f"cancel {ours.id}"]


@pytest.mark.system
def test_ctrl_c_while_the_request_is_on_its_way_still_cancels(dataflow, start):
    dataflow.may_run.clear()
    dataflow.may_reply.clear()
    dataflow.cancels_refused = 2
    launcher = start()
    (job,) = wait_until(lambda: dataflow.jobs)

    launcher.send_signal(signal.SIGINT)
    dataflow.may_reply.set()

    assert launcher.communicate()[1].endswith("Stopped. Finished work is kept.\n")
    assert launcher.returncode == 128 + signal.SIGINT
    assert (dataflow.seen("cancel"), job.state) == ([f"cancel {job.id}"] * 3, "CANCELLED")


@pytest.mark.system
def test_a_retry_goes_on_from_a_job_that_finished_meanwhile(remote, dataflow, monkeypatch):
    generated, spec = generate(remote), load_spec(remote.spec_path)
    monkeypatch.setattr(watch, "MOST_SECONDS_UNAVAILABLE", 0)
    dataflow.replies = [503]
    with pytest.raises(RunError, match="may still be running"):
        validate_records(spec, generated)
    wait_until(lambda: dataflow.jobs[1].state == "DONE")

    validate_records(spec, generated)

    assert (len(dataflow.jobs), dataflow.seen("cancel")) == (2, [])


@pytest.mark.system
def test_after_a_failed_job_only_the_missing_shards_are_submitted(remote, dataflow, gcs):
    gcs.fail(403, r"write .*\.tfrecords", times=math.inf, after=2)
    with pytest.raises((InputError, RunError), match="Forbidden"):
        generate(remote)
    gcs.faults.clear()
    finished = len([url for url in gcs.urls(gcs.url("out/store/records")) if url.endswith(".json")])

    generated = generate(remote)

    failed, second = dataflow.jobs
    assert (failed.state, second.name) == ("FAILED", failed.name)
    assert 0 < second.counters["shards"] == generated.shards.total - finished < generated.shards.total
    assert generated.files == generate_locally(remote).files

    gcs.delete(next(url for url in gcs.urls() if url.endswith(".tfrecords")))
    assert generate(remote).files == generated.files
    assert dataflow.jobs[2].counters["shards"] == 1, "A stored result must not stand in for a lost file."


@pytest.mark.system
def test_a_remote_file_is_read_again_only_if_it_has_changed(remote, dataflow, gcs):
    texts = [path.read_bytes() for path in sorted(remote.folder.glob("corpus/*.txt"))]
    remote.configure(corpus={"paths": [gcs.url("corpus")]})
    for number, text in enumerate(texts):
        gcs.put(gcs.url(f"corpus/{number}.txt"), text)
    before = split(remote)
    assert not gcs.urls(gcs.url("out/store/text")), "Workers read a remote file where it is."

    gcs.put(gcs.url("corpus/1.txt"), texts[1].swapcase())
    after = split(remote)

    assert [job.counters["files"] for job in dataflow.jobs] == [3, 1]
    assert after.shards != before.shards
    assert after.shards == split(remote, "runner={kind: local}").shards


@pytest.mark.system
def test_a_workers_input_error_is_found_after_the_files_have_been_regrouped(remote, dataflow, gcs, monkeypatch):
    """A task runs its step again after the job, and the step then makes other jobs of the files that are left."""
    remote.configure(corpus={"paths": [gcs.put(gcs.url(f"{name}.txt"), b"Not \xff UTF-8.\n") for name in "ab"]})

    def split_under_a_task(**facts):
        context = contextvars.copy_context()
        context.run(supervisor.set, Supervisor(pid=os.getppid(), **facts))
        context.run(split, remote)

    handed = []
    with pytest.raises(JobPending):
        split_under_a_task(hand_over=handed.append)
    wait_until(lambda: dataflow.jobs[0].state == "FAILED")
    monkeypatch.setattr(scans, "FILES_IN_A_JOB", 1)

    with pytest.raises(InputError, match=r"a\.txt, line 1"):
        split_under_a_task(hand_over=handed.append, awaited=handed[0])


@pytest.mark.system
def test_a_workers_input_error_is_the_launchers(remote, dataflow, gcs):
    remote.configure(corpus={"paths": [gcs.put(gcs.url("bad.txt"), b"Sound.\nNot \xff UTF-8.\n")]})

    result = remote.on_spec("build")

    assert dataflow.jobs[0].state == "FAILED"
    assert (result.status, "bad.txt, line 2" in result.err, "Traceback" in result.err) == (2, True, False), result.err


@pytest.mark.system
@pytest.mark.parametrize("conflicts", [False, True], ids=["the job is returned", "409"])
def test_a_job_of_our_name_that_is_not_on_record_is_joined(remote, dataflow, gcs, start, conflicts):
    dataflow.may_run.clear()
    dataflow.conflicts = conflicts
    first = start()
    wait_until(lambda: dataflow.seen("get"))
    kill_trees([first])
    gcs.delete(next(url for url in gcs.urls() if url.endswith("/job.json")))
    dataflow.requests.clear()

    second = start()
    wait_until(lambda: dataflow.seen("get") or second.poll() is not None)

    (job,) = dataflow.jobs
    assert (dataflow.seen("create"), set(dataflow.seen("get"))) == (["create"], {f"get {job.id}"})


@pytest.mark.system
def test_a_full_quota_is_worth_a_retry(remote, dataflow):
    dataflow.refusals = [(400, "Dataflow quota error: the project is running 25 jobs.")]

    with pytest.raises(RunError, match=r"(?s)running 25 jobs.*raise the quota"):
        generate(remote)


@pytest.mark.parametrize(
    ("key", "bucket", "forbidden", "message"),
    [
        ("temp_location", "absent", None, "the bucket absent does not exist"),
        ("temp_location", "other", "bucket other", "roles/storage.legacyBucketReader"),
        ("staging_location", "other", "write other/", "roles/storage.objectUser"),
    ],
)
def test_a_staging_folder_that_beam_could_not_use_is_refused(remote, dataflow, gcs, key, bucket, forbidden, message):
    remote.write_corpus("Enough words to fill a few rows of records.\n" * 200)
    gcs.add_bucket("other")
    if forbidden:
        gcs.fail(403, forbidden, times=math.inf)

    with pytest.raises(InputError, match=f"runner.{key}: .*{message}"):
        generate(remote, f"runner.{key}=gs://{bucket}/tmp")

    assert not dataflow.requests


@pytest.mark.system
def test_a_job_that_dataflow_refuses_is_the_specs_fault(remote):
    result = remote.on_spec("build", "runner.project=anothers-project")

    assert (result.status, "No access" in result.err, "Traceback" in result.err) == (2, True, False), result.err


@pytest.mark.system
def test_the_shuffles_task_waits_for_one_job_after_another(remote, dataflow):
    remote.write_corpus("\n\n".join(english_documents()[:10]))
    remote.configure(recipe={"kind": "packed", "seq_len": 64}, shuffle={"seed": 1})
    local = remote.build("runner={kind: local}", "output=local")
    spec, generated, handed = load_spec(remote.spec_path), generate(remote, "runner={kind: local}"), []

    def shuffle_under_a_task():
        context = contextvars.copy_context()
        task = Supervisor(pid=os.getppid(), hand_over=handed.append, awaited=handed[-1] if handed else None)
        context.run(supervisor.set, task)
        return context.run(shuffle_records, spec, generated, ShuffleRecords.version)

    for _ in range(2):
        with pytest.raises(JobPending):
            shuffle_under_a_task()
        wait_until(lambda: dataflow.jobs[-1].state == "DONE")

    written = [files.read_bytes(Output(spec.output).shards.path(file.key)) for file in shuffle_under_a_task().shuffled]
    assert [job.name.split("-")[2] for job in dataflow.jobs] == ["validate", "shuffle"]
    assert written == list(contents(local).values())
