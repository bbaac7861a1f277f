"""The first records of a small build of each recipe."""

import functools
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pretrain_ops.containers.tfrecord.examples import Example
from pretrain_ops.containers.tfrecord.frames import payloads_at
from pretrain_ops.containers.tfrecord.ragged import encode_record
from pretrain_ops.containers.tfrecord.wire import FOOTER_BYTES, HEADER_BYTES
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.records.schema import is_ragged
from pretrain_ops.store.manifest import TokenizerFile
from pretrain_ops.store.output import Build
from tests.project import PROGRAM, Project
from tests.recipes.examples import set_up
from tests.samples import english_lines, train_tokenizer

# Short records, so that a mutation is likely to hit a byte that matters.
_SETTINGS = {
    "xlnet": {"bsz_per_host": 2, "seq_len": 16, "reuse_len": 8, "num_predict": 3},
    "bert": {"max_seq_length": 12, "max_predictions_per_seq": 3},
    "tapas": {"max_seq_length": 20, "max_predictions_per_seq": 3, "min_question_length": 2, "max_question_length": 3},
    "packed": {"seq_len": 12},
    "labelled": {"max_seq_length": 12},
    "tedlium": {},
    "robonet": {},
}
_RECORDS = 3


class Sample(NamedTuple):
    build: Build
    recipe: Recipe
    tokenizer: TokenizerFile
    payloads: list[bytes]


@functools.cache
def samples(folder: Path) -> list[Sample]:
    folder.mkdir(parents=True, exist_ok=True)
    (model := folder / "spiece.model").write_bytes(train_tokenizer([line.lower() for line in english_lines()], 1000))
    return [_sample(set_up(Project(folder / kind, model, None), kind), kind) for kind in _SETTINGS]


def _sample(project: Project, kind: str) -> Sample:
    project.configure(recipe=project.spec["recipe"] | _SETTINGS[kind], validation={"max_dropped_rate": 1})
    usual = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    built = json.loads(subprocess.check_output([*PROGRAM, "build", project.spec_path, "--json"], env=usual))
    manifest = (build := Build(built["path"])).manifest()
    recipe = recipe_of(manifest)
    first = next(file for file in manifest.files if file.split == "train")
    with open(build.record_path(first.name), "rb") as file:
        payloads = [payload for _, payload in payloads_at(file, range(min(_RECORDS, first.records)))]
    if is_ragged(schema := recipe.features(manifest.tokenizer.vocab_size)):
        frames = (encode_record(_shortened(Example(each)), schema) for each in payloads)
        payloads = [bytes(each[HEADER_BYTES:-FOOTER_BYTES]) for each in frames]
    return Sample(build, recipe, manifest.tokenizer, payloads)


def _shortened(record: Example) -> dict[str, object]:
    """A millisecond of audio, or a step of a trajectory with only both ends of its PNG."""
    short: dict[str, object] = {name: record[name] for name in record}
    if "speech" in record:
        return short | {"speech": np.array(record["speech"][-16:], np.int16), "gender": np.array([1], np.int16)}
    png = record["video"][0]
    return short | {"video": [png[:26] + png[-8:]], "states": record["states"][:5], "actions": record["actions"][:5]}
