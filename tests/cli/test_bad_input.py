import pytest

from tests.samples import english_lines, train_tokenizer


def assert_refused_early(project, result, *phrases):
    assert result.status == 2
    for phrase in phrases:
        assert phrase in result.err
    assert "Traceback" not in result.err
    assert result.json["ok"] is False
    assert not list(project.output.rglob("*.tfrecords"))


@pytest.mark.parametrize(
    ("overrides", "phrases"),
    [
        (["corpus.paths=[nothing/*.txt]"], ["nothing/*.txt", "matches no file"]),
        (["recipe.num_predict=85"], ["recipe.num_predict", "85", "limit is 64"]),
        (["recipe.reuse_len=30"], ["recipe.reuse_len", "30", "Set reuse_len to 32"]),
        (["recipe.bsz_per_host=6", "recipe.num_core_per_host=2"], ["recipe.bsz_per_host", "6", "multiple of 4"]),
        (["recipe.mask_beta=7"], ["recipe.mask_beta", "7", "mask_alpha (6)"]),
        (["recipe.seq_length=64"], ["recipe.seq_length", "did you mean 'seq_len'"]),
        (["ouput=x"], ["ouput", "did you mean 'output'"]),
        (["recipe.kind=xlnt"], ["did you mean 'xlnet'"]),
        (["tokenizer.path=absent.model"], ["absent.model", "is not a file"]),
        (["tokenizer.path=spec.yaml"], ["spec.yaml is not a SentencePiece model"]),
        (["tokenizer={train: {vocab_size: 32000}}"], ["32000", "Lower it"]),
        (["training={model: tiny, steps: 5, perm_size: 5}"], ["perm_size", "5", "32"]),
        (["training={kind: command, command: [t, --seq_len=9]}"], ["--seq_len=9, but the data needs 64"]),
        (["output=spec.yaml/out"], ["spec.yaml"]),
    ],
)
def test_a_bad_setting_names_the_value_and_the_fix(project, overrides, phrases):
    assert_refused_early(project, project.on_spec("build", *overrides), *phrases)


@pytest.mark.parametrize("tokenizer", [[], ["tokenizer={train: {vocab_size: 100}}"]])
@pytest.mark.parametrize("text", ["", "\n \n\t\r\n\u00a0\n"])
def test_an_empty_corpus(project, text, tokenizer):
    project.write_corpus(text, text)

    assert_refused_early(project, project.on_spec("build", *tokenizer), "corpus is empty", "2 files")


@pytest.mark.parametrize("tokenizer", [[], ["tokenizer.train={}"]])
def test_a_corpus_too_small_for_a_batch_is_told_how_many_tokens_it_needs(project, tokenizer):
    project.write_corpus("an object\n")

    assert_refused_early(project, project.on_spec("build", *tokenizer), "too small for one batch", "needs at least 128")


@pytest.mark.parametrize(
    ("symbols", "fault"),
    [
        ([], "<cls> is missing"),
        (["<sep>", "<cls>", "<pad>", "<mask>", "<eod>"], "<cls> has id 4, not 3"),
    ],
)
def test_a_model_without_the_special_symbols_in_place(project, symbols, fault):
    (project.folder / "other.model").write_bytes(train_tokenizer(english_lines(), 300, control_symbols=symbols))

    assert_refused_early(project, project.on_spec("build", "tokenizer.path=other.model"), fault, "--control_symbols")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["init", "xlent"], "did you mean 'xlnet'"),
        (["build", "absent.yaml"], "absent.yaml: No such file"),
        (["validate", "absent"], "does not exist"),
        (["validate", ".", "--seq_len=64"], "go after `--`"),
        ([], "COMMAND"),
    ],
)
def test_bad_usage(project, arguments, phrase):
    result = project.run(*arguments)

    assert result.status == 2
    assert phrase in result.err
