"""The start and end tokens of packed documents, and text that spells special tokens."""

import json

import numpy as np
import pytest
import sentencepiece
import tokenizers
from tokenizers import models, pre_tokenizers, processors

from tests.project import read_features
from tests.recipes.examples import set_up
from tests.samples import english_documents, english_lines, train_tokenizer

SPECIAL = ["<unk>", "<s>", "</s>", "<|endoftext|>", "<|im_end|>", "<halt>"]
UNK, START, END, END_OF_TEXT, END_OF_TURN, HALT, A, B = range(8)


@pytest.fixture
def packed(project):
    set_up(project, "packed").configure(corpus={"paths": ["rows.jsonl"]}, validation={"max_unknown_rate": 1})
    return project


def write_rows(project, *texts):
    (project.folder / "rows.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def write_model(project, marked, template=None, model=None, **files):
    pieces = {piece: index for index, piece in enumerate([*SPECIAL, "a", "b"])}
    tokenizer = tokenizers.Tokenizer(model or models.WordLevel(pieces, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(marked)
    if template:
        named = [(token, pieces[token]) for token in template.split() if token != "$A"]
        tokenizer.post_processor = processors.TemplateProcessing(single=template, special_tokens=named)
    tokenizer.save(str(project.folder / "tokenizer.json"))
    for name, content in files.items():
        (project.folder / f"{name}.json").write_text(json.dumps(content))


def tokens_of(build):
    features = read_features(build)
    return features["input_ids"][features["segment_ids"] > 0].tolist()


def eos(token):
    return {"eos_token": token}


CHAT = {"chat_template": "{{ message + eos_token }}"}


@pytest.mark.parametrize(
    ("marked", "template", "files", "frame"),
    [
        (SPECIAL, "<s> $A </s>", {}, [START, END]),
        (SPECIAL, "$A </s>", {}, [END]),
        (SPECIAL, "<s> $A", {"tokenizer_config": eos("</s>")}, [START, END]),
        (SPECIAL, None, {"tokenizer_config": {**eos("</s>"), "bos_token": "<s>"}}, [END]),
        (SPECIAL, None, {"tokenizer_config": {**eos("</s>"), "bos_token": "<s>", "add_bos_token": True}}, [START, END]),
        (SPECIAL, None, {"special_tokens_map": eos({"content": "<halt>"})}, [HALT]),
        (SPECIAL, None, {"tokenizer_config": eos("</s>") | CHAT}, [END]),
        (SPECIAL, None, {"tokenizer_config": eos("<|im_end|>"), "config": {"eos_token_id": 3}}, [END_OF_TEXT]),
        (SPECIAL, None, {"generation_config": {"eos_token_id": [END_OF_TURN, END]}}, [END]),
        (SPECIAL[3:], None, {"tokenizer_config": eos("<|im_end|>"), "config": {"eos_token_id": 4}}, [END_OF_TEXT]),
        (SPECIAL[3:], None, {"tokenizer_config": eos("<halt>") | CHAT}, [END_OF_TEXT]),
        (["</s>"], None, {"config": {"eos_token_id": END_OF_TEXT}}, [END]),
    ],
    ids=[
        "roberta",
        "t5",
        "llama",
        "a start token that is never added",
        "a start token that only the config adds",
        "any name",
        "turns that end with the end of text",
        "configs that differ by a turn's end",
        "a list of ids",
        "only a turn's end is named",
        "a turn's end of another name",
        "a token that is not special",
    ],
)
def test_the_models_files_give_the_start_and_end_tokens(packed, marked, template, files, frame):
    write_model(packed, marked, template, **files)
    write_rows(packed, "a b", "b")
    *start, end = frame

    assert tokens_of(packed.build()) == [*start, A, B, end, *start, B, end]


@pytest.mark.parametrize(
    ("marked", "template", "files", "phrase"),
    [
        ([], None, {}, "no file beside it names a special token"),
        (SPECIAL, None, {}, "it has '</s>' and '<|endoftext|>'"),
        (SPECIAL, None, {"tokenizer_config": eos("</s>"), "config": {"eos_token_id": 3}}, "config.json names '<|endo"),
        (["<|im_end|>"], None, {"tokenizer_config": eos("<|im_end|>")}, "the end of a chat turn"),
        (SPECIAL, "$A </s> <halt>", {}, "it puts '</s>' and '<halt>' after a text"),
        (SPECIAL, "<halt> <s> $A </s>", {}, "Name it in recipe.bos_token"),
        (["</s>"], None, {"tokenizer_config": {"add_bos_token": True}}, "Name it in recipe.bos_token"),
    ],
)
def test_unclear_files_get_a_question_that_the_spec_can_answer(packed, marked, template, files, phrase):
    write_model(packed, marked, template, **files)
    write_rows(packed, "a")

    result = packed.on_spec("build")

    assert (result.status, phrase in result.err) == (2, True)
    assert tokens_of(packed.build("recipe.bos_token=null", "recipe.eos_token=<halt>")) == [A, HALT]


def test_a_sentencepiece_model_gets_the_start_token_that_its_config_asks_for(packed, spiece_model):
    (packed.folder / "tokenizer.model").write_bytes(spiece_model.read_bytes())
    write_rows(packed, "the")
    model = sentencepiece.SentencePieceProcessor(model_file=str(spiece_model))

    assert tokens_of(packed.build("tokenizer.path=tokenizer.model")) == model.encode("the", add_eos=True)
    (packed.folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    assert tokens_of(packed.build("tokenizer.path=tokenizer.model")) == model.encode("the", add_bos=True, add_eos=True)


def test_a_document_that_spans_shards_starts_once_and_ends_once(packed):
    write_model(packed, SPECIAL, "<s> $A </s>")
    write_rows(packed, "b", "a\n" * 9000, "b")

    build = packed.build("corpus.shard_mb=0.002")

    assert build["shards"]["total"] > 2
    assert tokens_of(build) == [START, B, END, START, *[A] * 9000, END, START, B, END]


@pytest.mark.parametrize("special_tokens", ["text", "parse"])
def test_a_text_that_ends_with_the_end_token_gets_no_second_one(packed, special_tokens):
    write_model(packed, SPECIAL, "$A </s>")
    write_rows(packed, "a</s>", "b </s>\n")

    assert tokens_of(packed.build(f"recipe.special_tokens={special_tokens}")) == [A, END, B, END]


LETTERS = [*SPECIAL, "a", "b", "<", "s", ">", "<s"]
MODELS_WITH_SPECIAL_PIECES = {
    "unigram": (models.Unigram([(piece, 0 if piece in SPECIAL else -5) for piece in LETTERS], UNK), [11, 10]),
    "bpe": (models.BPE({piece: n for n, piece in enumerate(LETTERS)}, [("<", "s"), ("<s", ">")]), [11, 10]),
    "word-level": (None, [UNK]),
}


@pytest.mark.parametrize("kind", MODELS_WITH_SPECIAL_PIECES)
def test_text_that_spells_a_special_token_stays_text_unless_it_is_to_be_parsed(packed, kind):
    model, spelled = MODELS_WITH_SPECIAL_PIECES[kind]
    write_model(packed, SPECIAL, "<s> $A </s>", model)
    write_rows(packed, "<s> a <s> b")

    assert tokens_of(packed.build()) == [START, *spelled, A, *spelled, B, END]
    assert tokens_of(packed.build("recipe.special_tokens=parse")) == [START, A, START, B, END]


def test_a_user_defined_piece_that_ends_documents_stays_text_inside_them(packed):
    content = train_tokenizer(english_lines()[:500], 600, user_defined_symbols=["<end>"], byte_fallback=True)
    (packed.folder / "spiece.model").write_bytes(content)
    model = sentencepiece.SentencePieceProcessor(model_proto=content)
    write_rows(packed, "the <end> of </s> it")
    settings = "tokenizer.path=spiece.model", "recipe.eos_token=<end>"

    *text, end = tokens_of(packed.build(*settings))
    parsed = tokens_of(packed.build(*settings, "recipe.special_tokens=parse"))

    assert (model.decode(text), end in text, end) == ("the <end> of </s> it", False, model.piece_to_id("<end>"))
    assert (parsed.count(end), parsed.count(model.eos_id())) == (2, 1)


@pytest.mark.system
@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "google-t5/t5-small"]
)
def test_each_document_has_the_ids_of_auto_tokenizer(packed, name):
    from transformers import AutoTokenizer

    reference = AutoTokenizer.from_pretrained(name)
    texts = [*english_documents()[:30], "  def f():\n\treturn 1\n\n\n", "naïve 日本語 Привет 🙂", " x "]
    spelling = "Tea was <s>four</s> <|endoftext|> <mask> <pad> <extra_id_0> coins."
    write_rows(packed, *texts, spelling)
    expected = []
    for ids in reference(texts)["input_ids"]:
        expected += ids if ids[-1] == reference.eos_token_id else [*ids, reference.eos_token_id]

    tokens = tokens_of(packed.build(f"tokenizer.path=hf:{name}"))

    assert tokens[: len(expected)] == expected
    controls = {*reference.all_special_ids} - ({reference.unk_token_id} - {reference.eos_token_id})
    assert not np.isin(tokens[len(expected) + 1 : -1], list(controls)).any()


@pytest.mark.system
def test_an_instruction_tuned_model_ends_documents_with_its_end_of_text(packed):
    write_rows(packed, "a")

    assert tokens_of(packed.build("tokenizer.path=hf:HuggingFaceTB/SmolLM2-135M-Instruct"))[1:] == [0]
