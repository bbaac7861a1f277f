"""An Airflow of a test's own.

Airflow reads its settings and takes over logging and signals when it is imported, so pytest's process never does that.
This folder has no `__init__.py`, or pytest would import it under the name `airflow`.
"""

import json
import multiprocessing
import os
import pkgutil
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

REPOSITORY = Path(__file__).parents[2]
PATIENCE_SECONDS = 300
AIRFLOW_TIMING = {
    # Airflow's own limits are for a machine that is not also running other tests.
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": str(PATIENCE_SECONDS),
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": str(PATIENCE_SECONDS),
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": str(PATIENCE_SECONDS),
    # A task's supervisor can take this long to notice that the task has ended, or should be killed.
    "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "2",
}


class Outcome(NamedTuple):
    status: int
    output: str


class AirflowHome:
    """A migrated SQLite database, a copy of `dags/`, and empty folders for specs and plugins.

    `run` and `start` launch the real `airflow` program, which takes ten seconds to load. `cli` and `call` use a process
    that stays loaded. `close` stops all that was started.
    """

    def __init__(self, path, **variables):
        self.path = path
        self.dags, self.plugins, self.specs = path / "dags", path / "plugins", path / "specs"
        shutil.copytree(REPOSITORY / "dags", self.dags, ignore=shutil.ignore_patterns("specs", "__pycache__"))
        self.plugins.mkdir()
        self.specs.mkdir()
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
            "AIRFLOW_HOME": str(path),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",  # The default asks DNS.
            **AIRFLOW_TIMING,
            "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
            "NO_GCE_CHECK": "true",
            "PRETRAIN_OPS_SPECS": str(self.specs),
            **variables,
        }
        self._started = []
        self._loaded = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), initializer=_adopt, initargs=(self.environment,)
        )
        self.loaded_process = psutil.Process(self._loaded.submit(os.getpid).result())
        migration = self.cli("db", "migrate")
        assert migration.status == 0, migration.output

    def run(self, *arguments):
        """Run `airflow ARGUMENTS` to its end."""
        process, log = self.start(*arguments)
        return Outcome(process.wait(PATIENCE_SECONDS), log.read_text())

    def start(self, *arguments):
        """Start `airflow ARGUMENTS`. Gives the process and the path of its output."""
        log = self.path / f"{arguments[0]}-{len(self._started)}.log"
        with log.open("w") as output:
            process = psutil.Popen(
                [Path(sys.executable).with_name("airflow"), *arguments],
                env=self.environment,
                cwd=self.path,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started.append(process)
        return process, log

    def cli(self, *arguments):
        """Like `run`, in the loaded process."""
        return self.submit_cli(*arguments).result(PATIENCE_SECONDS)

    def submit_cli(self, *arguments):
        return self._loaded.submit(_run_cli, arguments)

    def call(self, function, *arguments):
        """Call `module:function` in the loaded process."""
        return self._loaded.submit(_call, function, arguments).result(PATIENCE_SECONDS)

    @contextmanager
    def with_variables(self, variables):
        """For all that is run or started in the block."""
        before, self.environment = self.environment, self.environment | variables
        self._loaded.submit(_set_environment, self.environment).result(PATIENCE_SECONDS)
        try:
            yield
        finally:
            self.environment = before
            self._loaded.submit(_set_environment, before, variables).result(PATIENCE_SECONDS)

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.path / "airflow.db", timeout=PATIENCE_SECONDS)) as database:
            return database.execute(sql, values).fetchall()

    def latest_run(self, dag_id):
        return self.query("SELECT run_id FROM dag_run WHERE dag_id = ? ORDER BY id DESC", dag_id)[0][0]

    def tries(self, dag_id, run_id=None):
        """For each task of a run, by default the latest, its state and how often it was tried."""
        sql = "SELECT task_id, state, try_number FROM task_instance WHERE dag_id = ? AND run_id = ?"
        rows = self.query(sql, dag_id, run_id or self.latest_run(dag_id))
        return {task_id: (state, tries) for task_id, state, tries in rows}

    def result(self, dag_id, task_id, run_id=None):
        """What a task returned."""
        sql = "SELECT value FROM xcom WHERE dag_id = ? AND task_id = ? AND run_id = ? AND key = 'return_value'"
        ((value,),) = self.query(sql, dag_id, task_id, run_id or self.latest_run(dag_id))
        return json.loads(value)

    def close(self):
        kill_trees([*self._started, self.loaded_process])
        self._loaded.shutdown(cancel_futures=True)
        for process in self._started:
            process.wait()


def kill_trees(roots):
    """SIGTERM to an Airflow service alone leaves its children running."""
    processes = []
    for root in roots:
        with suppress(psutil.NoSuchProcess):
            root.suspend()  # So that it does not replace the children.
            processes += [*root.children(recursive=True), root]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not any(map(is_alive, processes)))


def is_alive(process):
    """An orphan stays a zombie in a container whose first process reaps none."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, explain=lambda: "It never happened."):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _adopt(environment):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(environment["AIRFLOW_HOME"])
    # Airflow's loggers hold on to their streams, so each command's output is a stretch of one file.
    with tempfile.TemporaryFile("a+b") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    import airflow  # noqa: F401


def _set_environment(environment, dropped=()):
    for name in dropped:
        del os.environ[name]
    os.environ.update(environment)


def _call(function, arguments):
    try:
        return pkgutil.resolve_name(function)(*arguments)
    except Exception as error:  # To unpickle one of Airflow's, pytest's process would import Airflow.
        raise RuntimeError(repr(error)) from error


def _run_cli(arguments):
    from airflow.cli.cli_parser import get_parser

    environment, start, status = dict(os.environ), os.fstat(1).st_size, 0
    try:
        sys.argv = ["airflow", *arguments]
        parsed = get_parser().parse_args(arguments)
        parsed.func(parsed)
    except SystemExit as ending:
        print(ending.code)
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except Exception:  # noqa: BLE001 - shown and turned into a status, as by the real program
        traceback.print_exc()
        status = 1
    finally:
        os.environ.clear()  # `tasks test` leaves its marks there.
        os.environ.update(environment)
        sys.stdout.flush()
        sys.stderr.flush()
    return Outcome(status, os.pread(1, os.fstat(1).st_size - start, start).decode(errors="replace"))
