"""What a stage caches outlives an upgrade unless its version is raised. These values catch a change without one.

If a test here fails, raise the version that it names, and then write both new values into `GOLDEN`.
"""

import json
import string
from pathlib import Path

import pytest
import tokenizers

from pretrain_ops.loading.order import ORDER_VERSION
from pretrain_ops.pipeline.command_run import CommandRun
from pretrain_ops.pipeline.curate.result import CuratedCorpus
from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.pipeline.stages import STAGES, stage_named
from pretrain_ops.spec.loading import make_spec
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Build
from pretrain_ops.store.shards import SIDECAR_VERSION
from tests.project import SMALL_XLNET
from tests.samples import train_tokenizer

GOLDEN = {
    "curate_corpus": ([2], "929854c1022b"),
    "prepare_tokenizer": ([1], "d382771f9832"),
    "split_corpus": ([3], "10e380bf02df"),
    "generate_tfrecords: bert": ([2, 1], "738eee453651"),
    "generate_tfrecords: labelled": ([2, 1], "d018bcd000d4"),
    "generate_tfrecords: packed": ([2, 1], "6dbe87ccc40e"),
    "generate_tfrecords: tapas": ([2, 1], "237e41719239"),
    "generate_tfrecords: xlnet": ([2, 1], "8cc7403b2050"),
    "shuffle_records": ([1, 1], "c93c3fa4320e"),
    "validate_records": ([1], "e7b9dd2fbded"),
}

# The text is made here, since that of the other tests changes with Python's version.
SENTENCES = "The boat left harbour, and a cold wind crossed the white field. Foxes rowed north at night!"
WORDS = SENTENCES.split()
LINES = [" ".join(WORDS[(line * 7 + word * word) % len(WORDS)] for word in range(4 + line % 9)) for line in range(120)]
DOCUMENTS = ["\n".join(LINES[start : start + 4]) for start in range(0, len(LINES), 4)]
CHARACTERS = string.ascii_lowercase + ".,!"
ROWS = [{"id": f"row-{number}", "text": text, "label": number % 2} for number, text in enumerate(DOCUMENTS)]
TABLES = [
    {"id": line, "header": ["word"], "rows": [[word] for word in line.split()], "texts": [line]} for line in LINES
]
INPUTS = {
    "prose.txt": "\r\n\r\n".join([*DOCUMENTS, "\ufffd"]) + "\r\n",
    "rows.jsonl": "\n".join(map(json.dumps, ROWS)),
    "rows.csv": "id,text\n" + "".join(f'{number},"{line}"\n' for number, line in enumerate(LINES)),
    "tables.jsonl": "\n".join(map(json.dumps, TABLES[:20])),
    "vocab.txt": "\n".join(
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[EMPTY]", *CHARACTERS, *(f"##{each}" for each in CHARACTERS)]
    ),
}
TEXT = {"paths": ["prose.txt", "rows.jsonl", "rows.csv"], "documents": "blank_line"}
SPECS = {
    "bert": (TEXT, "vocab.txt", {"dupe_factor": 1}),
    "labelled": ({"paths": "rows.jsonl"}, "vocab.txt", {}),
    "packed": (TEXT, "tokenizer.json", {"seq_len": 32, "eos_token": "[SEP]"}),
    "tapas": ({"paths": "tables.jsonl"}, "vocab.txt", {"dupe_factor": 1}),
    "xlnet": (TEXT, "spiece.model", SMALL_XLNET),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    for name, content in INPUTS.items():
        (folder / name).write_bytes(content.encode())
    tokenizers.BertWordPieceTokenizer.from_file(str(folder / "vocab.txt")).save(str(folder / "tokenizer.json"))
    (folder / "spiece.model").write_bytes(train_tokenizer(LINES, 100, model_type="char", hard_vocab_limit=False))
    runs = {}
    for kind, (corpus, tokenizer, recipe) in SPECS.items():
        blocks = {
            "corpus": corpus | {"shard_mb": 0.008},
            "tokenizer": {"path": tokenizer},
            "recipe": recipe | {"kind": kind},
        }
        blocks |= {"name": kind, "output": kind, "shuffle": {}, "runner": {"workers": 1}}
        runs[kind] = Run(make_spec(blocks, kind, str(folder)), validates_early=True)
        with CommandRun(runs[kind]) as stages:
            stages.finish()
    return runs


def check(name, versions, result):
    assert (versions, key_of(result)[:12]) == GOLDEN[name], f"{name} has changed. See this file's docstring."


def manifest_of(run):
    return Build(run.results["build"].path).manifest()


def test_every_stage_that_caches_has_a_value():
    stages = {stage.task_id for stage in STAGES if isinstance(stage, BuildStage)}
    assert stages - {name.partition(":")[0] for name in GOLDEN} == {"build_sdist"}  # Its key is the code itself.


def test_curate_corpus(runs):
    steps = [{"toy_steps:Replace": {"old": "boat"}}, {"toy_steps:Short": {"least": 150}}]
    blocks = {"corpus": TEXT | {"validation_fraction": 0.2}, "curate": steps, "recipe": {"kind": "documents"}}
    blocks |= {"name": "curated", "output": "curated", "code_path": str(Path(__file__).parents[1] / "curation")}
    with CommandRun(Run(make_spec(blocks, "curated", runs["bert"].spec.folder))) as stages:
        curated = stages.make("documents", CuratedCorpus)
    text = curated.sources["default"].text
    stored = [[block.stored for block in text.blocks], [part.name for part in text.notes.dropped]]
    check("curate_corpus", [stage_named("curate_corpus").version], [stored, curated.funnel.model_dump()["steps"]])


def test_prepare_tokenizer(runs):
    tokenizers = [run.results["tokenizer"].model_dump(exclude={"name", "key"}) for run in runs.values()]
    check("prepare_tokenizer", [stage_named("prepare_tokenizer").version], tokenizers)


def test_split_corpus(runs):
    """The blocks' names are hashes of what is stored for them, so these also cover the documents' form."""
    scans = [
        path.read_text().replace(run.spec.folder, "")
        for run in runs.values()
        for path in Path(run.spec.output).glob("store/scans/*/*.json")
    ]
    files = [scan | {"fingerprint": None} for each in map(json.loads, scans) for scan in each["by_path"].values()]
    shards = [shard.identity for run in runs.values() for shard in run.results["shards"].shards]
    check("split_corpus", [stage_named("split_corpus").version], [files, shards])


@pytest.mark.parametrize("kind", SPECS)
def test_generate_tfrecords(runs, kind):
    """Other bytes need a new `output_version` of the recipe, and other counts a new `SIDECAR_VERSION`."""
    run, manifest = runs[kind], manifest_of(runs[kind])
    result = [[file.checksum for file in manifest.shard_files], manifest.tally.text.model_dump()]
    check(f"generate_tfrecords: {kind}", [run.spec.recipe.output_version, SIDECAR_VERSION], result)


def test_shuffle_records(runs):
    checksums = [file.checksum for file in manifest_of(runs["packed"]).files]
    check("shuffle_records", [stage_named("shuffle_records").version, ORDER_VERSION], checksums)


def test_validate_records(runs):
    counts = [manifest_of(run).counts for run in runs.values()]
    check("validate_records", [stage_named("validate_records").version], counts)
