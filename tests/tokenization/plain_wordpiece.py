"""BERT's tokenizer a character at a time, to hold the kernels to."""

import string
import unicodedata

IDEOGRAPHS = [
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2CEAF),
    (0x2F800, 0x2FA1F),
]


def words_of(line, lower_case, strip_accents):
    spaced = ""
    for each in line:
        if each in "\t\r" or not (each == "\ufffd" or unicodedata.category(each) in ("Cc", "Cf")):
            spaced += f" {each} " if any(low <= ord(each) <= high for low, high in IDEOGRAPHS) else each
    for word in spaced.split():
        word = word.lower() if lower_case else word
        if strip_accents:
            word = "".join(each for each in unicodedata.normalize("NFD", word) if unicodedata.category(each) != "Mn")
        yield from "".join(f" {each} " if is_punctuation(each) else each for each in word).split()


def is_punctuation(character):
    return character in string.punctuation or unicodedata.category(character)[0] == "P"


def pieces_of(word, entries):
    pieces, rest = [], word
    while rest:
        prefix = "##" if pieces else ""
        size = next((size for size in range(len(rest), 0, -1) if prefix + rest[:size] in entries), 0)
        if not size or len(word) > 200:
            return ["[UNK]"]
        pieces.append(prefix + rest[:size])
        rest = rest[size:]
    return pieces


def tokenize(line, entries, lower_case, strip_accents):
    return [piece for word in words_of(line, lower_case, strip_accents) for piece in pieces_of(word, entries)]
