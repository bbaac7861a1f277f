"""A user's files: a corpus, specs, a trainer and DAG files."""

import json
import sys
import textwrap
from pathlib import Path

import psutil
import yaml

from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.pipeline.validate.validate_records import validate_records
from pretrain_ops.spec import load_spec
from tests.airflow.airflow_home import wait_until
from tests.samples import english_documents

TRAINER = Path(__file__).with_name("trainer.py")


class Workspace:
    """Tests share an Airflow, so each has its own `name`, for its specs and DAGs."""

    def __init__(self, home, folder, name, tokenizer):
        self.home, self.folder, self.name, self.tokenizer = home, folder, name, tokenizer
        self.dag_id = f"pretrain_{name}"
        self.corpus, self.output = folder / "corpus.txt", folder / "out"
        self.write_corpus(english_documents()[:12])

    def write_corpus(self, documents):
        self.corpus.write_text("\n\n".join(documents) + "\n")

    def write_spec(self, path=None, **blocks):
        path = path or self.home.specs / f"{self.name}.yaml"
        spec = {
            "name": self.name,
            "corpus": {"paths": [str(self.corpus)], "shard_mb": 0.01, "documents": "blank_line"},
            "tokenizer": {"path": str(self.tokenizer)},
            "recipe": {"kind": "xlnet", "bsz_per_host": 2, "seq_len": 32, "reuse_len": 16, "num_predict": 5},
            "output": str(self.output),
            "runner": {"workers": 2},
            "airflow": {"retry_delay_seconds": 0, "retry_backoff": 1},
        }
        # A running DAG processor must never see half a spec. It passes over a hidden file.
        draft = path.with_name(f".{path.name}")
        draft.write_text(yaml.safe_dump(spec | blocks))
        draft.replace(path)
        return path

    def write_dag(self, source):
        (self.home.dags / f"{self.name}.py").write_text(textwrap.dedent(source))

    def write_notifier(self):
        """Puts a module in the plugins folder, whose `notify` and `Notifier` are seen by `notices`."""
        module = f"notifier_{self.name}"
        source = f"""
            import json
            from airflow.sdk import BaseNotifier

            def notify(context, channel=None):
                notice = {{"task": context["ti"].task_id, "error": str(context["exception"]), "channel": channel}}
                with open({str(self.folder / "notices")!r}, "a") as file:
                    print(json.dumps(notice), file=file)

            class Notifier(BaseNotifier):
                def __init__(self, channel):
                    super().__init__()
                    self.channel = channel

                def notify(self, context):
                    notify(context, self.channel)
        """
        (self.home.plugins / f"{module}.py").write_text(textwrap.dedent(source))
        return module

    def training(self, *behaviours):
        """A `training` block. Each call of the trainer takes the next behaviour; see `trainer.py`."""
        command = [sys.executable, "-P", str(TRAINER), str(self.folder), ",".join(behaviours), "{flags}"]
        return {"kind": "command", "command": command}

    def build(self, path):
        """Without Airflow."""
        spec = load_spec(path)
        corpus = split_corpus(spec, prepare_tokenizer(spec))
        return validate_records(spec, generate_tfrecords(spec, corpus))

    def latest(self):
        return (self.output / "LATEST").read_text().strip()

    def trainer_calls(self):
        return self._read_lines("calls")

    def notices(self):
        return self._read_lines("notices")

    def hanging_trainer(self):
        """Waits for one, and gives its step's process, its own and its child's."""
        (pids,) = wait_until(lambda: self._read_lines("hanging"))
        return [psutil.Process(pid) for pid in pids]

    def _read_lines(self, name):
        path = self.folder / name
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
