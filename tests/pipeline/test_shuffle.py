"""`shuffle` writes the epoch that a reader would get, and changes nothing else about a build."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml

import pretrain_ops
from pretrain_ops.pipeline.stages import stages_for
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Output
from tests.pipeline.tasks import DagRun
from tests.pipeline.test_sources import DOCUMENTS, manifest_of, write_rows
from tests.project import SMALL_XLNET, contents, flip_a_byte, record_files
from tests.recipes.examples import tables, wordpiece_vocabulary
from tests.report.pages import Page

PACKED = {"kind": "packed", "seq_len": 16}
SHUFFLE = "shuffle.seed=3"
NOTE_ARGUMENTS = [sys.executable, "-c", "import sys; open('arguments', 'w').write(sys.argv[1])"]


@pytest.fixture
def mix(project):
    write_rows(project.folder / "small.jsonl", DOCUMENTS[:10], "text")
    write_rows(project.folder / "large.jsonl", DOCUMENTS[10:], "text")
    sources = {"small": {"paths": "small.jsonl", "weight": 1}, "large": {"paths": "large.jsonl", "weight": 1}}
    project.configure(corpus={"sources": sources, "shard_mb": 0.01}, recipe=PACKED, runner={"workers": 1})
    return project


def read(build, **how):
    batches = list(pretrain_ops.read_records(build["path"], **how))
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return {name: np.nan_to_num(values, nan=-1).tolist() for name, values in columns.items()}


def rows_of(build, **how):
    return Counter(map(tuple, read(build, **how)["input_ids"]))


def stored(project):
    return {path: path.stat().st_ino for path in project.output.glob("store/records/*/*.tfrecords")}


def use(project, kind):
    if kind in ("packed", "xlnet"):
        project.configure(recipe=PACKED if kind == "packed" else SMALL_XLNET)
        return
    (project.folder / "vocab.txt").write_text(wordpiece_vocabulary())
    project.configure(recipe={"kind": kind, "dupe_factor": 1}, tokenizer={"path": "vocab.txt"})
    for name, numbers in (("small", range(10)), ("large", range(10, 90))):
        labelled = (json.dumps({"text": DOCUMENTS[number], "label": number % 2}) for number in numbers)
        if rows := {"labelled": labelled, "tapas": tables(numbers.start, numbers.stop)}.get(kind):
            (project.folder / f"{name}.jsonl").write_text("\n".join(rows) + "\n")


@pytest.mark.parametrize("kind", ["packed", "xlnet", "bert", "labelled", "tapas"])
def test_the_files_in_order_are_a_readers_first_epoch(mix, kind):
    use(mix, kind)
    plain, shuffled = mix.build(), mix.build(SHUFFLE)

    assert read(shuffled, shuffle=False) == read(plain, seed=3) != read(plain, shuffle=False)
    assert (shuffled["shards"]["built"], shuffled["is_experiment"]) == (0, True)
    assert shuffled["sources"] == plain["sources"]
    names = shuffled["splits"]["train"]["files"]
    assert sorted(names) == names or kind == "xlnet"
    assert mix.run("validate", shuffled["path"]).status == mix.run("inspect", shuffled["path"]).status == 0


def test_the_epoch_has_the_shares_that_the_log_and_report_give_and_a_reader_keeps_them(mix):
    plain = mix.build()
    (small_file,) = (file for file in manifest_of(plain).files if file.source == "small")
    in_order = read(plain, shuffle=False)["input_ids"]
    small = set(map(tuple, in_order[-small_file.records :]))
    result = mix.on_spec("build", SHUFFLE)

    written = rows_of(result.json, shuffle=False)
    from_small = sum(count for row, count in written.items() if row in small)
    assert from_small / len(in_order) == pytest.approx(0.5, abs=0.01)
    (line,) = (line for line in result.err.splitlines() if "Source small" in line and "epoch" in line)
    repeats = line.split()[-2]
    assert "50.0% of an epoch's tokens" in line
    assert float(repeats) == pytest.approx(from_small / small_file.records, abs=0.03)
    assert f"50.0%{repeats}" in Page(Path(result.json["path"], "report.html").read_text()).text
    assert rows_of(result.json, seed=5) == written


@pytest.mark.parametrize("runner", [{"workers": 3}, pytest.param({"kind": "beam"}, marks=pytest.mark.long)], ids=str)
def test_any_runner_writes_the_same_bytes(mix, runner):
    one = mix.build(SHUFFLE)
    mix.configure(runner=runner, output="other")
    other = mix.build(SHUFFLE)
    assert (other["build_id"], contents(other)) == (one["build_id"], contents(one))


def test_a_drop_in_command_refuses_it(mix, spiece_model):
    flags = f"--input_glob={mix.folder}/corpus/*", f"--save_dir={mix.folder}/saved", f"--sp_path={spiece_model}"
    assert "shuffle needs a build" in mix.run("xlnet", *flags, "--set", SHUFFLE).err


def test_held_out_files_stay_as_they_are(mix):
    mix.configure(corpus=mix.spec["corpus"] | {"validation_fraction": 0.3})
    plain, shuffled = mix.build(), mix.build(SHUFFLE)
    assert read(shuffled, split="validation") == read(plain, split="validation")


def test_only_lost_files_are_written_again(mix):
    mix.configure(shuffle={"seed": 0})
    first = mix.build()
    sound, before = contents(first), stored(mix)
    lost = Path(Output(str(mix.output)).shards.path(manifest_of(first).files[1].key))
    lost.unlink()
    record_files(first)[1].unlink()

    again = mix.on_spec("build")
    assert "Shuffled one epoch: 1 file written" in again.err
    assert (again.json["build_id"], contents(again.json)) == (first["build_id"], sound)
    assert stored(mix) | {lost: 0} == before | {lost: 0}


def test_an_input_that_has_rotted_is_named_and_then_built_again(mix):
    path = record_files(mix.build())[-1]
    facts = path.stat()
    flip_a_byte(path)
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    failed = mix.on_spec("build", SHUFFLE)
    assert (failed.status, "CRC" in failed.err) == (1, True)
    assert mix.build(SHUFFLE)["shards"]["built"] == 1


def test_new_weights_build_no_shard_and_gc_removes_the_old_epoch(mix):
    mix.configure(shuffle={"seed": 0}, keep=1)
    first = mix.build()
    second = mix.build_edited("corpus.sources.small.weight=2")
    manifest = manifest_of(second)

    assert second["reasons"] == [f"0 of {first['shards']['total']} shards: the weight of small 1.0 → 2.0"]
    assert {path.stem for path in stored(mix)} == manifest.stored_keys
    assert len(manifest.stored_keys) == 2 * len(manifest.files)
    assert not list(mix.output.glob("store/epochs/*"))

    scaled = mix.build_edited("corpus.sources.small.weight=4", "corpus.sources.large.weight=2")
    assert (manifest_of(scaled).weights["small"], manifest_of(scaled).records_id) == (4, manifest.records_id)


def test_plan_counts_the_epoch_until_it_is_stored(mix):
    mix.configure(shuffle={"seed": 0})
    planned = mix.on_spec("plan").json["shuffle_bytes"]
    assert not stored(mix)
    assert planned == pytest.approx(sum(map(len, contents(mix.build()).values())), rel=0.2)
    assert mix.on_spec("plan").json["shuffle_bytes"] == 0
    assert mix.on_spec("plan", SHUFFLE).json["shuffle_bytes"] > 0


def test_it_is_a_task_only_if_the_spec_asks_and_gc_between_tasks_takes_nothing(mix):
    assert "shuffle_records" not in [stage.task_id for stage in stages_for(load_spec(mix.spec_path))]
    mix.configure(shuffle={"seed": 0}, keep=1)
    dag_run = DagRun(load_spec(mix.spec_path))
    dag_run.run("prepare_tokenizer", "split_corpus", "generate_tfrecords", "shuffle_records")
    before = stored(mix)
    assert mix.on_spec("gc").status == 0

    published = dag_run.run("validate_records")
    assert (manifest_of(published).shuffle.seed, stored(mix)) == (0, before)
    assert not list(mix.output.glob("store/claims/*"))


@pytest.mark.parametrize("kind", ["tedlium", "robonet"])
def test_speech_and_video_are_refused_at_loading(project, kind):
    project.spec_path.write_text(
        yaml.safe_dump(
            {"name": "a", "corpus": {"paths": "a"}, "recipe": {"kind": kind}, "output": "out", "shuffle": {}}
        )
    )
    with pytest.raises(pretrain_ops.InputError, match=f"shuffle: {kind} records"):
        load_spec(project.spec_path)


def test_a_command_that_would_ignore_the_weights_is_refused_before_any_work(mix):
    mix.configure(training={"kind": "command", "command": [*NOTE_ARGUMENTS, "{records}"]})
    refused = mix.on_spec("build")
    assert (refused.status, "would ignore the sources' weights" in refused.err) == (2, True)
    assert not mix.output.exists()

    mix.build("training=null")
    mix.configure(shuffle={"seed": 0})
    assert "would ignore the sources' weights" in mix.on_spec("train").err  # The latest build is not shuffled yet.
    mix.build()
    assert mix.on_spec("train").status == 0


def test_a_command_may_take_the_weights_unless_they_are_applied_already(mix):
    mix.configure(training={"kind": "command", "command": [*NOTE_ARGUMENTS, "{weights}"]})
    mix.build_edited("corpus.sources.small.weight=3")
    assert mix.on_spec("train").status == 0
    assert (mix.folder / "arguments").read_text() == "large=0.25,small=0.75"
    assert "already mixed" in mix.on_spec("build", SHUFFLE).err


def test_an_original_trainers_flags_are_refused_for_weighted_files(mix):
    use(mix, "bert")
    plain, shuffled = (
        mix.run("validate", build["path"], "--", "--max_seq_length=128", f"--input_file={build['path']}/tfrecords/*")
        for build in (mix.build(), mix.build(SHUFFLE))
    )
    assert ["would ignore the sources' weights" in each.err for each in (plain, shuffled)] == [True, False]
