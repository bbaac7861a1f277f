"""A rebuild does only what changed, says why, and ends as a build from nothing would."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from pretrain_ops.cli import building
from pretrain_ops.pipeline.record_checks import FileCheck
from tests.project import contents, flip_a_byte, record_files
from tests.recipes.examples import set_up
from tests.samples import english_lines


def documents(count, seed=0):
    chance, lines = random.Random(seed), english_lines()
    return ["\n".join(chance.choices(lines, k=chance.randint(2, 9))) for _ in range(count)]


def write(project, files):
    project.write_corpus(*("\n\n".join(texts) + "\n" for texts in files))


def from_scratch(project, *overrides):
    shutil.rmtree(project.folder / "fresh", ignore_errors=True)
    return project.build("output=fresh", *overrides)


@pytest.fixture
def decoded(monkeypatch, tmp_path):
    """How many files each build read back, in whatever worker."""
    counts, tally, verdict, finish = [], tmp_path / "decoded", FileCheck.verdict, building.build_whole
    tally.touch()

    def counted(check, **how):
        with tally.open("a") as file:
            file.write("1")
        return verdict(check, **how)

    def noted(*arguments):
        found = finish(*arguments)
        counts.append(len(tally.read_text()) - sum(counts))
        return found

    monkeypatch.setattr(FileCheck, "verdict", counted)
    monkeypatch.setattr(building, "build_whole", noted)
    return counts


@pytest.mark.parametrize("file_count", [1, 9])
def test_a_document_put_into_the_middle_of_100_shards_rebuilds_at_most_three(project, file_count, decoded):
    texts = documents(2250)
    files = [texts[part::file_count] for part in range(file_count)]
    project.configure(corpus={"paths": ["corpus"], "shard_mb": 0.01})
    write(project, files)
    assert project.build()["shards"]["total"] >= 100

    middle = files[file_count // 2]
    middle.insert(len(middle) // 2, documents(1, seed=1)[0])
    write(project, files)
    rebuilt = project.build()

    built, total = rebuilt["shards"]["built"], rebuilt["shards"]["total"]
    assert 1 <= built <= 3
    assert decoded[-1] == built
    assert rebuilt["reasons"] == [f"{built} of {total} shards: corpus/{file_count // 2}.txt changed"]
    assert contents(rebuilt) == contents(from_scratch(project))


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        pytest.param("xlnet", 1, marks=pytest.mark.long),
        ("bert", 2),
        pytest.param("packed", 3, marks=pytest.mark.system),
    ],
)
def test_after_random_edits_each_rebuild_equals_a_fresh_build(project, kind, seed):
    chance, spare = random.Random(seed), iter(documents(200, seed + 100))
    files = [documents(40, seed * 10 + number) for number in range(4)]
    set_up(project, kind).configure(corpus={"paths": ["corpus"], "shard_mb": 0.01, "documents": "blank_line"})
    project.configure(keep=1, validation={"max_shrink": 1})
    edits = [
        lambda texts, at: texts.insert(at, next(spare)),
        lambda texts, at: texts.pop(at),
        lambda texts, at: texts.__setitem__(at, texts[at].replace(" the ", " one ") + " And so on."),
        lambda texts, at: files.insert(at % len(files), [next(spare) for _ in range(10)]),
        lambda texts, at: len(files) > 3 and files.remove(texts),
        lambda texts, at: chance.shuffle(files),
    ]
    for edit in [lambda *_: None, *chance.sample(edits, len(edits))]:
        texts = chance.choice(files)
        edit(texts, chance.randrange(len(texts)))
        write(project, files)
        rebuilt, fresh = project.build(), from_scratch(project)
        assert (rebuilt["build_id"], contents(rebuilt)) == (fresh["build_id"], contents(fresh))


def test_each_build_says_why(project, decoded):
    def reasons(*overrides):
        build = project.build_edited(*overrides)
        return " | ".join(build["reasons"]).replace(f" of {build['shards']['total']} ", " of N ")

    corpus = project.folder / "corpus"
    assert reasons() == "all: there is no earlier build"
    assert (reasons(), decoded[-1]) == ("0 of N shards: nothing changed", 0)
    assert reasons("recipe.num_predict=9") == "all: num_predict 10 → 9"
    assert reasons() == "0 of N shards: num_predict 9 → 10"
    first = project.build()
    record_files(first)[0].write_bytes(b"")
    assert reasons() == "1 of N shards: record files were missing or damaged"

    (corpus / "2.txt").rename(corpus / "moved.txt")
    (corpus / "new.txt").write_text("Some more text.\n")
    assert reasons().endswith(" of N shards: corpus/new.txt added")
    (corpus / "new.txt").unlink()
    assert reasons() == "0 of N shards: corpus/new.txt removed"

    tokenizer = project.folder / "other.model"
    tokenizer.write_bytes(Path(project.spec["tokenizer"]["path"]).read_bytes().replace(b"\x0a\x03ing", b"\x0a\x03inq"))
    changed = project.build(f"tokenizer.path={tokenizer}")
    manifest = json.loads(Path(changed["path"], "manifest.json").read_text())
    assert (manifest["reasons"], manifest["previous_build"]) == (["all: the tokenizer changed"], project.latest_id)


def test_more_passes_leave_the_first_alone(project, decoded):
    one = project.build()
    written = {path.name: path.stat().st_ino for path in record_files(one)}
    three = project.build("recipe.num_passes=3")

    assert three["reasons"] == ["all: num_passes 1 → 3"]
    assert decoded == [len(written), 2 * len(written)]
    assert written.items() <= {path.name: path.stat().st_ino for path in record_files(three)}.items()


def test_damage_that_keeps_size_and_time_is_mended_once_validate_has_seen_it(project):
    build = project.build()
    sound, path = contents(build), record_files(build)[1]
    facts = path.stat()
    flip_a_byte(path)
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    assert project.run("validate", project.output).status == 1
    mended = project.build()
    assert (mended["shards"]["built"], contents(mended)) == (1, sound)


@pytest.mark.parametrize("name", ["LATEST", "store/records/validated.json"])
def test_a_build_mends_its_own_notes(project, name):
    first = project.build()
    (project.output / name).write_text("???")
    second = project.build()
    assert (second["build_id"], second["shards"]["built"]) == (first["build_id"], 0)
    assert (project.output / name).read_text() != "???"
