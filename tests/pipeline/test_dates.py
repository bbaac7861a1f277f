"""Dates in paths, and backfills."""

from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from pretrain_ops.documents.listing import find_files
from pretrain_ops.errors import InputError, NotArrived
from pretrain_ops.spec import load_spec
from pretrain_ops.store.output import Build
from tests.documents.web_server import WebServer

DAYS = ["2025-12-31", "2026-01-09", "2026-01-10", "2026-02-01"]


def set_up(project, *paths, **blocks):
    del project.spec["tokenizer"]
    project.configure(corpus={"paths": list(paths), "documents": "line"}, recipe={"kind": "documents"}, **blocks)


def deliver(project, day, lines):
    (path := project.folder / f"crawl/{day}/a.txt").parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"Line {number} of {day}.\n" for number in range(lines)))


def build_on(project, day):
    return project.run("build", project.spec_path, "--json", "--date", day)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{day}/a.txt", "{{ up_to_ds }}"),
        ("{day}/2030-01-01.txt", "{{up_to_ds}}/*.txt"),
        ("x/dt={digits}/a.txt", "*/dt={{ up_to_ds_nodash }}/*"),
        ("x/y/part-20300101-{digits}.txt", "**/part-*-{{ up_to_ds_nodash }}.txt"),
        ("{day}/{digits}.txt", "{{ up_to_ds }}/{{ up_to_ds_nodash }}.txt"),
    ],
)
def test_up_to_ds_matches_the_date_and_earlier_ones_on_a_disk_and_in_a_bucket(tmp_path, gcs, name, pattern):
    names = [name.format(day=day, digits=day.replace("-", "")) for day in DAYS]
    for each in [*names, "notes/a.txt"]:
        (path := tmp_path / "crawl [a]" / each).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
        gcs.put(gcs.url(f"crawl/{each}"), b"text")
    for root in (f"{tmp_path}/crawl [a]", gcs.url("crawl")):
        found = find_files([f"{root}/{pattern}"], "/out", date=DAYS[2])
        assert [file.path for file in found] == [f"{root}/{each}" for each in names[:3]]
        for day in ("2025-01-01", "2999-01-01"):
            with pytest.raises(NotArrived, match=f"partition of {day}"):
                find_files([f"{root}/{pattern}"], "/out", date=day)


def test_a_backfill_is_published_and_moves_trips_and_evicts_nothing(project):
    set_up(project, "crawl/{{ up_to_ds }}/*.txt", keep=2)
    for day in DAYS:
        deliver(project, day, 10)
    third, fourth, first = (build_on(project, DAYS[index]).json for index in (2, 3, 0))

    assert [each["splits"]["train"]["records"] for each in (third, fourth, first)] == [30, 40, 10]
    assert (first["is_latest"], project.latest_id) == (False, fourth["build_id"])
    assert [each["date"] for each in project.on_spec("builds").json["builds"]] == [DAYS[3], DAYS[2], DAYS[0]]
    assert project.on_spec("gc").json["removed_builds"] == [first["build_id"]]

    later = build_on(project, "2026-02-02")
    assert later.json["build_id"] == fourth["build_id"]
    assert "crawl/2026-02-02/*.txt has not arrived. The newest partition is dated 2026-02-01" in later.err
    deliver(project, DAYS[0], 1)
    assert "has shrunk" in build_on(project, "2026-02-03").err


def test_a_days_partition_is_checked_for_shrinking_only_against_the_same_date(project):
    set_up(project, "crawl/{{ ds }}/*.txt")
    deliver(project, DAYS[0], 100)
    deliver(project, DAYS[1], 5)
    assert [build_on(project, day).status for day in DAYS[:2]] == [0, 0]
    assert Build(f"{project.output}/builds/{project.latest_id}").manifest().date == DAYS[1]

    deliver(project, DAYS[0], 50)
    assert "has shrunk" in build_on(project, DAYS[0]).err
    late = build_on(project, DAYS[2])
    assert late.status == 2
    assert f"has not arrived: {project.folder}/crawl/{DAYS[2]}/*.txt matches no file" in late.err


def test_a_time_counts_in_the_specs_time_zone_and_templates_need_no_quotes(tmp_path):
    spec = "name: a\nrecipe: {kind: documents}\nairflow: {timezone: Asia/Tokyo}\noutput: out\ncorpus: {paths: [%s]}"
    path = Path(tmp_path, "spec.yaml")
    path.write_text(spec % "{{ ds }}/*.txt")
    assert load_spec(path).on_date(datetime(2026, 1, 9, 16, tzinfo=UTC)).date == "2026-01-10"
    assert load_spec(path).on_date(date(2026, 1, 9)).date == "2026-01-09"
    with pytest.raises(InputError, match="all dates share one store"):
        load_spec(path, ["output=out/{{ ds }}"])

    path.write_text(spec % "'{{ params.day }}/*.txt'")
    assert load_spec(path).on_date(date(2026, 1, 9)).date is None
    with pytest.raises(InputError, match="The only templates are") as refusal:
        find_files(load_spec(path).corpus.paths, "/out", date=DAYS[0])
    assert not refusal.value.retryable


def test_a_dated_address_that_the_server_lacks_has_not_arrived(tmp_path):
    with WebServer(b"text") as server:
        server.mishaps = [404]
        url = server.url.replace("data", "{{ ds_nodash }}")
        with pytest.raises(NotArrived, match=r"/20260109/a\.jsonl\.gz matches no file"):
            find_files([url], str(tmp_path), download=True, date=DAYS[1])
        assert find_files([url], str(tmp_path), download=True, date=DAYS[1])[0].url.endswith("/20260109/a.jsonl.gz")


def test_a_steps_paths_take_the_date_and_train_takes_that_dates_build(project):
    trainer = {"kind": "command", "command": ["true", "{model_dir}"]}
    benchmark = {"decontaminate": {"paths": ["evals/{{ ds_nodash }}.txt"], "ngram": 3, "min_words": 3}}
    set_up(project, "corpus/*.txt", curate=[benchmark], training=trainer, runner={"workers": 1})
    project.write_corpus("red green blue\nnorth south east\nnorth south east again\nleft alone here\n")
    (project.folder / "evals").mkdir()
    (project.folder / "evals/20251231.txt").write_text("red green blue\n")
    (project.folder / "evals/20260109.txt").write_text("north south east\n")
    first, second = (build_on(project, day).json for day in DAYS[:2])
    assert [each["splits"]["train"]["records"] for each in (first, second)] == [3, 2]
    assert "has not arrived" in build_on(project, DAYS[2]).err

    trained = [project.run("train", project.spec_path, "--json", "--date", day) for day in (DAYS[0], DAYS[2])]
    assert first["build_id"] in trained[0].json["model_dir"]
    assert f"has no build of {DAYS[2]}" in trained[1].err
