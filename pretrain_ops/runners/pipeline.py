"""The Beam pipeline, which `launch.py` starts in a process of its own.

Beam takes over logging, caches the first credentials that it finds, and leaves threads behind that make a fork unsafe.
Running as `__main__` also has these functions pickled by value, so a Dask scheduler need not have this package.
"""

import json
import os
import shlex
import signal
import sys
import threading
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

import apache_beam as beam
from apache_beam.metrics import Metrics, MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

from pretrain_ops._compat.beam import WORKER_THREAD, job_exists_error, never_wait_for_workers
from pretrain_ops.processes import when_orphaned


def do_span(span: tuple[int, int], assignment: str) -> None:
    from pretrain_ops.runners.worker import work_on

    for name, amount in work_on(span, assignment).items():
        Metrics.counter("pretrain_ops", name).inc(amount)


def start(request: dict[str, Any]) -> Any:
    pipeline = beam.Pipeline(options=PipelineOptions(request["options"]))
    # Dask parallelises only a single chain from one Create. On other runners, Create's reshuffle prevents fusion.
    first, *later = request["rounds"]
    spans = pipeline | "List" >> beam.Create([tuple(span) for span in first["spans"]], reshuffle=True)
    done = spans | first["action"] >> beam.Map(do_span, first["assignment"])
    for number, each in enumerate(later, start=2):
        # Grouping under one key waits for the whole round. Grouping by span then spreads the next, on Dask too.
        done = (
            done
            | f"{number}: Mark" >> beam.Map(lambda _: (0, 0))
            | f"{number}: Wait" >> beam.GroupByKey()
            | f"{number}: List" >> beam.FlatMap(lambda _, spans: map(tuple, spans), each["spans"])
            | f"{number}: Spread" >> beam.GroupByKey()
            | f"{number}: Unpack" >> beam.FlatMapTuple(lambda start, ends: [(start, end) for end in set(ends)])
            | f"{number}: {each['action']}" >> beam.Map(do_span, each["assignment"])
        )
    return pipeline.run()


def submit(request: dict[str, Any]) -> dict[str, Any]:
    from google.api_core.exceptions import ClientError, Conflict, TooManyRequests

    try:
        return {"job_id": start(request).job_id()}
    except (job_exists_error(), Conflict):  # Beam documents the first, but the second is raised too.
        return {"job_id": None}
    except ClientError as error:
        if isinstance(error, TooManyRequests) or "quota" in str(error).lower():
            return {"error": f"The job exceeds a Google Cloud quota: {error}\nRun again later, or raise the quota."}
        return {"refusal": f"Google Cloud refused the job: {error}"}


def run(request: dict[str, Any]) -> dict[str, Any]:
    if request["engine"] == "dask":
        _ship_to_dask(request)
    elif request["engine"] == "fnapi":
        sys.executable = shlex.quote(sys.executable)  # Beam hands it to a shell as it is.
    never_wait_for_workers()
    result = start(request)

    def cancel(*_: object) -> NoReturn:
        try:
            result.cancel()
        finally:
            _end_group()

    signal.signal(signal.SIGTERM, cancel)
    state = result.wait_until_finish()
    if state != "DONE":
        return {"error": f"The pipeline ended as {state}."}
    counters = Counter[str]()
    if request["engine"] != "dask":  # Dask's runner has no counters.
        for counter in result.metrics().query(MetricsFilter().with_namespace("pretrain_ops"))["counters"]:
            counters[counter.key.metric.name] += counter.result
    return {"counters": counters}


def _ship_to_dask(request: dict[str, Any]) -> None:
    """Beam's Dask runner stages nothing, so a plugin brings the sdist's code to every worker, present or future."""
    from apache_beam.runners.dask.dask_runner import DaskOptions
    from distributed import Client, WorkerPlugin

    root, key = Path(request["code_folder"]), request["code_key"]
    members = {str(path.relative_to(root)): path.read_bytes() for path in root.glob("*/**/*") if path.is_file()}
    members |= {path.name: path.read_bytes() for path in root.glob("*.py")}

    class Sdist(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            import importlib.util

            found = importlib.util.find_spec("pretrain_ops")
            home = Path(found.origin).parents[1] if found and found.origin else Path(worker.local_directory)
            # A package that is there already is kept if it is the same, since its kernels are compiled.
            is_same = all(
                (home / name).is_file() and (home / name).read_bytes() == content
                for name, content in members.items()
                if name.startswith("pretrain_ops/")
            )
            wanted = {name: members[name] for name in members if not (is_same and name.startswith("pretrain_ops/"))}
            for name, content in wanted.items():
                loaded = sys.modules.get(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
                if loaded and loaded.__file__ and Path(loaded.__file__).read_bytes() != content:
                    raise RuntimeError(f"Dask's workers have loaded another version of {name}. Restart them.")
            folder = Path(worker.local_directory, f"pretrain-ops-{key}")
            if str(folder) not in sys.path:
                for name, content in wanted.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(content)
                sys.path.insert(0, str(folder))

    cluster = PipelineOptions(request["options"]).view_as(DaskOptions)
    if cluster.address or cluster.scheduler_file:  # Otherwise the workers are our children.
        with Client(cluster.address, scheduler_file=cluster.scheduler_file, set_as_default=False) as client:
            client.register_plugin(Sdist(), name="pretrain-ops")


def _unknown_options(flags: list[str]) -> list[str]:
    known = PipelineOptions(flags).get_all_options()
    return sorted(PipelineOptions(flags).get_all_options(retain_unknown_options=True).keys() - known.keys())


def _end_group() -> NoReturn:
    os.killpg(os.getpid(), signal.SIGKILL)
    raise AssertionError


def main() -> None:
    request = json.load(sys.stdin)
    facts: dict[str, Any] = {}

    def finish(reply: dict[str, Any]) -> NoReturn:
        Path(request["reply_path"]).write_text(json.dumps(facts | reply))
        _end_group()

    def end_with_a_worker(death: threading.ExceptHookArgs) -> None:
        threading.__excepthook__(death)
        if death.thread and death.thread.name == WORKER_THREAD:  # FnApiRunner would wait for it for ever.
            finish({"error": f"A worker died, as happens when memory runs out. {death.exc_value}."})

    threading.excepthook = end_with_a_worker
    when_orphaned(request["parent_pid"], lambda: os.kill(os.getpid(), signal.SIGTERM))
    signal.signal(signal.SIGTERM, lambda *_: _end_group())
    try:
        try:
            beam.Pipeline(options=PipelineOptions(request["options"]))
            facts["unknown_options"] = _unknown_options(request["options"])
        except (ValueError, ImportError, AttributeError) as error:
            finish({"refusal": f"runner: Beam refuses these settings: {error}"})
        except SystemExit:  # From argparse, which has said why.
            finish({"refusal": None})
        finish(run(request) if request["wait"] else submit(request))
    except Exception:  # noqa: BLE001 - the launcher raises it
        finish({"error": traceback.format_exc(limit=-3)})


if __name__ == "__main__":
    main()
