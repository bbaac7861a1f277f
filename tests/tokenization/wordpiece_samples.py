"""Small WordPiece vocabularies, and text that is hard on them."""

import functools
import random
import unicodedata

from pretrain_ops.tokenization.wordpiece_training import count_words, train_vocabulary
from pretrain_ops.tokenization.wordpiece_vocabulary import WordPieceVocabulary
from tests.samples import english_lines
from tests.tokenization import texts

SYMBOLS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
FRAGMENTS = [
    *texts.FRAGMENTS,
    *texts.BLANKS,
    *("##", "#", "##s", "[SEP]", "[UNK]", "≠", "`", "Σ.", "ΑΣ", "'Σ", "\u00ad", "\ue000", "\U000e0001", "\u0378"),
    *("a" * 199, "a" * 200, "é" * 100, "\U0001d16d", "\U0001d165", "\u302e", "\u034f", "हिन्दी", "Über", "ǅ"),
    *("\u33ff", "\u3400", "\u4dbf", "\u4dc0", "\u9fff", "\ua000", "\uf900", "\ufaff", "\ufb00", "\U0001ffff"),
    *("\U00020000", "\U0002a6df", "\U0002a6e0", "\U0002ceaf", "\U0002ceb0", "\U0002f800", "\U0002fa1f", "\U0002fa20"),
]


def vocabulary_of(entries):
    return WordPieceVocabulary("".join(f"{entry}\n" for entry in entries).encode(), "vocab.txt")


@functools.cache
def english_vocabulary(lower_case=True):
    """The content of a file with 1,000 entries."""
    return train_vocabulary(count_words(english_lines()[::3], lower_case, lower_case), 1000, 1)


def random_line(draw):
    def fragment():
        if draw.random() < 0.15:
            return chr(draw.choice([draw.randrange(0x0B, 0x3100), draw.randrange(0xE000, 0x110000)]))
        return draw.choice(FRAGMENTS)

    return "".join(fragment() + draw.choice(["", "", " "]) for _ in range(draw.randint(0, 10)))


def entries_for(lines, seed):
    """Nearly all of the lines' characters, in every form that they can take, and some runs of them."""
    draw, text = random.Random(seed), " ".join(lines)
    text += text.lower()
    text += unicodedata.normalize("NFD", text)
    runs = (text[at : at + draw.randint(2, 5)] for at in draw.choices(range(len(text)), k=1000))
    pieces = sorted(piece for piece in {*text, *runs} if piece.split() == [piece])
    return [*SYMBOLS, *dict.fromkeys(lead + piece for piece in pieces for lead in ("", "##") if draw.random() < 0.95)]
