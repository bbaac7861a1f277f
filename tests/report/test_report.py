import json
import os
import re
import shlex
from pathlib import Path

import pytest

from pretrain_ops.recipes import recipe_of
from pretrain_ops.report import sampling
from pretrain_ops.storage import files
from pretrain_ops.store.output import Build
from pretrain_ops.tokenization.loading import load_given
from tests.project import read_features, record_files
from tests.recipes.examples import TEXT_KINDS, set_up, tables
from tests.recipes.own_recipe import own_recipe
from tests.report.pages import HOSTILE, Page
from tests.samples import english_documents


def report_of(built):
    return Page(Path(built["path"], "report.html").read_text())


def failure_report(project, *overrides):
    result = project.on_spec("build", *overrides)
    assert result.status == 1, result.err
    path = Path(re.search(r"The report is (.*)", result.err)[1])
    assert path.parents[1] == project.output / "failed"
    return Page(path.read_text())


@pytest.mark.parametrize("kind", [kind for kind in TEXT_KINDS if kind != "documents"])  # That one has no tokens.
def test_every_recipe_has_a_self_contained_report_with_its_figures_and_samples(project, kind):
    built = set_up(project, kind).build()
    page, manifest = report_of(built), Build(built["path"]).manifest()

    top = page.sections[""]
    assert "Validated|" in top
    assert f"|{manifest.counts['records']:,}|records|" in top
    assert f"|{manifest.counts['tokens']:,}|tokens|" in top
    assert set(re.findall("passed|failed|unchecked", page.sections["Checks"])) == {"passed"}
    assert (page.links, page.tags["script"]) == (["data:,"], 0)
    assert {"Length in tokens", "Shard size"} <= set(page.sections["Distributions"].split("|"))
    assert ("Padding" in page.sections["Distributions"]) == (kind != "tokens")
    assert ("Mask rate" in page.text, page.tags["mark"] > 4) == (kind not in ("packed", "tokens"),) * 2
    assert (page.tags["table"] > 1) == (kind == "tapas")
    assert f"In the corpus|{manifest.tally.text.characters:,}|" in page.sections["The text"]
    name, index = re.findall(r"\|([^|]+), record (\d+)\|", page.sections["Samples"])[-1]
    [record] = project.run("inspect", built["path"], "--json", "--count=1", "--file", name, "--index", index).json[
        "records"
    ]
    assert all((span["target"] or span["text"]).strip() in page.text for span in record["view"]["parts"][0]["spans"])


def test_a_recipe_of_the_users_own_has_one_too(project):
    with own_recipe(project):
        page = report_of(project.build())
    assert "<mask>" * 8 in page.sections["Samples"]
    assert "|weight|0.125|" in page.sections["Samples"]


def test_steps_per_epoch_are_batches_in_a_pass_and_the_flags_validate(project):
    built = project.build("recipe.num_passes=2", "output=my out")
    page, batches = report_of(built), built["splits"]["train"]["records"] // 4

    assert f"|{batches // 2:,}|steps per epoch|at batch size 4, for each of 2 passes|" in page.sections[""]
    flags = shlex.split(page.sections["The trainer's flags"].split("|")[1].replace("\\\n", ""))
    assert "--seq_len=64" in flags
    assert project.run("validate", built["path"], "--", *flags).status == 0


def test_the_plots_of_a_small_build_are_exact(project):
    set_up(project, "bert").write_corpus("\n\n".join(english_documents()[:4]) + "\n")
    built = project.build("recipe.dupe_factor=1")
    features, plots = read_features(built), report_of(built).sections["Distributions"]
    lengths, random = features["input_mask"].sum(axis=1), features["next_sentence_labels"].mean()

    assert f"of {len(lengths)} records taken" in plots
    assert f"Length in tokens|mean {lengths.mean():.0f}, from {lengths.min()} to {lengths.max()}|" in plots
    assert f"Padding|mean {1 - lengths.mean() / 128:.1%}," in plots
    assert f"Mask rate|mean {(features['masked_lm_weights'].sum(axis=1) / lengths).mean():.1%}," in plots
    assert f"B is random|{random:.0%}|" in plots


def test_records_are_taken_from_the_whole_of_a_file_and_few_are_read_however_many_files(project, monkeypatch):
    set_up(project, "packed").write_corpus("first words\n\n" * 9000 + "other text\n\n" * 9000)
    build = Build(project.build("corpus.shard_mb=9")["path"])
    manifest, tokenizer = build.manifest(), load_given(str(project.folder / "tokenizer.json"), ["tokenizer.json"])
    reads, read_bytes = [], files.read_bytes
    monkeypatch.setattr(files, "read_bytes", lambda *where: reads.append(where) or read_bytes(*where))

    for copies in (1, 100_000):
        reads.clear()
        sampler = sampling.Sampler(
            recipe_of(manifest), tokenizer, manifest.files * copies, lambda file: build.record_path(file.name)
        )
        views = sampler.views()
        assert len(reads) == sampling.STRETCHES
        assert sum(end - start for _, start, end in reads) <= 2 * sampling.BYTES_FOR_PLOTS
        if copies == 1:
            assert 0.35 < sum("other" in tokenizer.spell(view.ids) for view in views) / len(views) < 0.65

    impossible = manifest.files[0].model_copy(update={"records": 2, "bytes": 1})
    sampler = sampling.Sampler(recipe_of(manifest), tokenizer, [impossible], lambda file: build.record_path(file.name))
    assert sampler.samples() == sampler.views() == []


def test_files_that_were_skipped_are_named(project):
    picture = project.folder / "corpus/picture.txt"
    picture.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    assert re.search(rf"Skipped: [^|]+\|1 file\|{picture}\|", report_of(project.build()).sections["Left out"])


def test_corpus_text_and_names_stay_text(project):
    set_up(project, "packed").write_corpus(f"{HOSTILE} \x1b[2J\n\n" * 50)
    page = report_of(project.build("recipe.seq_len=200"))
    assert f"{HOSTILE} \\x1b[2J" in page.sections["Samples"]

    dropped = json.dumps({"id": HOSTILE, "header": ["a"], "rows": [], "texts": ["a"]})
    set_up(project, "tapas").write_corpus("\n".join([*tables(0, 50), dropped]) + "\n", suffix="jsonl")
    other = report_of(project.build("output='<img src=x>'"))
    assert f"Dropped: no rows|1|1.96%|{HOSTILE}|" in other.sections["Left out"]
    assert "<img src=x>" in other.sections["The trainer's flags"]
    assert page.tags["script"] + page.tags["img"] + other.tags["script"] + other.tags["img"] == 0


def test_a_later_build_says_why_it_was_made_and_what_changed(project):
    first = project.build()
    assert "none to compare with" in report_of(first).sections["Change from the previous build"]

    second = project.build("recipe.num_passes=2")

    page, (before, now) = report_of(second), (built["splits"]["train"]["records"] for built in (first, second))
    change = page.sections["Change from the previous build"]
    assert f"{first['build_id']}|This build|Change|Records|{before:,}|{now:,}|{now / before - 1:+.1%}|" in change
    assert "|recipe.num_passes|1|2|" in change
    assert "num_passes" in page.sections["What was built, and why"]


def test_a_build_with_no_change_leaves_the_report_alone_unless_it_is_lost(project):
    report = Path(project.build()["path"], "report.html")
    before, content = report.stat(), report.read_bytes()

    project.build()
    assert (report.stat().st_ino, report.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    report.unlink()
    project.build()
    assert report.read_bytes() == content


def test_a_run_that_returns_to_a_build_adds_to_its_story_and_an_experiment_is_called_one(project):
    corpus = project.folder / "corpus/0.txt"
    text, first = corpus.read_text(), project.build()
    corpus.write_text(f"{text}\nOne more document.\n")
    second = project.build()
    corpus.write_text(text)
    project.build()

    page = report_of(project.build())

    story = page.sections["What was built, and why"]
    assert re.fullmatch(
        r"[^|]+UTC\|Returned to this build.\|[^|]+0.txt changed\|[^|]+UTC\|[^|]+no earlier build\|", story
    )
    assert second["build_id"] in page.sections["Change from the previous build"]
    assert (first["build_id"], "experiment" in page.sections[""]) == (project.latest_id, False)
    assert "|experiment|" in report_of(project.build("recipe.seed=9")).sections[""]


@pytest.mark.parametrize("kind", ["xlnet", "packed", "tokens"])
def test_a_rare_unknown_word_is_listed(project, kind):
    project.write_corpus("the value of the name is an object. " * 400 + "the \N{CAT} is rare.\n")
    built = project.build(*([] if kind == "xlnet" else [f"recipe={{kind: {kind}}}"]))
    assert 0 < Build(built["path"]).manifest().tally.text.unknown_rate < 0.01
    assert "|\N{CAT}| |1|" in report_of(built).sections["Commonest unknown words"]


def test_too_many_unknown_words_fail_one_check_and_are_listed(project):
    set_up(project, "bert").write_corpus("the 猫 猫\na 犬\n\n" * 200)

    page = failure_report(project)

    assert "Failed validation|" in page.sections[""]
    assert re.search(
        r"passed\|Every record.*failed\|Unknown text\|[\d,]+ of [\d,]+ characters.*passed\|Dropped",
        page.sections["Checks"],
    )
    assert "|猫| |400|犬| |200|" in page.sections["Commonest unknown words"]
    assert "[UNK]" in page.sections["Samples"]
    assert not (project.output / "builds").exists()


def test_a_damaged_file_has_a_report_too(project):
    victim = record_files(project.build())[0]
    before = victim.stat()
    with victim.open("r+b") as file:
        file.seek(20)
        file.write(b"\xff" * 8)
    os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
    (project.output / "store/records/validated.json").unlink()

    page = failure_report(project)

    assert re.search(r"failed\|Every record\|.*CRC.*unchecked\|Unknown text", page.sections["Checks"])
    assert f"{victim.name} could not be read" in page.sections["Samples"]


def test_a_report_that_cannot_be_written_does_not_hide_the_failure(project):
    set_up(project, "bert").write_corpus("猫 猫\n犬 犬\n\n" * 200)
    project.output.mkdir()
    (project.output / "failed").touch()

    result = project.on_spec("build")

    assert (result.status, "max_unknown_rate" in result.json["problems"][0]) == (1, True)
    assert "report could not be written" in result.err
