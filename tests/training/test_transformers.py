"""The transformers trainer, through the CLI, on models small enough to train in a second."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import pretrain_ops
from pretrain_ops.loading.open_split import OpenSplit
from pretrain_ops.training.readings import reading_of
from tests.project import PROGRAM
from tests.recipes.examples import set_up
from tests.samples import english_lines
from tests.training.builds import trained

pytestmark = pytest.mark.system

SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = {"model_type": "llama", **SMALL}
GPT2 = {"model_type": "gpt2", "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
T5 = {"model_type": "t5", "d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 1, "num_heads": 2}
RUN = {"kind": "transformers", "steps": 20, "batch_size": 4, "eval_batches": 2, "device": "cpu"}


def built(project, kind, config, recipe=(), **training):
    set_up(project, kind)
    corpus = project.spec["corpus"] | {"validation_fraction": 0.1}
    recipe = project.spec["recipe"] | dict(recipe)
    project.configure(corpus=corpus, recipe=recipe, training=RUN | {"config": config} | training)
    return project.build()["path"]


def lines(model_dir, name="metrics.jsonl"):
    return [json.loads(line) for line in Path(model_dir, name).read_text().splitlines()]


def losses(model_dir):
    return [line["loss"] for line in lines(model_dir)]


@pytest.mark.parametrize(
    ("kind", "recipe", "config", "auto_class"),
    [
        ("mlm", {"seq_len": 600}, {"model_type": "roberta", **SMALL, "num_hidden_layers": 1}, "MaskedLM"),
        ("bert", {"max_seq_length": 48}, {"model_type": "modernbert", **SMALL}, "MaskedLM"),
        ("span_corruption", {"input_length": 32}, T5, "Seq2SeqLM"),
        ("labelled", {"masked_lm_prob": 0}, {"model_type": "bert", **SMALL}, "SequenceClassification"),
    ],
)
def test_each_objective_learns_from_scratch_and_its_model_loads(project, kind, recipe, config, auto_class):
    import transformers

    built(project, kind, config, recipe, **({"steps": 60} if kind == "labelled" else {"steps": 10, "batch_size": 2}))

    model_dir = trained(project)["model_dir"]

    before, after = lines(model_dir, "validation.jsonl")
    assert after["loss"] < before["loss"] - 0.03
    model, report = getattr(transformers, f"AutoModelFor{auto_class}").from_pretrained(
        model_dir, output_loading_info=True
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_dir)
    assert not any(report.values())
    assert (len(tokenizer), tokenizer.pad_token_id) == (model.config.vocab_size, model.config.pad_token_id)
    assert kind not in ("bert", "labelled") or tokenizer.tokenize("The \u0436") == ["the", "[UNK]"]
    assert kind != "labelled" or model.config.id2label == {0: "long", 1: "short"}


def test_a_llama_learns_each_document_alone_and_is_judged_on_each_source(project):
    import torch
    import transformers

    set_up(project, "packed")
    project.write_corpus("\n\n".join(english_lines()[:600]), "\n\n".join(f"{n} {n + 1} {n + 2}" for n in range(600)))
    sources = {name: {"paths": [f"corpus/{n}.txt"], "weight": n + 1} for n, name in enumerate(["words", "numbers"])}
    corpus = {"sources": sources, "documents": "blank_line", "validation_fraction": 0.1}
    project.configure(corpus=corpus, training=RUN | {"config": LLAMA, "eval_batches": 100})
    build = project.build()["path"]

    result = trained(project)

    model_dir = result["model_dir"]
    before, after = lines(model_dir, "validation.jsonl")
    assert (before["step"], after) == (0, {"step": 20, **result["validation"]})
    assert after["loss/numbers"] < after["loss"] < after["loss/words"] < before["loss/words"]
    assert [line["step"] for line in lines(model_dir)] == list(range(1, 21))
    model = transformers.AutoModelForCausalLM.from_pretrained(model_dir).requires_grad_(False)
    assert model.config.use_cache
    assert model.config.eos_token_id == transformers.AutoTokenizer.from_pretrained(model_dir).eos_token_id
    total = targets = 0
    for batch in pretrain_ops.read_records(build, "validation"):
        ids, segments, positions = (torch.from_numpy(batch[name]) for name in ("input_ids", "segment_ids", "positions"))
        packed = model(input_ids=ids, position_ids=positions, use_cache=False).logits
        for row, segment in {(at, int(each)) for at in range(len(ids)) for each in segments[at] if each}:
            document = ids[row, segments[row] == segment]
            alone = model(document[None]).logits[0]
            assert (packed[row, segments[row] == segment] - alone).abs().max() < 1e-4
            total += float(torch.nn.functional.cross_entropy(alone[:-1], document[1:], reduction="sum"))
            targets += len(document) - 1
    assert after["loss"] == pytest.approx(total / targets, abs=1e-5)


def test_a_resumed_run_repeats_an_unbroken_one_and_takes_new_settings(project, monkeypatch):
    from pretrain_ops.training.huggingface.objectives import Causal

    build = built(project, "packed", GPT2, steps=8, checkpoint_every=3, eval_every=2)
    unbroken = trained(project)
    project.configure(training=project.spec["training"] | {"model_dir": "model"})
    model_dir, tokens, read = project.folder / "model", Causal.tokens, []

    def note_and_stop(objective, batch):
        read.append(batch["input_ids"].numpy())
        if len(read) == 5:
            signal.raise_signal(signal.SIGTERM)
        return tokens(objective, batch)

    monkeypatch.setattr(Causal, "tokens", note_and_stop)
    assert "SIGTERM stopped training at step 5 of 8" in project.on_spec("train").err
    (model_dir / "checkpoints/checkpoint-5/optimizer.pt").unlink()
    assert "step 5 is damaged: optimizer.pt is missing" in project.on_spec("train").err
    (model_dir / "checkpoints/step-000000005.json").unlink()

    assert trained(project) == unbroken | {"model_dir": str(model_dir)}
    assert losses(model_dir) == losses(unbroken["model_dir"])
    assert lines(model_dir, "validation.jsonl") == lines(unbroken["model_dir"], "validation.jsonl")
    assert sorted(os.listdir(model_dir / "checkpoints"))[:2] == ["checkpoint-6", "checkpoint-8"]
    assert "seed was 0, now 1" in project.run("train", project.edited_spec("training.seed=1")).err
    changes = "training.steps=9", "training.batch_size=2", "training.learning_rate=0.009"
    assert project.run("train", project.edited_spec(*changes)).status == 0
    assert lines(model_dir)[8]["learning_rate"] == pytest.approx(0.001)
    records, split = pretrain_ops.RecordDataset(build), OpenSplit(build, "train").split
    for step, batch in ((2, read[1]), (8, read[-2]), (9, read[-1])):
        numbers = reading_of(str(model_dir), step).records_at(step, split)
        np.testing.assert_array_equal([records[number]["input_ids"] for number in numbers], batch)


def test_published_weights_are_cut_down_and_a_new_build_goes_on_from_them(project):
    import transformers

    built(project, "packed", LLAMA, model_dir="published")
    published = trained(project)
    project.configure(training=RUN | {"model": "published", "steps": 1})
    start = lines(trained(project)["model_dir"], "validation.jsonl")[0]
    assert start == {"step": 0, **published["validation"]}

    changes = {"config": {"num_hidden_layers": 1}, "on_new_build": "continue", "learning_rate": 0.01}
    project.configure(training=project.spec["training"] | changes)
    first = trained(project)
    assert len(transformers.AutoModelForCausalLM.from_pretrained(first["model_dir"]).model.layers) == 1
    project.configure(shuffle={"seed": 0})
    project.build()
    second = trained(project)["model_dir"]
    assert second != first["model_dir"]
    assert lines(second, "validation.jsonl")[0] == {"step": 0, **first["validation"]}


def test_a_model_that_does_not_fit_is_refused_before_it_trains(project):
    built(project, "packed", LLAMA, model_dir="published", steps=1)
    trained(project)
    tokenizer = json.loads((project.folder / "published/tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    (project.folder / "published/tokenizer.json").write_text(json.dumps(tokenizer))
    shutil.copytree(
        project.folder / "published", project.folder / "own", ignore=lambda *_: ["checkpoints", "readings.json"]
    )
    bloom = {"model_type": "bloom", "hidden_size": 32}
    refusals = [
        ({"config": bloom}, "BloomForCausalLM does not keep the documents of a packed row apart"),
        ({"config": T5}, "has no AutoModelForCausalLM for t5"),
        ({"config": LLAMA | {"attn_implementation": "flash_attention_2"}}, "documents see each other"),
        ({"config": LLAMA | {"hidden_sise": 8}}, "did you mean 'hidden_size'?"),
        ({"config": {"model_type": "lama"}}, "did you mean 'llama'?"),
        ({"config": LLAMA | {"num_key_value_heads": 3}}, "cannot run this llama"),
        ({"config": LLAMA | {"vocab_size": 10}}, "its vocabulary has 10 entries"),
        ({"config": GPT2 | {"n_positions": 49}}, "it has 49 positions, but the records are 50 tokens long"),
        ({"config": LLAMA, "arguments": {"warmup_step": 1}}, "did you mean 'warmup_steps'?"),
        ({"config": LLAMA, "arguments": {"lr_scheduler_type": "cosin"}}, "cosin is not a valid"),
        ({"config": LLAMA, "processes": 3}, "cannot share evenly"),
        ({"model": "published"}, "another tokenizer, which differs in 2 ids"),
        ({"model": "published", "config": {"intermediate_size": 8}}, "Set training.from_scratch to true"),
        ({"model": "own", "model_dir": "own"}, "holds a model that this run would write over"),
        ({"model": "corpus"}, "has no config.json"),
    ]
    for training, message in refusals:
        project.configure(training=RUN | training)
        result = project.on_spec("train")
        assert (result.status, message in result.err) == (2, True), result.err
    assert not (project.output / "models").exists()


def test_a_run_in_a_bucket_resumes_there(project, gcs):
    built(project, "packed", GPT2, steps=2, arguments={"lr_scheduler_type": "constant"}, model_dir=gcs.url("model"))
    trained(project)
    project.configure(training=project.spec["training"] | {"steps": 4})
    resumed = project.on_spec("train")
    project.configure(training=project.spec["training"] | {"model_dir": "model"})

    assert "Resuming after step 2" in resumed.err
    assert trained(project)["last_loss"] == resumed.json["last_loss"]
    assert gcs.get(gcs.url("model/model.safetensors")) == (project.folder / "model/model.safetensors").read_bytes()


def test_a_run_that_diverges_fails_and_leaves_no_model(project):
    built(project, "packed", LLAMA, model_dir="model", learning_rate=1e30)

    result = project.on_spec("train")

    assert (result.status, "Lower training.learning_rate" in result.err) == (1, True), result.err
    assert not (project.folder / "model/config.json").exists()
    traced = project.run(
        "trace", project.folder / "model", "--step", len(losses(project.folder / "model")) + 1, "--json"
    )
    assert len(traced.json["records"]) == RUN["batch_size"]


def workers_of(pid):
    """The processes that torchrun has started for this launcher."""
    return [worker for torchrun in psutil.Process(pid).children() for worker in torchrun.children()]


def wait_for(path, is_running=lambda: True):
    while not path.exists() and is_running():
        time.sleep(0.002)


def test_two_processes_that_are_killed_and_resumed_end_with_the_losses_of_one_unbroken(project):
    built(project, "packed", LLAMA | {"num_hidden_layers": 1}, steps=100, checkpoint_every=10, batch_size=8)
    unbroken = trained(project)
    halves = {"processes": 2, "batch_size": 4, "arguments": {"gradient_accumulation_steps": 2}, "model_dir": "model"}
    project.configure(training=project.spec["training"] | halves | {"eval_batches": 4})
    ended = threading.Event()

    def kill():
        wait_for(project.folder / "model/checkpoints/step-000000010.json", lambda: not ended.is_set())
        for worker in workers_of(os.getpid()):
            worker.kill()

    threading.Thread(target=kill).start()
    killed = project.on_spec("train")
    ended.set()
    assert (killed.status, "A retry resumes" in killed.err) == (1, True), killed.err
    resumed = project.on_spec("train")

    assert "Resuming after step" in resumed.err
    assert losses(project.folder / "model") == pytest.approx(losses(unbroken["model_dir"]), abs=1e-4)
    assert resumed.json["validation"] == pytest.approx(unbroken["validation"], abs=1e-4)


@pytest.mark.long
def test_two_processes_end_with_their_launcher_and_resume_exactly_with_dropout(project):
    built(project, "packed", GPT2, steps=400, checkpoint_every=50, processes=2)
    unbroken = trained(project)
    project.configure(training=project.spec["training"] | {"model_dir": "model"})
    for number, step in ((signal.SIGKILL, 50), (signal.SIGTERM, 200)):
        with subprocess.Popen([*PROGRAM, "train", project.spec_path], stderr=subprocess.PIPE, text=True) as launcher:
            wait_for(project.folder / f"model/checkpoints/step-{step:09d}.json", lambda: launcher.poll() is None)
            launcher.send_signal(number)
            log = launcher.stderr.read()  # This ends when every process that can write to it has.
        assert not (project.folder / "model/config.json").exists()
        assert ("SIGTERM stopped training at step" in log) == (number == signal.SIGTERM), log

    assert trained(project)["validation"] == unbroken["validation"]
    assert losses(project.folder / "model") == losses(unbroken["model_dir"])
