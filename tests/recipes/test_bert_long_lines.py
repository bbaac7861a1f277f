"""`sentences: auto`: a line that is too long for half a record is split."""

import random
import string
from itertools import pairwise

import numpy as np
import pytest

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.recipes.bert.recipe import BertRecipe
from tests.recipes.bert_cases import make_table, text_ids
from tests.samples import english_lines
from tests.tokenization.wordpiece_samples import SYMBOLS, entries_for, random_line, vocabulary_of

CYRILLIC = str.maketrans(string.ascii_lowercase, "абцдефгхийклмнопщрстувшжыз")
WRITINGS = {
    "English": lambda words: " ".join(words).capitalize() + ". ",
    "lower case": lambda words: " ".join(words) + ". ",
    "Cyrillic": lambda words: " ".join(words).translate(CYRILLIC).capitalize() + ". ",
    "Chinese": lambda words: "".join(chr(0x4E00 + sum(map(ord, word))) for word in words) + "\u3002",
    "no punctuation": lambda words: " ".join(words) + " ",
}


def documents_of(text, vocabulary, length, splits=True):
    recipe = BertRecipe(do_lower_case=False, max_seq_length=length, split_long_lines=splits)
    return recipe.prepare([Piece(text.encode())], vocabulary, {}).documents


def sentences_of(line, longest):
    """A word with a `+` in it has a piece on each side of that."""
    text = line.replace("+", "")
    words = [word for part in line.split() for word in "".join(f" {c} " if is_apart(c) else c for c in part).split()]
    pieces = [lead + piece for word in words for lead, piece in zip(["", *["##"] * 20], word.split("+"), strict=False)]
    vocabulary = vocabulary_of([*SYMBOLS, *dict.fromkeys(pieces)])
    tokens, starts, _ = documents_of(text, vocabulary, 2 * longest)
    return [vocabulary.spell(tokens[start:end].tolist()).strip() for start, end in pairwise(starts)]


def is_apart(character):
    return character in ".,!?\"'()\u3002\u300d\u0964" or "\u4e00" <= character <= "\u9fff"


@pytest.mark.parametrize(
    ("line", "longest", "expected"),
    [
        ("It rained. We stayed in.", 7, ["It rained . We stayed in ."]),
        ("It rained. We stayed in.", 6, ["It rained .", "We stayed in ."]),
        ("it rained?! we stayed (in.) so", 8, ["it rained ? !", "we stayed ( in . )", "so"]),
        ("Шёл дождь. Мы ждали дома.", 6, ["Шёл дождь .", "Мы ждали дома ."]),
        ("下雨了\u3002\u300d我们在家\u3002", 8, ["下 雨 了 \u3002 \u300d", "我 们 在 家 \u3002"]),
        ("मेल आया\u0964 मूल गया\u0964", 5, ["मेल आया \u0964", "मूल गया \u0964"]),
        ('He left. "Go now." "No," she said.', 8, ["He left .", '" Go now . "', '" No , " she said .']),
        ("Mr. J. Fox paid 3.50 today. So we left.", 12, ["Mr . J . Fox paid 3 . 50 today .", "So we left ."]),
        ("It is Tom's. We left.", 6, ["It is Tom ' s .", "We left ."]),
        ("we sat, and read books until it got dark", 8, ["we sat ,", "and read books until it got dark"]),
        ("we all were un+want+ed here or so", 8, ["we all were", "unwanted here or so"]),
        ("we all don't care much for rain", 8, ["we all", "don ' t care much for rain"]),
        ("ก+ข+ค+ง+จ+ฉ+ช+ซ", 6, ["กขค", "งจฉชซ"]),
    ],
)
def test_a_long_line_breaks_at_the_best_places(line, longest, expected):
    assert sentences_of(line, longest) == expected


@pytest.mark.parametrize("length", [5, 8, 33, 128])
def test_any_text_keeps_its_tokens_and_documents_in_sentences_that_fit(length):
    draw = random.Random(length)
    lines = [" ".join(random_line(draw) for _ in range(draw.choice([0, 1, 9]))) for _ in range(100)]
    lines += [" ".join(english_lines()[:50]), "." * 300, '"' * 300]
    text, vocabulary = "\n".join(lines), vocabulary_of(entries_for(lines, 0))
    whole, split = (documents_of(text, vocabulary, length, splits) for splits in (False, True))
    sizes = np.diff(split.sentence_starts)
    assert 0 < sizes.min() <= sizes.max() <= length // 2 < np.diff(whole.sentence_starts).max()
    assert split.tokens.tolist() == whole.tokens.tolist()
    assert set(whole.sentence_starts) < set(split.sentence_starts)
    assert (split.sentence_starts[split.document_starts] == whole.sentence_starts[whole.document_starts]).all()


def book(writing, sentences_in_line):
    """The same made-up text in 20 documents, and a vocabulary with each of its words."""
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=5)) for _ in range(200)]
    sentences = [WRITINGS[writing](draw.choices(words, k=draw.randint(4, 45))) for _ in range(1200)]
    lines = ["".join(sentences[at : at + sentences_in_line]) for at in range(0, len(sentences), sentences_in_line)]
    size = len(lines) // 20
    text = "\n\n".join("\n".join(lines[at : at + size]) for at in range(0, len(lines), size))
    entries = set(text) - {"\n"} if writing == "Chinese" else {".", *text.replace(".", "").split()}
    return text, vocabulary_of([*SYMBOLS, *sorted(entries)])


def tokens_in_records(writing, sentences_in_line, sentences):
    text, vocabulary = book(writing, sentences_in_line)
    table, tally = make_table(BertRecipe(), vocabulary, [text], sentences)
    assert not tally.text.unknown
    return len(text_ids(table, BertRecipe()))


@pytest.mark.parametrize("writing", WRITINGS)
def test_paragraphs_put_about_as_many_tokens_into_the_records_as_sentences_do(writing):
    by_sentence = tokens_in_records(writing, 1, "line")
    assert tokens_in_records(writing, 4, "auto") > 0.9 * by_sentence
    assert tokens_in_records(writing, 15, "auto") > 0.9 * by_sentence
    assert tokens_in_records(writing, 15, "line") < 0.4 * by_sentence


def test_a_corpus_without_a_long_line_gives_the_scripts_records():
    text, vocabulary = book("English", 1)
    text += "\n" + "abc . " * 32
    by_auto, by_line = (make_table(BertRecipe(), vocabulary, [text], sentences)[0] for sentences in ("auto", "line"))
    assert by_auto.tolist() == by_line.tolist()
