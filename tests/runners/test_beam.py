"""`runner: {kind: beam}`, on this machine's processes and on Dask."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.runners.preflight import link_distributions
from pretrain_ops.runners.requirements import worker_requirements
from pretrain_ops.spec import load_spec
from tests.airflow.airflow_home import is_alive, kill_trees, wait_until
from tests.project import PROGRAM, contents

IN_ONE_PROCESS = ["--direct_running_mode=in_memory", "--direct_num_workers=1"]


def test_beam_with_no_options_gives_the_local_runners_bytes(project):
    local = project.build("output=local")
    project.configure(runner={"kind": "beam"})

    result = project.on_spec("build")

    assert result.status == 0, result.err
    assert result.json["build_id"] == local["build_id"]
    assert contents(result.json) == contents(local)
    size, records = sum(map(len, contents(local).values())), local["splits"]["train"]["records"]
    assert f"counted {local['shards']['total']} shards, {records:,} records, {size:,} bytes" in result.err
    assert not list((project.output / "store/work").iterdir())


@pytest.mark.system
def test_a_workers_input_error_is_the_launchers(project):
    project.write_corpus("Sound.\n", b"Not \xff UTF-8.\n")
    project.configure(runner={"kind": "beam", "options": IN_ONE_PROCESS})

    result = project.on_spec("build")

    assert result.status == 2
    assert "1.txt" in result.err
    assert "Traceback" not in result.err


@pytest.mark.system
@pytest.mark.parametrize(
    ("option", "message"),
    [("--runner=FlunkRunner", "FlunkRunner"), ("--direct_num_workers=many", "invalid int value: 'many'")],
)
def test_an_option_that_beam_refuses_is_the_specs_fault(project, option, message):
    project.configure(runner={"kind": "beam", "options": [option]})

    result = project.on_spec("build")

    assert (result.status, message in result.err) == (2, True), result.err


@pytest.mark.system
def test_a_misspelt_option_is_pointed_out(project):
    project.configure(runner={"kind": "beam", "options": ["--runner=BundleBasedDirectRunner", "--direct_wokers=2"]})

    result = project.on_spec("build")

    assert result.status == 0, result.err
    assert "Beam does not know --direct_wokers" in result.err


@pytest.mark.system
@pytest.mark.parametrize("victim", ["worker", "launcher"])
def test_there_are_several_worker_processes_and_a_death_leaves_none(project, victim):
    project.configure(runner={"kind": "beam", "options": ["--direct_num_workers=2"]})
    launcher = psutil.Popen([*PROGRAM, "build", project.spec_path], stderr=subprocess.PIPE, text=True)

    def workers():
        found = [each for each in launcher.children(recursive=True) if _is_beam_worker(each)]
        return found if len(found) == 2 else None

    family = []
    try:
        first, _ = wait_until(workers)
        family = launcher.children(recursive=True)
        (first if victim == "worker" else launcher).send_signal(signal.SIGKILL)
        log = launcher.communicate()[1]
        wait_until(lambda: not any(map(is_alive, family)))
    finally:
        kill_trees([launcher, *family])
    if victim == "worker":
        assert (launcher.returncode, "A worker died" in log) == (1, True), log


@pytest.mark.system
def test_a_worker_that_fails_before_another_has_started_ends_the_build(project, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import os, sys, time\n"
        "if os.environ.get('WORKER_ID') == 'worker_1': sys.modules['pretrain_ops.runners.worker'] = None\n"
        "if os.environ.get('WORKER_ID') == 'worker_0': time.sleep(3600)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    project.configure(runner={"kind": "beam", "options": ["--direct_num_workers=2"]})

    result = project.on_spec("build")

    assert (result.status, "ModuleNotFoundError" in result.err) == (1, True), result.err


def _is_beam_worker(process):
    try:
        return process.cmdline()[1:] == ["-m", "apache_beam.runners.worker.sdk_worker_main"]
    except psutil.NoSuchProcess:
        return False


@pytest.mark.system
def test_a_dask_cluster_that_lacks_the_package_gives_the_same_bytes(project, tmp_path):
    local = project.build("output=local")
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    project.configure(runner={"kind": "beam", "options": ["--runner", "DaskRunner", "--dask_client_address", address]})
    spec = load_spec(project.spec_path)
    site = link_distributions([*worker_requirements(spec), "apache-beam[dask]"], tmp_path / "site")

    def start(*arguments):
        command = [sys.executable, "-S", "-P", "-m", *arguments, "--host=127.0.0.1", "--no-dashboard"]
        command.append("--dashboard-address=127.0.0.1:0")
        return psutil.Popen(command, cwd=site, env=os.environ | {"PYTHONPATH": str(site), "TMPDIR": str(tmp_path)})

    cluster = [start("distributed.cli.dask_scheduler", f"--port={port}")]
    cluster += [start("distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
    try:
        wait_until(lambda: len(list(tmp_path.glob("dask-scratch-space*/worker-*/"))) == 2)
        on_dask = project.build()
        maps = [Path(f"/proc/{worker.pid}/maps").read_text() for worker in cluster[1:]]
    finally:
        kill_trees(cluster)

    assert contents(on_dask) == contents(local)
    assert all("sentencepiece" in each for each in maps), "Both workers should have written shards."


@pytest.mark.system
def test_beam_reads_and_writes_a_bucket(project, gcs):
    local = project.build()
    for path in project.folder.glob("corpus/*.txt"):
        gcs.put(gcs.url(f"corpus/{path.name}"), path.read_bytes())
    corpus = project.spec["corpus"] | {"paths": [gcs.url("corpus")]}
    project.configure(corpus=corpus, output=gcs.url("out"), runner={"kind": "beam", "options": IN_ONE_PROCESS})

    remote = project.build()

    assert list(map(gcs.get, remote["splits"]["train"]["files"])) == list(contents(local).values())
    assert not gcs.urls(gcs.url("out/store/work"))


@pytest.mark.system
def test_only_missing_shards_go_through_beam(project, caplog):
    spec = load_spec(project.spec_path)
    corpus = split_corpus(spec, prepare_tokenizer(spec))
    whole = generate_tfrecords(spec, corpus)
    next((project.output / "store/records").rglob("*.tfrecords")).unlink()
    project.configure(runner={"kind": "beam"})

    with caplog.at_level("INFO", logger="pretrain_ops"):
        mended = generate_tfrecords(load_spec(project.spec_path), corpus)

    assert mended.files == whole.files
    assert "Beam counted 1 shards" in caplog.text
