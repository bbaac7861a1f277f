import pytest

from pretrain_ops.sharding import trial
from tests.project import record_files
from tests.recipes.examples import set_up


@pytest.mark.parametrize("shard_mb", [0.02, 0.25])
@pytest.mark.parametrize("kind", ["xlnet", "bert", "tapas", "packed"])
def test_a_plan_from_a_sample_is_near_the_build(project, kind, shard_mb, monkeypatch):
    monkeypatch.setattr(trial, "LEAST_BYTES", 100_000)
    repeats = {"xlnet": ["recipe.num_passes=3"], "packed": []}.get(kind, ["recipe.dupe_factor=3"])
    settings = [f"corpus.shard_mb={shard_mb}", *repeats]
    plan = set_up(project, kind).on_spec("plan", *settings).json
    assert not [*project.output.glob("store/records/*/*"), *project.output.glob("builds/*")]

    build = project.build(*settings)
    records = sum(split["records"] for split in build["splits"].values())
    size = sum(path.stat().st_size for path in record_files(build))
    assert plan["shards"] == build["shards"]
    assert plan["estimate"]["records"] == pytest.approx(records, rel=0.2)
    assert plan["estimate"]["bytes"] == pytest.approx(size, rel=0.2)

    again = project.on_spec("plan", *settings).json
    assert (again["shards"]["built"], again["estimate"]["new_bytes"]) == (0, 0)
    assert (again["estimate"]["records"], again["estimate"]["bytes"]) == (records, size)


def test_a_build_that_the_disk_cannot_hold_does_not_start(project, monkeypatch):
    size = project.on_spec("plan").json["estimate"]["bytes"]
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": size * 3}))

    refused = project.on_spec("build", "recipe.num_passes=4")
    assert refused.status == 2
    assert "lower recipe.num_passes" in refused.err
    assert not list(project.output.glob("store/records/*/*"))
    assert "The build would stop" in project.run("plan", project.spec_path, "--set=recipe.num_passes=4").err

    project.build("recipe.num_passes=2")
    project.build("recipe.num_passes=4")  # Half of it is there.
    project.build("recipe.num_passes=8", "validation.check_disk=false")


@pytest.mark.parametrize("count", [1, 2, 3, 7, 8, 100])
def test_a_sample_can_reach_every_place_once(count):
    assert sorted(trial._evenly(count)) == list(range(count))
