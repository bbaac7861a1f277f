"""Damaged blocks of `store/text` are all made again by the run that meets the first."""

import gzip
import shutil

import pytest

from pretrain_ops.pipeline.generate.generate_tfrecords import generate_tfrecords
from pretrain_ops.pipeline.split.split_corpus import split_corpus
from pretrain_ops.pipeline.tokenizer.prepare_tokenizer import prepare_tokenizer
from pretrain_ops.spec import load_spec
from tests.project import contents, flip_a_byte
from tests.recipes.examples import set_up


def with_stored_text(project, kind):
    set_up(project, kind)
    for file in (project.folder / "corpus").iterdir():
        file.write_bytes(gzip.compress(file.read_bytes()))
    return project


def damage_blocks(project):
    blocks = sorted(project.output.glob("store/text/*/*"))
    assert len(blocks) > 6
    for block in blocks[::2]:
        flip_a_byte(block)
    blocks[1].write_bytes(b"")


@pytest.mark.parametrize(
    ("kind", "overrides"),
    [
        ("packed", []),
        ("labelled", []),
        ("packed", ["runner.workers=2"]),
        pytest.param("packed", ["runner.kind=beam"], marks=pytest.mark.system),
    ],
)
def test_one_build_heals_every_block(project, kind, overrides):
    sound = contents(with_stored_text(project, kind).build())
    blocks = {path: path.read_bytes() for path in project.output.glob("store/text/*/*")}
    damage_blocks(project)
    shutil.rmtree(project.output / "store/records")

    assert contents(project.build(*overrides)) == sound
    assert {path: path.read_bytes() for path in blocks} == blocks


def test_a_step_that_reads_the_whole_corpus_heals_too(project):
    with_stored_text(project, "labelled").build()
    damage_blocks(project)
    shutil.rmtree(project.output / "store/prepared")

    result = project.on_spec("build")

    assert (result.json["shards"]["built"], "damaged blocks" in result.err) == (0, True)


def test_text_that_is_lost_between_two_tasks_is_stored_again(project):
    spec = load_spec(str(with_stored_text(project, "packed").spec_path))
    corpus = split_corpus(spec, prepare_tokenizer(spec))
    shutil.rmtree(project.output / "store/text")

    assert generate_tfrecords(spec, corpus).shards.built == len(corpus.shards)


def test_a_plan_heals_too(project):
    with_stored_text(project, "packed").build()
    damage_blocks(project)

    result = project.on_spec("plan", "recipe.seq_len=40")

    assert (result.status, "damaged blocks" in result.err) == (0, True)
