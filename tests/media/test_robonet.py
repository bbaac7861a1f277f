import io
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
from PIL import Image

from benchmarks.media_corpus import trajectory
from pretrain_ops.recipes.robonet.checks import TrajectoryChecker
from pretrain_ops.recipes.robonet.video import png_frames
from tests.media.trees import dropped_in, pack, small_video, train_records, use, write_trajectories
from tests.project import contents
from tests.report.pages import Page


@pytest.mark.parametrize("resolution", [64, 128])
def test_each_feature_from_a_folder_or_its_archive(project, resolution):
    write_trajectories(folder := project.folder / "hdf5", 2)

    built = use(project, "robonet", folder, resolution=resolution).build()
    from_archive = use(project, "robonet", pack(folder, project.folder / "a.tar.gz"), resolution=resolution).build(
        "output=b"
    )

    _, record = train_records(built)
    assert record["filename"] == [b"traj1.hdf5"]
    with h5py.File(folder / "traj1.hdf5") as file:
        assert record["states"] == file["env/state"][:].astype(np.float32).ravel().tolist()
        assert record["actions"] == [
            value for row in file["policy/actions"][:].astype(np.float32) for value in (*row, 0)
        ]
    with av.open(io.BytesIO(small_video(1))) as video:
        by_pillow = [np.array(frame.to_image().resize((resolution,) * 2), float) for frame in video.decode()]
    ours = [np.array(Image.open(io.BytesIO(frame))) for frame in record["video"]]
    assert np.abs(np.array(ours) - by_pillow).mean(axis=(1, 2, 3)).max() < 3
    assert contents(from_archive) == contents(built)
    page = Page(Path(built["path"], "report.html").read_text())
    assert page.tags["img"] == sum(link.startswith("data:image/png;base64,") for link in page.links) == 8
    assert "|8|frames|" in page.sections[""]


def test_sources_have_their_own_shards_and_no_weights(project):
    for name, count in (("a", 1), ("b", 2)):
        write_trajectories(project.folder / name, count)
    use(project, "robonet", project.folder / "a").configure(
        corpus={"sources": {"a": {"paths": "a"}, "b": {"paths": "b"}}}
    )

    assert [(each["records"], each["files"]) for each in project.build()["sources"].values()] == [(1, 1), (2, 1)]
    weighted = project.on_spec("build", "corpus.sources.a.weight=1", "corpus.sources.b.weight=1")
    assert "corpus.sources.a.weight: robonet records cannot be mixed by weight" in weighted.err


def test_bad_files_are_named_and_counted(project):
    write_trajectories(folder := project.folder / "hdf5", 1)
    video = small_video()
    middle = len(video) // 3
    bad = {
        "cut": trajectory(video, 0)[:-900],
        "empty": b"",
        "junk": trajectory(b"not a video", 0),
        "short": trajectory(video[:middle], 0),
        "smudged": trajectory(video[:middle] + bytes(300) + video[middle + 300 :], 0),
        "wide": trajectory(video, 0, widths=(6, 4)),
    }
    for name, content in bad.items():
        (folder / f"{name}.hdf5").write_bytes(content)
    h5py.File(folder / "bare.hdf5", "w").close()
    use(project, "robonet", folder)

    failed, built = project.on_spec("build"), project.build("validation.max_dropped_rate=0.9")

    assert (failed.status, "7 of 8 inputs" in failed.err) == (1, True)
    assert dropped_in(built) == {
        "a corrupt HDF5 file": ["cut.hdf5", "empty.hdf5"],
        "a corrupt video": ["junk.hdf5", "short.hdf5", "smudged.hdf5"],
        "an HDF5 file without env/cam0_video/frames": ["bare.hdf5"],
        "env/state that is not a table of numbers with up to 5 columns": ["wide.hdf5"],
    }


def test_a_link_in_an_archive_is_a_dropped_trajectory(project):
    write_trajectories(folder := project.folder / "hdf5", 1)
    (folder / "traj1.hdf5").hardlink_to(folder / "traj0.hdf5")
    (folder / "notes.txt").symlink_to("traj0.hdf5")
    use(project, "robonet", archive := pack(folder, project.folder / "a.tgz"))

    failed, built = project.on_spec("build"), project.build("validation.max_dropped_rate=0.5")

    assert (failed.status, "1 of 2 inputs" in failed.err, "unpack the archive" in failed.err) == (1, True, True)
    assert dropped_in(built) == {"a link in place of a file": [f"{archive}::hdf5/traj1.hdf5"]}


def test_a_name_is_a_trajectorys_id(project):
    for name in "ab":
        write_trajectories(project.folder / "all" / name, 1)
    use(project, "robonet", "all/a").build()

    twice = project.on_spec("build", "corpus.paths=all")
    (project.folder / "all/a/traj0.hdf5").rename(project.folder / "all/a/new.hdf5")

    assert (twice.status, "have the same name" in twice.err) == (2, True)
    assert train_records(project.build())[0]["filename"] == [b"new.hdf5"]


def test_the_checker_knows_a_record_that_we_would_not_write():
    sound = {"video": png_frames(small_video(), 64), "states": [0] * 5, "actions": []}

    assert TrajectoryChecker(64).check([sound]) is None
    assert "128 by 128" in TrajectoryChecker(128).check([sound])
    assert "no frames" in TrajectoryChecker(64).check([sound | {"video": []}])
    assert "not a whole" in TrajectoryChecker(64).check([sound | {"video": [sound["video"][0][:-1]]}])
    assert "not rows of 5" in TrajectoryChecker(64).check([sound | {"actions": [0]}])
