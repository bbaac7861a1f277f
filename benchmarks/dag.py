"""The DAG's data tasks beside `pretrain-ops build`, on 1 GB of text. Exits 1 if the target is missed.

Each task runs as its operator runs it, in a new process. Airflow's own start-up and scheduling are left out.
"""

import argparse
import json
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import builds, corpora
from benchmarks.measure import MB
from benchmarks.tables import print_table
from pretrain_ops.airflow.stage_process import StageProcess
from pretrain_ops.errors import PretrainOpsError
from pretrain_ops.pipeline.stage import BuildStage
from pretrain_ops.pipeline.stages import stages_for
from pretrain_ops.spec import load_spec

MOST_RATIO = 1.25
"""This limit holds for both the wall time and the CPU time."""


class Seconds(NamedTuple):
    wall: float
    cpu: float


def _now() -> Seconds:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Seconds(time.perf_counter(), usage.ru_utime + usage.ru_stime)


def run_tasks(spec_path: Path) -> tuple[dict[str, Seconds], str]:
    """Return the cost of each data task, and the id of the build that they gave."""
    spec, costs = load_spec(spec_path), {}
    upstream: dict[str, Any] = {}
    log: list[str] = []
    request = {"spec": spec.model_dump(mode="json", exclude={"airflow"}), "upstream": upstream, "is_experiment": False}
    for task_id in (stage.task_id for stage in stages_for(spec) if isinstance(stage, BuildStage)):
        before = _now()
        try:
            upstream[task_id] = StageProcess(task_id).run(request, log.append)
        except PretrainOpsError as error:
            error.add_note("\n".join(log))
            raise
        costs[task_id] = Seconds(*(end - start for start, end in zip(before, _now(), strict=True)))
    return costs, upstream["validate_records"]["build_id"]


def compare(corpus: Path, tokenizer: Path, kind: str, workers: int) -> dict[str, Seconds]:
    """Return the costs of the command, of each task and of all tasks. Each side starts with an empty output."""
    with tempfile.TemporaryDirectory(dir=corpus.parent) as folder:
        command = builds.build_in(Path(folder), corpus, tokenizer, {"kind": kind}, {"runner": {"workers": workers}})
        shutil.rmtree(Path(folder, "out"))
        tasks, build_id = run_tasks(Path(folder, "spec.yaml"))
    if build_id != json.loads(command.output)["build_id"]:
        raise RuntimeError("The tasks and the command gave different builds.")
    total = Seconds(*map(sum, zip(*tasks.values(), strict=True)))
    return {"command": Seconds(command.wall_seconds, command.cpu_seconds), **tasks, "all tasks": total}


def ratios(costs: dict[str, Seconds]) -> Seconds:
    return Seconds(*(tasks / command for tasks, command in zip(costs["all tasks"], costs["command"], strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_text_flags(parser)
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--recipes", nargs="+", choices=["xlnet", "bert"], default=["xlnet", "bert"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Both sides have their bytecode, as after `pip install`.
    documents, met = corpora.read_documents(arguments.corpus), True
    with tempfile.TemporaryDirectory() as temporary:
        corpora.write_sample(documents, sample := Path(temporary, "sample.txt"), MB)
        size = corpora.write_copies(documents, corpus := Path(temporary, "corpus"), arguments.mb * MB)
        for kind in arguments.recipes:
            tokenizer = arguments.wordpiece if kind == "bert" else arguments.sentencepiece
            compare(sample, tokenizer, kind, 1)  # This compiles the kernels and the bytecode.
            runs = [compare(corpus, tokenizer, kind, arguments.workers) for _ in range(arguments.repeats)]
            median = sorted(runs, key=ratios)[len(runs) // 2]
            rows = ([name, f"{cost.wall:.1f}", f"{cost.cpu:.1f}"] for name, cost in median.items())
            print_table([f"{kind}, {size / MB:,.0f} MB", "wall seconds", "CPU seconds"], rows)
            wall, cpu = ratios(median)
            print(f"The tasks take {wall:.2f} times the wall time and {cpu:.2f} times the CPU time.", end=" ")
            print(f"The limit is {MOST_RATIO}.\n")
            met &= max(wall, cpu) <= MOST_RATIO
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
