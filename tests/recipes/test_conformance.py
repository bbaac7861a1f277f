"""What must hold of every recipe. A new one is picked up by itself, and needs a project in `examples.py`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pretrain_ops.recipes import KINDS
from tests.project import BEAM_WITH_ONE_WORKER, DAMAGE, PROGRAM, contents, record_files
from tests.recipes.examples import set_up
from tests.recipes.own_recipe import own_recipe

OWN = "a user's own"


@pytest.fixture(params=[*KINDS, OWN])
def example(request, project):
    if request.param in KINDS:
        yield set_up(project, request.param)
    else:
        with own_recipe(project):
            yield project


def test_tensorflow_reads_the_records_by_the_manifests_schema(example):
    import tensorflow as tf

    built = example.build()
    features = json.loads(Path(built["path"], "manifest.json").read_text())["features"]
    types = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}
    schema = {
        each["name"]: tf.io.FixedLenSequenceFeature([], types[each["dtype"]], allow_missing=True)
        if each["length"] == -1
        else tf.io.FixedLenFeature([each["length"]], types[each["dtype"]])
        for each in features
    }

    records = list(tf.data.TFRecordDataset(list(map(str, record_files(built)))).as_numpy_iterator())

    assert len(records) == sum(split["records"] for split in built["splits"].values()) > 0
    assert set(tf.train.Example.FromString(records[0]).features.feature) == set(schema)
    parsed = tf.io.parse_example(records, schema)
    for each in (each for each in features if each["dtype"] == "int64"):
        assert each["least"] <= parsed[each["name"]].numpy().min() <= parsed[each["name"]].numpy().max() < each["limit"]


def test_the_bytes_do_not_depend_on_the_workers(example):
    one, three = (example.build(f"runner.workers={count}", f"output=out{count}") for count in (1, 3))

    assert one["shards"]["total"] > 2
    assert (one["build_id"], contents(one)) == (three["build_id"], contents(three))


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(kind, marks=pytest.mark.system if kind in ("labelled", "tokens", OWN) else pytest.mark.long)
        for kind in [*KINDS, OWN]
    ],
    indirect=True,
)
def test_beam_writes_the_same_bytes(example):
    formats = {"tokens": "megatron", "documents": "parquet", "packed": "arrayrecord"}
    example.configure(record_format=formats.get(example.spec["recipe"]["kind"], "tfrecord"))
    command = [*PROGRAM, "build", example.spec_path, "--json", f"--set={BEAM_WITH_ONE_WORKER}", "--set=output=by-beam"]

    by_beam = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    assert by_beam["shards"]["reused"] == 0
    assert contents(by_beam) == contents(example.build())


def test_validation_names_each_kind_of_damage(example):
    victim = record_files(example.build())[0]
    sound = victim.read_bytes()

    for harm, symptom in DAMAGE.values():
        victim.write_bytes(sound)
        assert example.run("validate", example.output).status == 0
        harm(victim)
        result = example.run("validate", "--json", example.output)
        [problem] = result.json["problems"]
        assert (result.status, str(victim) in problem, symptom in problem) == (1, True, True)


@pytest.mark.parametrize("kind", KINDS)
def test_the_spec_that_init_prints_builds(project, kind):
    corpus, tokenizer = map(set_up(project, kind).spec.get, ("corpus", "tokenizer"))
    project.spec = yaml.safe_load(project.run("init", kind).out)
    trains = "train" in project.spec.get("tokenizer", {})
    project.configure(tokenizer={"train": {"vocab_size": 500}} if trains else tokenizer)

    assert project.build(f"corpus.paths={corpus['paths']}")["splits"]["train"]["records"] > 0


def test_loading_a_spec_imports_nothing_heavy():
    program = (
        "import sys; import pretrain_ops.spec; from pretrain_ops.recipes import KINDS, recipe_class; "
        "[recipe_class(kind)().model_json_schema() for kind in KINDS]; "
        "from pretrain_ops.containers import FORMATS, container_for; list(map(container_for, FORMATS)); "
        "sys.exit(sorted({'numba', 'numpy', 'google.protobuf', 'sentencepiece', 'tokenizers'} & set(sys.modules)) or 0)"
    )

    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize(
    ("kind", "folder_flag"), [("xlnet", "model_dir"), ("bert", "output_dir"), ("tapas", "model_dir")]
)
def test_the_original_trainer_gets_flags_that_validate(project, kind, folder_flag):
    program = "import json, sys; json.dump(sys.argv[1:], open('flags.json', 'w'))"
    set_up(project, kind).configure(training={"kind": "command", "command": [sys.executable, "-c", program, "{flags}"]})
    project.build()

    model_dir = project.on_spec("train").json["model_dir"]

    flags = json.loads((project.folder / "flags.json").read_text())
    assert flags[-1] == f"--{folder_flag}={model_dir}"
    assert project.run("validate", project.output, "--", *flags).status == 0
    assert project.run("validate", project.output, "--", *flags, "--seq_len=9", "--max_seq_length=9").status == 1
