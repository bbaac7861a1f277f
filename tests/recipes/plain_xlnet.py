"""XLNet's record format, a step at a time in plain Python. Slow, and shares no code with the package."""

import random
import string
import unicodedata

import numpy as np

CLS, SEP, EOD = 3, 4, 7
MARK = "▁"


def line_ids(line, processor, uncased, keep_accents=False):
    text = " ".join(line.split()).replace("``", '"').replace("''", '"')
    if not keep_accents:
        text = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    pieces = []
    for piece in processor.EncodeAsPieces(text.lower() if uncased else text):
        if len(piece) > 1 and piece[-1] == "," and piece[-2].isdigit():
            again = processor.EncodeAsPieces(piece[:-1].replace(MARK, ""))
            if piece[0] != MARK and again[0][0] == MARK:
                again = again[1:] if again[0] == MARK else [again[0][1:], *again[1:]]
            pieces += [*again, ","]
        else:
            pieces.append(piece)
    ids = map(processor.PieceToId, pieces)
    return [0 if 1 <= each <= EOD else each for each in ids]  # Unknown characters may spell a control token.


def file_tokens(content, processor, settings):
    """A list of (id, sentence bit)."""
    lines = content.decode().replace("\r", "").split("\n")
    if not lines[-1]:
        lines.pop()
    tokens, switch = [], True
    for line in lines:
        if line.strip():
            tokens += [(token, switch) for token in line_ids(line, processor, settings.uncased)]
            switch = not switch
        elif settings.use_eod:
            tokens.append((EOD, not switch))
    return tokens


def records(files, processor, settings, seed):
    """One pass, as lists: input, is_masked, target, seg_id and label, joined.

    The original crashes on a file that has lines but no tokens. Here it is left out, like an empty one.
    """
    python, numpy = random.Random(seed), np.random.RandomState(seed)
    kept = [tokens for content in files if (tokens := file_tokens(content, processor, settings))]
    stream = []
    for index in numpy.permutation(len(kept)):
        invert = bool(stream) and stream[-1][1] == kept[index][0][1]
        stream += [(token, bit != invert) for token, bit in kept[index]]

    rows = _rows(stream, settings)
    written = []
    for offset in range(0, len(rows[0][0]) - settings.seq_len + 1, settings.reuse_len):
        batch = []
        for row, backward in rows:
            record = _record(row, backward, offset, processor, settings, python, numpy)
            if record is None:
                return written
            batch.append(record)
        written += batch
    return written


def _rows(stream, settings):
    count = settings.bsz_per_host // 2 if settings.bi_data else settings.bsz_per_host
    width = len(stream) // count
    strips = [stream[index * width : (index + 1) * width] for index in range(count)]
    if not settings.bi_data:
        return [(strip, False) for strip in strips]
    rows, each = [], count // settings.num_core_per_host
    for first in range(0, count, each):
        rows += [(strip, False) for strip in strips[first : first + each]]
        rows += [(strip[::-1], True) for strip in strips[first : first + each]]
    return rows


def _record(row, backward, o, processor, settings, python, numpy):
    def is_boundary(at):
        return row[at][1] != row[at - 1][1]

    def x(start, end):
        return [token for token, _ in row[start:end]]

    width, p, room = len(row), o + settings.reuse_len, settings.seq_len - settings.reuse_len - 3
    e = next((at for at in range(p + room, width) if is_boundary(at)), width)
    cuts = [at for at in range(p + 1, p + room) if is_boundary(at)]
    label = 0 if not cuts or python.random() < 0.5 else 1
    a = python.choice(cuts) if cuts else e
    u, v = a, e
    if label == 0:
        m = max(1, room - (a - p))
        u = python.randint(0, width - 1 - m)
        v = u + m
        while u > 0 and not is_boundary(u):
            u -= 1
        while v < width - 1 and not is_boundary(v):
            v += 1
    while (a - p) + (v - u) > room:
        if a - p > v - u:
            a -= 1
        else:
            v -= 1
    if width in (a, v):
        return None

    first, second = x(o, p), [*x(p, a), SEP, *x(u, v), SEP, CLS]
    masks = []
    for half, goal in ((first, settings.num_predict - settings.num_predict // 2), (second, settings.num_predict // 2)):
        mask = _mask(half[::-1] if backward else half, goal, processor, settings, numpy)
        masks += mask[::-1] if backward else mask
    target = [*x(o + 1, p + 1), *x(p + 1, a + 1), *x(u, v + 1), CLS, CLS]
    segments = [0] * (a - o + 1) + [1] * (v - u + 1) + [2]
    return [*first, *second, *masks, *target, *segments, label]


def _starts_word(piece):
    return piece.startswith((MARK, "<")) or (len(piece) == 1 and piece in string.punctuation and piece not in "'=>")


def _mask(half, goal, processor, settings, numpy):
    sizes = np.arange(1, 6)
    mask, cursor = [0] * len(half), 0
    while cursor < len(half) and sum(mask) < goal:
        n = min(int(numpy.choice(sizes, p=(1 / sizes) / (1 / sizes).sum())), goal - sum(mask))
        w = n * settings.mask_alpha // settings.mask_beta
        g = int(numpy.choice(w))
        b = next((at for at in range(cursor + g, len(half)) if _starts_word(processor.IdToPiece(half[at]))), None)
        if b is None or b + n >= len(half):
            break
        mask[b : b + n] = [1] * n
        cursor = b + n + w - g
    while sum(mask) < goal:
        mask[numpy.randint(len(half))] = 1
    return mask
