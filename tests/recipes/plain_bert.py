"""BERT's records in plain Python, to hold the kernels to."""

import random

from tests.tokenization.plain_wordpiece import tokenize


def plain_records(texts, vocabulary_lines, settings):
    """A list of each record's features, in the schema's order and side by side."""
    ids = {entry: index for index, entry in enumerate(vocabulary_lines)}
    documents, draw = read(texts, ids, settings), random.Random(settings.random_seed)
    draw.shuffle(documents)
    records = [
        masked_record(*pair, ids, settings, draw)
        for _ in range(settings.dupe_factor)
        for index in range(len(documents))
        for pair in pairs(documents, index, settings, draw)
    ]
    draw.shuffle(records)
    return records


def read(texts, ids, settings):
    documents = [[]]
    strips_accents = settings.do_lower_case if settings.strip_accents is None else settings.strip_accents
    for text in texts:
        *lines, unfinished = text.replace("\r", "").split("\n")
        for line in [*lines, unfinished] if unfinished else lines:
            if not line.strip():
                documents.append([])
            elif sentence := tokenize(line, ids, settings.do_lower_case, strips_accents):
                documents[-1].append(sentence)
    return [document for document in documents if document]


def take(sentences, goal):
    count = 1
    while count < len(sentences) and sum(map(len, sentences[:count])) < goal:
        count += 1
    return sentences[:count]


def joined(sentences):
    return [token for sentence in sentences for token in sentence]


def pairs(documents, index, settings, draw):
    room, rest = settings.max_seq_length - 3, documents[index]
    goal = draw.randint(2, room) if draw.random() < settings.short_seq_prob else room
    while rest:
        taken = take(rest, goal)
        cut = draw.randint(1, len(taken) - 1) if len(taken) > 1 else 1
        a, b = joined(taken[:cut]), joined(taken[cut:])
        is_random = not b or draw.random() < 0.5
        if is_random:
            tries = (draw.randint(0, len(documents) - 1) for _ in range(10))
            other = documents[next((each for each in tries if each != index), index)]
            b = joined(take(other[draw.randint(0, len(other) - 1) :], goal - len(a)))
        rest = rest[cut if is_random else len(taken) :]
        while len(a) + len(b) > room:
            (a if len(a) > len(b) else b).pop(0 if draw.random() < 0.5 else -1)
        yield a, b, is_random


def masked_record(a, b, is_random, ids, settings, draw):
    tokens, groups = ["[CLS]", *a, "[SEP]", *b, "[SEP]"], []
    for position in [*range(1, len(a) + 1), *range(len(a) + 2, len(tokens) - 1)]:
        if not (settings.do_whole_word_mask and groups and tokens[position].startswith("##")):
            groups.append([])
        groups[-1].append(position)
    draw.shuffle(groups)
    length, most = settings.max_seq_length, settings.max_predictions_per_seq
    quota, changes = min(most, max(1, round(len(tokens) * settings.masked_lm_prob))), {}
    for group in groups:
        for position in group if len(changes) + len(group) <= quota else ():
            if draw.random() < 0.8:
                changes[position] = "[MASK]"
            else:
                changes[position] = tokens[position] if draw.random() < 0.5 else draw.choice(list(ids))
    positions = sorted(changes)
    return [
        *padded([ids[changes.get(position, token)] for position, token in enumerate(tokens)], length),
        *padded([1] * len(tokens), length),
        *padded([0] * (len(a) + 2) + [1] * (len(b) + 1), length),
        *padded(positions, most),
        *padded([ids[tokens[position]] for position in positions], most),
        *padded([0x3F800000] * len(positions), most),
        int(is_random),
    ]


def padded(values, length):
    return values + [0] * (length - len(values))
