"""Airflow's real services, with LocalExecutor."""

import json
import socket
import time
import urllib.error
import urllib.request
import uuid
from contextlib import closing, contextmanager
from types import SimpleNamespace

from tests.airflow.airflow_home import PATIENCE_SECONDS, AirflowHome, free_port, is_alive, wait_until


class Api:
    def __init__(self, url):
        self._url, self._headers = url, {"Content-Type": "application/json"}
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def log_in(self, username=None, password=None):
        """With no name, as the admin that everyone is."""
        login = (
            ("POST", "/auth/token", {"username": username, "password": password})
            if username
            else ("GET", "/auth/token")
        )
        self._headers["Authorization"] = f"Bearer {self.ask(*login)['access_token']}"
        return self

    def get(self, path):
        """Any reply, whatever its status."""
        try:
            reply = self._opener.open(urllib.request.Request(self._url + path, headers=self._headers))
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())

    def ask(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        with self._opener.open(urllib.request.Request(self._url + path, data, self._headers, method=method)) as reply:
            return json.load(reply)

    def finished_run(self, dag_id):
        """For `wait_until`. It pauses first, since each request takes time from the run."""
        time.sleep(2)
        runs = self.ask("GET", f"/api/v2/dags/{dag_id}/dagRuns?state=success&state=failed")["dag_runs"]
        return runs[0] if runs else None

    def trigger(self, dag_id, **conf):
        return self.ask("POST", f"/api/v2/dags/{dag_id}/dagRuns", {"logical_date": None, "conf": conf})["dag_run_id"]


@contextmanager
def services(folder, **variables):
    """Gives a running Airflow, and its `Api`."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = {
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__API_AUTH__JWT_SECRET": uuid.uuid4().hex * 2,
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder}/airflow.db?timeout={PATIENCE_SECONDS}",
        "no_proxy": "127.0.0.1",
    }
    with closing(AirflowHome(folder, **settings | variables)) as home:
        server, log = home.start("api-server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1")
        home.start("dag-processor")
        home.start("scheduler", "--skip-serve-logs")
        wait_for_server(server, log, port)
        yield home, Api(url).log_in()


def wait_for_dags(home, *dag_ids):
    """Has new specs parsed. The DAG processor would get to them by itself, but takes a changed DAG file first."""
    for path in home.dags.glob("*.py"):
        path.touch()
    wait_until(lambda: {(dag_id,) for dag_id in dag_ids} <= set(home.query("SELECT dag_id FROM serialized_dag")))


def wait_for_server(server, log, port):
    wait_until(lambda: not is_alive(server) or is_listening(port), log.read_text)
    assert is_alive(server), log.read_text()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def final_state(home, run_id, dag_id="%"):
    """Name the DAG of a scheduled run, since two DAGs that are due at the same time give their runs the same id."""
    sql = "SELECT state FROM dag_run WHERE run_id = ? AND dag_id LIKE ? AND state IN ('success', 'failed')"
    return wait_until(lambda: home.query(sql, run_id, dag_id), lambda: task_logs(home))[0][0]


def task_logs(home, dag_id="*"):
    return "\n".join(path.read_text() for path in sorted(home.path.glob(f"logs/dag_id={dag_id}/**/*.log")))
