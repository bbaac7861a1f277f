import json
import os
import signal
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from pretrain_ops.containers.tfrecord.dealing import Dealer
from tests.project import PROGRAM, contents, frame_ends, record_files
from tests.recipes.examples import set_up
from tests.records.protobuf import frame
from tests.samples import english_lines

XLNET = ["--bsz_per_host=4", "--seq_len", "64", "--reuse_len=32", "-num_predict=10", "--nouse_tpu"]
TAIL = "bsz-4.seqlen-64.reuse-32.uncased.bi.alpha-6.beta-1.fnp-10"
SHARDED = "--set=corpus.shard_mb=0.05"


@pytest.fixture
def script(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def command(kind):
        set_up(project, kind)
        tokenizer = project.spec["tokenizer"]["path"]
        return [kind] + {
            "xlnet": ["--input_glob=corpus/*.txt", f"--sp_path={tokenizer}", "--save_dir=made", *XLNET],
            "bert": ["--input_file=corpus/0.txt,corpus/[12].txt", "--vocab_file", tokenizer, "--output_file=made/a"],
            "tapas": ["--input_file=corpus/*", f"--vocab_file={tokenizer}", "--output_dir=made"],
        }[kind]  # fmt: skip

    return command


def frames(*paths):
    texts = (Path(path).read_bytes() for path in paths)
    return [text[start:end] for text in texts for start, end in pairwise([0, *frame_ends(text)])]


def made():
    return sorted(str(path.relative_to("made")) for path in Path("made").rglob("*") if path.is_file())


@pytest.mark.parametrize("sharding", [[], [SHARDED]], ids=["one shard", "several"])
@pytest.mark.parametrize("kind", ["xlnet", "bert", "tapas"])
def test_the_printed_spec_builds_the_same_records(project, script, kind, sharding):
    command = [*script(kind), *sharding]
    project.spec = yaml.safe_load(project.run(*command, "--print-spec").out)
    assert not Path("made").exists()
    project.configure(output="out")

    result, built = project.run(*command, "--json"), project.build()

    assert ("is built as" in result.err) == bool(sharding) == (built["shards"]["total"] > 1)
    for name, split in built["splits"].items():
        assert frames(*result.json["splits"][name]["files"]) == frames(*split["files"])
        assert result.json["splits"][name]["records"] == split["records"]
    assert not list(Path("made").rglob(".*"))
    assert project.run("validate", "made").status == 0


def test_xlnet_writes_the_originals_files_with_its_seeds(project, script):
    assert project.run(*script("xlnet"), "--num_passes=2", "--pass_id=3").status == 0

    stems = [f"train-0-{pass_id}.{TAIL}" for pass_id in (3, 4)]
    records = [f"tfrecords/{stem}.tfrecords" for stem in stems]
    assert made() == ["corpus_info.json", *(f"tfrecords/record_info-{stem}.json" for stem in stems), *records]
    assert json.loads(Path(f"made/tfrecords/record_info-{stems[0]}.json").read_text()) == {
        "filenames": [f"made/{records[0]}"],
        "num_batch": len(frames(f"made/{records[0]}")) // 4,
    }
    by_spec = project.build("corpus.shard_mb=16", "corpus.sentences=line", "recipe.num_passes=5")
    assert Path("made", records[1]).read_bytes() == contents(by_spec)[Path(records[1]).name]


def test_xlnet_tasks_never_write_each_others_files(project, script):
    command = [*script("xlnet"), "--num_task=4", "--split=dev", SHARDED, "--json"]

    results = [project.run(*command, f"--task={task}").json["splits"] for task in range(4)]

    assert results[3] == {}
    for task, splits in enumerate(results[:3]):
        names = [Path(path).name for path in splits["dev"]["files"]]
        assert names == [f"dev-{task + 4 * shard}-0.{TAIL}.tfrecords" for shard in range(len(names))]
    assert "from an earlier run" in project.run(*command, "--set=corpus.shard_mb=16").err


def test_xlnet_reads_ids_as_it_would_their_text(project, script, spiece_model):
    import sentencepiece

    command = [*script("xlnet"), "--json"]
    lines = [
        line.lower() if number % 9 else ""
        for number, line in enumerate(english_lines())
        if line[:-1].replace(" ", "").isalpha()
    ]
    project.write_corpus("\n".join(lines))
    from_text = frames(*record_files(project.run(*command).json))
    assert "not a token id" in project.run(*command, "--nofrom_raw_text").err
    encoded = sentencepiece.SentencePieceProcessor(model_file=str(spiece_model)).encode(lines)
    project.write_corpus("\n".join(" ".join(map(str, ids)) for ids in encoded))

    assert frames(*record_files(project.run(*command, "--from_raw_text=False").json)) == from_text


def test_bert_deals_its_records_to_the_outputs_in_turn(project, script):
    project.run(*script("bert"), SHARDED)

    project.run(*script("bert"), SHARDED, "--output_file=made/b,elsewhere/c,made/d")

    assert [frames(path) for path in ("made/b", "elsewhere/c", "made/d")] == [
        frames("made/a")[at::3] for at in range(3)
    ]


@pytest.mark.parametrize("shard_mb", [16, 0.005], ids=["one shard", "more than one request joins"])
def test_an_output_in_a_bucket_is_put_together_there(project, script, gcs, shard_mb):
    command = [*script("bert"), f"--set=corpus.shard_mb={shard_mb}", "--json"]
    project.run(*command)

    result = project.run(*command, f"--output_file={gcs.url('made/a')}")

    assert result.json["shards"]["total"] not in range(2, 33)
    assert gcs.urls() == [gcs.url("made/a")]
    assert gcs.get(gcs.url("made/a")) == Path("made/a").read_bytes()


@pytest.mark.parametrize("block_size", [1, 17, 10_000])
def test_dealing_does_not_depend_on_where_blocks_end(block_size):
    records, hands = [frame(bytes([size]) * size) for size in range(40)], [bytearray() for _ in range(3)]
    stream, dealer = b"".join(records), Dealer([hand.extend for hand in hands])

    for at in range(0, len(stream), block_size):
        dealer.write(stream[at : at + block_size])

    assert hands == [b"".join(records[first::3]) for first in range(3)]


@pytest.mark.parametrize(
    ("flags", "settings", "warning"),
    [
        ([], {"do_lower_case": True, "dupe_factor": 10, "random_seed": 12345}, ""),
        (["--nodo_lower_case", "--do_whole_word_mask"], {"do_lower_case": False, "do_whole_word_mask": True}, ""),
        (["--do_lower_case=false", "--random_seed", "-5"], {"do_lower_case": False, "random_seed": -5}, ""),
        (["--do_lower_case", "False"], {"do_lower_case": False}, "takes the flag as True"),
        (["--flagfile=flags.txt", "--dupe_factor=3"], {"masked_lm_prob": 0.2, "dupe_factor": 3}, ""),
        (["--dupe_facter", "3", "--alsologtostderr"], {"dupe_factor": 10}, "did you mean 'dupe_factor'"),
    ],
)
def test_flags_as_people_type_them(project, script, flags, settings, warning):
    Path("flags.txt").write_text("# a comment\n--masked_lm_prob=0.2\n\n--dupe_factor=2\n")

    result = project.run(*script("bert"), *flags, "--print-spec")

    assert yaml.safe_load(result.out)["recipe"].items() >= settings.items()
    assert warning in result.err if warning else not result.err


def test_xlnets_defaults_are_the_scripts(project):
    recipe = yaml.safe_load(project.run("xlnet", "--input_glob=a", "--sp_path=b", "--print-spec").out)["recipe"]

    assert (recipe["num_core_per_host"], recipe["uncased"], recipe["num_passes"]) == (8, True, 1)


@pytest.mark.parametrize(
    ("kind", "flags", "phrase"),
    [
        ("bert", ["--input_file=corpus/0.txt,absent.txt"], "absent.txt matches no file"),
        ("bert", ["--vocab_file="], "--vocab_file is required"),
        ("bert", ["--vocab_file=absent.txt"], "error: --vocab_file: "),
        ("xlnet", ["--sp_path=absent.model"], "error: --sp_path: "),
        ("bert", ["--max_seq_length=3"], "--max_seq_length: 3 leaves no room for text"),
        ("bert", ["--dupe_factor"], "needs a value"),
        ("bert", ["--do_lower_case=maybe"], "True or False"),
        ("bert", ["--input_file", "corpus/0.txt", "corpus/1.txt"], "put the glob in quotes"),
        ("bert", ["--output_file=corpus/1.txt"], "both an input and an output"),
        ("bert", ["--output_file=corpus"], "is a folder"),
        ("bert", ["--output_file=made/"], "is a folder"),
        ("bert", ["--output_file=a,./a"], "names a file twice"),
        ("xlnet", ["--task=1"], "below num_task"),
        ("xlnet", ["--split=valid"], "train, dev, test"),
        ("tapas", ["--runner_type=DATAFLOW"], "--gc_project is required"),
        (
            "tapas",
            ["--runner_type=DATAFLOW", "--gc_project=demo", "--gc_region=us-east1", "--gc_temp_location=gs://b12/t"],
            "--output_dir=made: Dataflow's workers cannot write there",
        ),
    ],
)
def test_bad_flags(project, script, kind, flags, phrase):
    result = project.run(*script(kind), *flags)

    assert (result.status, phrase in result.err) == (2, True), result.err
    assert not made()


def test_an_output_replaces_no_pipe_no_link_and_no_input_behind_a_link(project, script):
    command = script("bert")
    os.mkfifo("pipe")
    os.symlink("corpus", "alias")
    os.symlink("made/behind", "link")

    pipe, alias, link = (project.run(*command, f"--output_file={each}") for each in ("pipe", "alias/0.txt", "link"))

    assert (pipe.status, "is a pipe or a device" in pipe.err, Path("pipe").is_fifo()) == (2, True, True)
    assert (alias.status, "both an input and an output" in alias.err) == (2, True)
    assert (link.status, Path("link").is_symlink(), made()) == (0, True, ["behind"])


def test_another_record_format_is_refused_since_its_files_cannot_be_joined(project, script):
    result = project.run(*script("bert"), "--set=record_format=parquet")

    assert (result.status, "record_format needs a build" in result.err, made()) == (2, True, [])


def test_rates_that_would_fail_a_spec_get_a_warning(project, script):
    command = script("bert")
    project.write_corpus(*["слово и другое слово\nещё одно\n\n" * 50] * 3)

    result = project.run(*command)

    assert (result.status, made()) == (0, ["a"])
    assert "would fail validation" in result.err


def test_a_second_run_is_refused_and_a_killed_one_is_resumed(project, script):
    command = [*script("bert"), "--set=corpus.shard_mb=0.005", "--set=runner.workers=1", "--dupe_factor=30", "--json"]
    with subprocess.Popen([*PROGRAM, *command], start_new_session=True) as first:
        try:
            while not list(Path("made").glob(".*/store/records/*/*.json")):
                assert first.poll() is None
                time.sleep(0.005)
            os.killpg(first.pid, signal.SIGSTOP)
            second = project.run(*command)
        finally:
            os.killpg(first.pid, signal.SIGKILL)

    assert (second.status, "One run takes all the files" in second.err) == (2, True)
    while (third := project.run(*command)).status == 2:  # Until the killed worker is gone too.
        time.sleep(0.05)
    assert third.json["shards"]["reused"] > 0
    assert made() == ["a"]


@pytest.mark.parametrize("command", ["bert", "xlnet", "tapas"])
def test_help_gives_no_flag_two_defaults(project, command):
    lines = project.run(command, "--help").out.splitlines()
    assert [line for line in lines if "Default:" in line] != []
    assert [line for line in lines if "Default:" in line and "by default" in line.lower()] == []
