import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import DAMAGE, contents, record_files
from tests.samples import english_lines, train_tokenizer


def test_a_build_is_published_as_its_json_says(project):
    built = project.build("recipe.num_passes=2")

    folder, shards = project.output / "builds" / built["build_id"], built["shards"]["total"]
    manifest = json.loads((folder / "manifest.json").read_text())
    assert built["path"] == str(folder)
    assert (project.output / "LATEST").read_text().strip() == built["build_id"]
    assert shards > 1
    assert built["shards"] == {"total": shards, "built": shards, "reused": 0}
    assert [path.name.split(".")[0] for path in record_files(built)] == [
        f"train-{shard}-{pass_id}" for pass_id in range(2) for shard in range(shards)
    ]
    assert [file["bytes"] for file in manifest["files"]] == [path.stat().st_size for path in record_files(built)]
    assert built["splits"]["train"]["records"] == sum(file["records"] for file in manifest["files"])


def test_any_number_of_workers_writes_the_same_bytes_and_tensorflow_reads_them(project):
    import tensorflow as tf

    one, three = (project.build(f"runner.workers={count}", f"output=out{count}") for count in (1, 3))

    assert one["build_id"] == three["build_id"]
    assert contents(one) == contents(three)
    schema = {name: tf.io.FixedLenFeature([64], tf.int64) for name in ("input", "is_masked", "target", "seg_id")}
    records = tf.io.parse_example(list(tf.data.TFRecordDataset(one["splits"]["train"]["files"])), schema)
    assert records["is_masked"].numpy().sum(axis=1).tolist() == [10] * one["splits"]["train"]["records"]


def test_a_second_build_reuses_every_shard(project):
    first, second = project.build(), project.build()

    assert second["build_id"] == first["build_id"]
    assert second["shards"]["built"] == 0


@pytest.mark.parametrize("damage", DAMAGE)
def test_building_again_mends_a_damaged_file(project, damage):
    built = project.build()
    before = contents(built)
    DAMAGE[damage][0](record_files(built)[0])

    assert contents(project.build()) == before


def test_a_tokenizer_is_trained_alike_everywhere_and_then_kept(project):
    project.configure(tokenizer={"train": {"vocab_size": 500}})
    first, elsewhere = project.build(), project.build("output=elsewhere")
    (project.folder / "corpus/0.txt").unlink()
    later, renewed = project.build("validation.max_shrink=1"), project.build("tokenizer.train.revision=1")

    def tokenizer(build):
        return json.loads(Path(build["path"], "manifest.json").read_text())["tokenizer"]

    assert tokenizer(first)["vocab_size"] == 500
    assert tokenizer(first) == tokenizer(elsewhere) == tokenizer(later) != tokenizer(renewed)


def test_a_tokenizer_is_not_kept_from_a_build_that_failed(project):
    project.configure(tokenizer={"train": {"vocab_size": 200}})
    fresh = project.build("output=fresh")
    (project.folder / "wrong.txt").write_text("\n".join(english_lines()[:60]))
    assert project.on_spec("build", "corpus.paths=wrong.txt", "recipe.bsz_per_host=128").status == 2

    assert project.build()["build_id"] == fresh["build_id"]


def test_text_that_the_tokenizer_lacks_makes_its_shards_larger(project):
    foreign = "".join(f"{chr(0x4E00 + number) * 300}\n\n" for number in range(200))
    project.write_corpus(foreign, "\n\n".join(english_lines()[:500]), foreign)

    assert project.build("corpus.shard_mb=0.01", "validation.max_unknown_rate=1")["shards"]["total"] > 5


def test_mostly_unknown_text_is_not_published(project):
    project.write_corpus("это не английский текст, совсем нет\n" * 500)

    result = project.on_spec("build")

    assert result.status == 1
    assert "validation.max_unknown_rate" in result.json["problems"][0]
    assert "unknown words: 'это'" in result.err
    assert not (project.output / "LATEST").exists()
    assert not (project.output / "builds").exists()
    assert project.build("validation.max_unknown_rate=1")["shards"]["built"] == 0


@pytest.mark.parametrize(("cased_model", "uncased"), [(True, True), (False, False), (True, False), (False, True)])
def test_casing_that_disagrees_with_the_vocabulary_gets_a_warning(project, cased_model, uncased):
    if cased_model:
        (project.folder / "cased.model").write_bytes(train_tokenizer(english_lines(), 1000))
        project.configure(tokenizer={"path": "cased.model"})

    result = project.on_spec("build", f"recipe.uncased={uncased}")

    assert result.status == 0
    assert ("warning: recipe.uncased" in result.err) == (cased_model == uncased)


def test_building_loads_neither_airflow_nor_tensorflow(project):
    program = (
        "import sys; from pretrain_ops.cli.main import main; status = main(['build', sys.argv[1]]); "
        "sys.exit(status or sorted({'airflow', 'tensorflow', 'apache_beam'} & set(sys.modules)) or 0)"
    )

    done = subprocess.run([sys.executable, "-c", program, project.spec_path], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
