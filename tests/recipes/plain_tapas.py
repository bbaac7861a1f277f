"""TAPAS's records in the plainest Python, to hold the fast paths to. Numbers and dates go by `float` and `strptime`."""

import contextlib
import functools
import hashlib
import math
import random
import re
from datetime import datetime

import numpy as np

from tests.tokenization.plain_wordpiece import tokenize, words_of

DATE_FORMS = (
    "%B|%Y|%Ys|%b %Y|%B %Y|%B %d|%b %d|%d %b|%d %B|%B %d, %Y|%d %B %Y|%m-%d-%Y|%Y-%m-%d|%Y-%m|%d %b %Y|%b %d, %Y|"
    "%d.%m.%Y|%A, %b %d|%A, %B %d"
)
# strptime is slow, and takes letters that only look like "s" for it.
DATE_SHAPES = {
    form: re.compile(re.sub("%[ABb]", "[a-z]+", re.sub("%[Ymd]", r"\\d+", re.escape(form))))
    for form in DATE_FORMS.split("|")
}
CARDINALS = "zero one two three four five six seven eight nine ten eleven twelve"
ORDINALS = "zeroth first second third fourth fith sixth seventh eighth ninth tenth eleventh twelfth"
SEQUENCES = ("input_ids", "input_mask", "segment_ids", "column_ids", "row_ids", "prev_label_ids", "numeric_relations")
SEQUENCES += ("column_ranks", "inv_column_ranks", "numeric_values", "numeric_values_scale")


def digest(text):
    return int(hashlib.sha256(text.encode()).hexdigest(), 16)


def normalise(text):
    return " ".join(text.lower().split())


def pieces(text, ids):
    if text.lower().strip() == "n/a" or not any(each.isalnum() for each in text.lower()):
        return ["[EMPTY]"]
    words = words_of(text.replace("\n", " ").replace("\r", " "), True, True)
    return [piece for word in words for piece in tokenize(word, ids, True, True)]


def numbers_in(text):
    with contextlib.suppress(ValueError):
        if float(text) < math.inf:
            return [float(text)]
    return []


@functools.cache
def dates_in(text):
    for form in (form for form, shape in DATE_SHAPES.items() if shape.fullmatch(text)):
        with contextlib.suppress(ValueError):
            date = datetime.strptime(text, form)
            if 1700 <= date.year <= 2016:
                named = ("%Y" in form, re.search("%[Bbm]", form), "%d" in form)
                return [tuple(part if there else None for part, there in zip(date.timetuple(), named, strict=False))]
    return []


@functools.cache
def values(cell):
    text = normalise(cell)
    numerals = re.finditer(r"((?<!.)[-+]|\s[-+])?(\.\d+|\d+(,\d{3})*(\.\d*)?)", text)
    spans = {match.span(): numbers_in(match[0].replace(",", "")) for match in numerals}
    words = [match.span() for match in re.finditer("w+", "".join("w" if each.isalnum() else " " for each in text))]
    for start, end in words:
        if not spans.get((start, end)):
            word = text[start:end]
            spelt = [float(each.index(word)) for each in (CARDINALS.split(), ORDINALS.split()) if word in each]
            spans[start, end] = numbers_in(re.sub("(st|nd|rd|th)$", "", word)) + spelt
    for index, (start, _) in enumerate(words):
        for _, end in words[index : index + 5]:
            spans[start, end] = spans.get((start, end), []) + dates_in(text[start:end])
    spans = {span: found for span, found in spans.items() if found}
    outer = [a for a in sorted(spans) if not any(a != b and b[0] <= a[0] and a[1] <= b[1] for b in spans)]
    return [value for span in outer for value in spans[span]]


def first(found, kind):
    return next((value for value in found if isinstance(value, kind)), None)


def column_facts(cells):
    """For each body cell: its rank, inverse rank and number."""
    found = [values(cell) for cell in cells]
    numbers, dates = ([first(each, kind) for each in found] for kind in (float, tuple))
    with_number, with_date = (len(cells) - each.count(None) for each in (numbers, dates))
    keys = shown = [None] * len(cells)
    if max(with_number, with_date) >= len(cells) * 0.7:
        if with_number > with_date:
            with np.errstate(over="ignore"):
                keys = shown = [None if number is None else float(np.float32(number)) for number in numbers]
        elif parts := [part for part in range(3) if all(date[part] for date in dates if date)]:
            keys = [date and tuple(date[part] for part in parts) for date in dates]
    order = sorted(set(keys) - {None})
    ranks = [(0, 0) if key is None else (order.index(key) + 1, len(order) - order.index(key)) for key in keys]
    return [(*rank, math.nan if value in (None, math.inf) else value) for rank, value in zip(ranks, shown, strict=True)]


def choose_text(snippets, settings, generator):
    snippets = list(snippets)
    generator.shuffle(snippets)
    joined = [piece for snippet in snippets for piece in snippet]
    least = settings.min_question_length
    if len(joined) < least:
        return None
    start = generator.randint(0, len(joined) - least)
    while joined[start].startswith("##"):
        start -= 1
    end = generator.randint(start + least, min(len(joined), start + settings.max_question_length))
    while end < len(joined) and joined[end].startswith("##"):
        end += 1
    return joined[start:end]


def crop(grid, columns, rows, depth):
    """Each kept piece, with its row and column."""
    kept = []
    for row, cells in enumerate(grid[: rows + 1]):
        for column, cell in enumerate(cells[:columns]):
            for at, piece in enumerate(cell):
                if at >= depth and not piece.startswith("##"):
                    break
                kept.append((piece, row, column))
    return kept


def choose_crop(grid, budget, settings, generator):
    longest = max(len(cell) for row in grid for cell in row)
    size, limits = [1, 1, 1], [min(settings.max_column_id, len(grid[0])), min(settings.max_row_id, len(grid)), longest]
    if len(crop(grid, *size)) > budget:
        return None
    while size != limits:
        for axis in range(3):
            if size[axis] < limits[axis] and generator.random() < 0.5:
                larger = [value + (at == axis) for at, value in enumerate(size)]
                if len(crop(grid, *larger)) > budget:
                    return crop(grid, *size)
                size = larger
    return crop(grid, *size)


def choose_masks(tokens, columns, entries, settings, generator):
    groups = []
    for at, token in enumerate(tokens):
        if token not in ("[CLS]", "[SEP]"):
            if token.startswith("##") or (settings.always_continue_cells and 0 < columns[at] == columns[at - 1]):
                groups[-1].append(at)
            else:
                groups.append([at])
    generator.shuffle(groups)
    quota, masks = min(settings.max_predictions_per_seq, max(1, round(len(tokens) * settings.masked_lm_prob))), {}
    for group in groups:
        for at in group if len(masks) + len(group) <= quota else ():
            if generator.random() < 0.8:
                masks[at] = "[MASK]"
            else:
                masks[at] = tokens[at] if generator.random() < 0.5 else generator.choice(entries)
    return masks


def features(text, kept, facts, ids, settings, generator):
    tokens = ["[CLS]", *text, "[SEP]", *(piece for piece, _, _ in kept)]
    places = [(1, 0, 0, 0, 0, 0, 0, 0, math.nan, 1.0)] * (len(text) + 2)
    for _, row, column in kept:
        scale = float(sum(other[1:] == (row, column) for other in kept))
        cell = (*facts[column][row - 1], scale) if row else (0, 0, math.nan, 1.0)
        places.append((1, 1, column + 1, row, 0, 0, *cell))
    masks = choose_masks(tokens, [place[2] for place in places], list(ids), settings, generator)
    places = [(ids[masks.get(at, token)], *places[at]) for at, token in enumerate(tokens)]
    places += [(*[0] * 9, math.nan, 1.0)] * (settings.max_seq_length - len(tokens))
    predictions = [(at, ids[tokens[at]], 1.0) for at in sorted(masks)]
    predictions += [(0, 0, 0.0)] * (settings.max_predictions_per_seq - len(masks))
    names = (*SEQUENCES, "masked_lm_positions", "masked_lm_ids", "masked_lm_weights")
    return dict(zip(names, map(list, [*zip(*places, strict=True), *zip(*predictions, strict=True)]), strict=True))


def records(interactions, entries, settings):
    """Yields each one's split and features."""
    ids = {entry: index for index, entry in enumerate(entries)}
    for interaction_id, table_id, header, rows, texts in interactions:
        if not header or not rows or any(len(row) != len(header) for row in rows):
            continue
        if len(rows) < settings.min_num_rows or len(header) < settings.min_num_columns:
            continue
        table_id = table_id or interaction_id
        grid = [[pieces(cell, ids) for cell in row] for row in [header, *rows]]
        snippets = [pieces(normalise(text), ids) for text in texts]
        facts = [column_facts(column) for column in zip(*rows, strict=True)]
        common = {"table_id": [table_id.encode()], "table_id_hash": [digest(table_id) % (2**32 - 1)]}
        common |= {"next_sentence_labels": [0], "is_random_table": [0]}
        for copy in range(settings.dupe_factor):
            generator = random.Random(
                digest(f"{interaction_id}_{copy}_{settings.random_seed}_{settings.max_seq_length}")
            )
            text = choose_text(snippets, settings, generator)
            if kept := text and choose_crop(grid, settings.max_seq_length - len(text) - 2, settings, generator):
                split = "train" if digest(repr(table_id)) % (2**32 - 1) % 1000 else "test"
                yield split, features(text, kept, facts, ids, settings, generator) | common
