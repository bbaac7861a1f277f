"""Records a CPU second of each input pipeline: the built-in trainer's, `load_dataset` and `read_records`."""

import argparse
import pkgutil
import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import pretrain_ops
from benchmarks import builds, corpora
from benchmarks.measure import MB
from benchmarks.rates import BATCH_SIZE, records_a_cpu_second
from benchmarks.tables import print_table
from benchmarks.tapas_corpus import enciphered, read_tables, write_tables
from pretrain_ops.spec.training import BuiltinTraining
from pretrain_ops.store.output import Build
from pretrain_ops.training import builtin
from pretrain_ops.training.job import TrainingData


def pipelines(build: Build) -> list[Callable[[], Iterable[object]]]:
    from pretrain_ops.training.builtin.batches import training_batches

    data = TrainingData.of(build, build.manifest())
    run = builtin.plan(BuiltinTraining(steps=1), data, f"{build.path}/unused")
    objective = pkgutil.resolve_name(run.config.objective_class)(run.config, run.settings, data)
    return [
        lambda: training_batches(objective, BATCH_SIZE, 0),
        lambda: pretrain_ops.load_dataset(build.path, epochs=None),
        lambda: pretrain_ops.read_records(build.path, epochs=None),
    ]


def main() -> None:
    shared = Path("../shared")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=shared / "corpus/books", help="a folder of .txt files")
    parser.add_argument("--tables", type=Path, default=shared / "parity/inputs/tapas-wtq-public.txtpb")
    parser.add_argument("--sentencepiece", type=Path, default=shared / "vocab/spiece-32k.model")
    parser.add_argument("--wordpiece", type=Path, default=shared / "vocab/bert-base-uncased-vocab.txt")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    builtin.load_tensorflow()

    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        text, tables = Path(temporary, "text.txt"), Path(temporary, "tables.txtpb")
        corpora.write_sample(corpora.read_documents(arguments.corpus), text, 2 * MB)
        write_tables(enciphered(read_tables([arguments.tables])), tables, 1000)
        cases = {
            "xlnet": (text, arguments.sentencepiece, 512),
            "bert": (text, arguments.wordpiece, 128),
            "tapas": (tables, arguments.wordpiece, 128),
            "packed": (text, arguments.sentencepiece, 1024),
        }
        for kind, (corpus, tokenizer, length) in cases.items():
            build = builds.kept_build(corpus, tokenizer, {"kind": kind}, Path(temporary, kind))
            rates = (
                statistics.median(records_a_cpu_second(batches()) for _ in range(arguments.repeats))
                for batches in pipelines(build)
            )
            rows.append([kind, length, *(f"{round(rate, -2):,.0f}" for rate in rates)])
    print_table(["recipe", "tokens in a record", "built-in trainer", "load_dataset", "read_records"], rows)


if __name__ == "__main__":
    main()
