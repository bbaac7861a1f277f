import base64
import io
import shutil
import wave
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import soundfile

import pretrain_ops
from benchmarks.media_corpus import RATE, even_segments, sphere, voice, write_talk
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.media import Unusable
from pretrain_ops.recipes.tedlium.audio import decode
from pretrain_ops.recipes.tedlium.checks import SegmentChecker
from tests.media.trees import (
    SAMPLES,
    dropped_in,
    json_in,
    pack,
    records_of,
    train_records,
    use,
    write_release,
    write_talks,
)
from tests.project import contents, records_id
from tests.report.pages import HOSTILE, Page

SECOND = voice(RATE, 0)


def encoded(kind, samples=SECOND, rate=RATE, subtype="PCM_16"):
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format=kind)
    return content.getvalue()


@pytest.mark.parametrize("release", [1, 2, 3])
def test_a_release_is_told_by_itself_and_its_archive_gives_what_its_folder_does(project, release):
    folder = write_release(project.folder / "tree", release)

    built = use(project, "tedlium", folder).build()
    from_archive = use(project, "tedlium", pack(folder, project.folder / "download")).build("output=other")

    info = json_in(from_archive, "tfrecords/dataset_info.json")
    assert info["configName"] == f"release{release}"
    assert [split["shardLengths"] for split in info["splits"]] == [["3"]] * 3
    speakers = {name: records_of(split["files"])[0]["speaker_id"] for name, split in built["splits"].items()}
    assert speakers == {"train": [b"Talk0"], "validation": [b"Talk1"], "test": [b"Talk2"]}
    assert (records_id(from_archive), contents(from_archive)) == (records_id(built), contents(built))
    assert (json_in(built, "manifest.json")["tokenizer"], dropped_in(from_archive)) == (None, {})


def test_each_feature_and_both_settings(project):
    use(project, "tedlium", write_release(project.folder / "tree", 1))
    samples = voice(SAMPLES, 0).tolist()

    first, gap, last = train_records(project.build())
    smaller = train_records(built := project.build("recipe.audio=pcm16", "recipe.drop_ignored=true"))

    assert first | {"speech": first["speech"][:4]} == {
        "speech": [-32768, 32767, -1, 0],
        "text": ["Mixed  Case <unk> {NOISE} word(2) naïve".encode()],
        "speaker_id": [b"Talk0"],
        "gender": [2],
        "id": [b"Talk0-0-0.5-<F0_M>"],
    }
    assert (gap["speech"], gap["gender"]) == (samples[8000 : 2009 * 16], [0])
    assert (last["speech"], last["text"]) == (samples[2009 * 16 :] + [0] * 7, [b" past the end by a little"])
    assert [each | {"speech": np.frombuffer(each["speech"][0], "<i2").tolist()} for each in smaller] == [first, last]
    assert json_in(built, "manifest.json")["tally"]["filtered"]["drop_ignored"]["count"] == 3


def test_any_folder_works_and_one_transcript_may_cover_several_recordings(project):
    (folder := project.folder / "mine").mkdir()
    for name, content in {
        "a.wav": encoded("WAV"),
        "b.FLAC": encoded("FLAC", SECOND[::-1]),
        "c.wav": sphere(-SECOND),
    }.items():
        (folder / name).write_bytes(content)
    lines = [
        "\ufeff;; a comment",
        "a 1 x 0 0.5 <o,f0,male> one",
        "",
        "b.flac\tA  y 0 1 no label",
        "a 1 x 0.5 1 <NA>",
        "c 1 z 0 1 <NA> c",
    ]
    (folder / "all.stm").write_text("\r\n".join(lines))

    records = train_records(use(project, "tedlium", folder).build())

    assert [(each["text"], each["gender"]) for each in records] == [
        ([b"one"], [2]),
        ([b""], [-1]),
        ([b"no label"], [-1]),
        ([b"c"], [-1]),
    ]
    assert [each["speech"] for each in records] == [
        each.tolist() for each in (SECOND[:8000], SECOND[8000:], SECOND[::-1], -SECOND)
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (sphere(SECOND)[:-1], "truncated"),
        (sphere(SECOND)[:100], "truncated"),
        (encoded("WAV")[:-2], "truncated"),
        (encoded("FLAC")[:-500], "truncated"),
        (b"", "damaged"),
        (sphere(SECOND, sample_rate="fast"), "damaged"),
        (sphere(SECOND, sample_byte_format="1032"), "damaged"),
        (sphere(SECOND, sample_coding="pcm,embedded-shorten-v2.00"), "coding, pcm,embedded-shorten"),
        (sphere(SECOND, sample_coding="ulaw", sample_n_bytes=1), "coding, ulaw"),
        (sphere(SECOND, sample_n_bytes=3), "coding, 24-bit"),
        (encoded("WAV", subtype="FLOAT"), "coding, FLOAT"),
        (sphere(SECOND, sample_rate=8000), "sample rate, 8000 Hz"),
        (encoded("FLAC", rate=44100), "sample rate, 44100 Hz"),
        (sphere(SECOND, channel_count=2), "2 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_audio_that_cannot_be_used_says_why(content, reason):
    with pytest.raises(Unusable, match=reason):
        decode(content)


def test_bad_input_is_named_and_counted_and_fails_the_build_above_the_limit(project):
    folder = project.folder / "talks"
    times = ["0 9", "0.8 0.2", "1.0 2", "nan 1", "-1 1"]
    lines = [
        *(f"a 1 s {each} <NA> words" for each in times),
        "a 1 s",
        "a 2 s 0 1 <NA> x",
        "a 1 s 0 1 <o,child> x",
        "gone 1 s 0 1 <NA> x",
    ]
    write_talk(folder, "a", lines, sphere(SECOND))
    write_talk(folder, "b", even_segments("b", 2, 1), sphere(SECOND)[:5000])
    use(project, "tedlium", folder, shard_mb=0.001)

    failed, built = project.on_spec("build"), project.build("validation.max_dropped_rate=1")

    assert failed.status == 1
    assert all(each in failed.err for each in ("10 of 11 inputs", "max_dropped_rate", "b.sph", "1 segment ran past"))
    assert dropped_in(built) == {
        "a segment that ends before it starts": ["a.stm:2"],
        "a segment that lies past the audio": ["a.stm:3"],
        "a time that is not a number of seconds": ["a.stm:4", "a.stm:5"],
        "a line with too few fields": ["a.stm:6"],
        "a channel other than the first": ["a.stm:7"],
        "a label that does not end in unknown, female, male, F or M": ["a.stm:8"],
        "a truncated audio file": ["b.sph for b.stm:1", "b.sph for b.stm:2"],
        "a missing audio file": ["gone for a.stm:9"],
    }
    assert [each["speech"] for each in train_records(built)] == [SECOND.tolist()]


def test_another_splits_audio_does_not_stand_in_for_a_missing_file(project):
    for home in ("train", "dev"):
        write_talks(project.folder / "tree" / home, 2)
    (project.folder / "tree/dev/sph/talk1.sph").unlink()

    built = use(project, "tedlium", "tree").build("validation.max_dropped_rate=1")

    assert {name: split["records"] for name, split in built["splits"].items()} == {"train": 8, "validation": 4}


def test_mistakes_in_the_spec_or_the_tree_stop_it_early(project, monkeypatch):
    def refusal(*overrides):
        result = project.on_spec("build", *overrides)
        assert result.status == 2, result.err
        return result.err

    assert "tokenizer: is missing; xlnet needs one" in refusal("tokenizer=null")
    write_talks(project.folder / "talks", 2)
    use(project, "tedlium", "talks")
    assert "tedlium takes no tokenizer" in refusal("tokenizer.path=a.model")
    assert "built-in trainer has models only for" in refusal("training={kind: builtin, steps: 1}")
    assert "holds no .stm file" in refusal("corpus.paths=corpus")
    assert "0.txt is not a .stm" in refusal("corpus.paths=[talks, corpus/0.txt]")
    archive = pack(project.folder / "talks", project.folder / "talks.tgz")
    archive.write_bytes(archive.read_bytes()[:-100])
    assert "talks.tgz is a truncated or damaged" in refusal("corpus.paths=talks.tgz")
    shutil.copy(project.folder / "talks/stm/talk1.stm", project.folder / "talks/stm/copy.stm")
    assert "4 repeated ids" in (message := refusal())
    assert all(f"{name}.stm:" in message for name in ("copy", "talk1"))

    def version(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", version)
    assert 'needs soundfile. Run `pip install "pretrain-ops[media]"`' in refusal()


@pytest.mark.parametrize("audio", ["int64", "pcm16"])
def test_the_reports_samples_play(project, audio):
    write_talk(project.folder / "talks", "a", [f"a 1 s 0 1 <NA> {HOSTILE} end"], sphere(SECOND))
    built = use(project, "tedlium", "talks", audio=audio).build()

    page = Page(Path(built["path"], "report.html").read_text())

    assert (page.tags["audio"], page.tags["script"], HOSTILE in page.text, "token" in page.text) == (1, 0, True, False)
    assert "media-src data:" in page.html
    with wave.open(io.BytesIO(base64.b64decode(page.links[-1].removeprefix("data:audio/wav;base64,")))) as sound:
        assert (sound.getframerate(), sound.readframes(2 * RATE)) == (RATE, SECOND.tobytes())
    assert "speech: 1.00 s of audio" in project.run("inspect", project.output).out


def test_what_tfds_opens_is_validated_too_and_our_readers_point_to_it(project):
    write_talks(project.folder / "talks", 1)
    built = use(project, "tedlium", "talks").build()
    Path(built["path"], "tfrecords/gender.labels.txt").write_text("male\nfemale\nunknown\n")

    assert "gender.labels.txt: it disagrees" in project.run("validate", project.output).err
    with pytest.raises(InputError, match="builder_from_directory"):
        pretrain_ops.read_records(project.output)


def test_the_checker_knows_a_record_that_we_would_not_write():
    sound = {"speech": [bytes(32)], "id": [b"s-0-1-"], "speaker_id": [b"s"]}

    assert "record 1: its 16.5 samples" in SegmentChecker(True).check([sound, sound | {"speech": [bytes(33)]}])
    assert "its id does not start" in SegmentChecker(True).check([sound | {"speaker_id": [b"t"]}])
