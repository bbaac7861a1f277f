"""Judging a build's source by its shares of unknown text and dropped inputs."""

from collections import Counter
from collections.abc import Iterator, Mapping

from pretrain_ops.pipeline.split.leaks import count_leaks
from pretrain_ops.spec.model import ValidationSettings
from pretrain_ops.store.tally import LeftOut, Tally

WORDS_SHOWN, IDS_SHOWN = 10, 5


def rate_problems(counts: Counter[str], tally: Tally, limits: ValidationSettings) -> Iterator[str]:
    yield from unknown_problems(counts, tally, limits)
    yield from dropped_problems(tally, limits)


def unknown_problems(counts: Counter[str], tally: Tally, limits: ValidationSettings) -> Iterator[str]:
    if tally.text.characters:
        unknown, total, unit = tally.text.unknown, tally.text.characters - tally.text.dropped, "characters"
    else:  # An original script's records come without their text, so only their ids can be counted.
        unknown, total, unit = counts["unknown_tokens"], counts["tokens"], "tokens"
    if unknown > limits.max_unknown_rate * total:
        words = ", ".join(f"{word!r} ({n:,})" for word, n in Counter(tally.unknown_words).most_common(WORDS_SHOWN))
        yield (
            f"{unknown:,} of {total:,} {unit} ({unknown / total:.2%}) are unknown to the tokenizer, above "
            f"validation.max_unknown_rate ({limits.max_unknown_rate:.2%}). Use a tokenizer made for this text's "
            f"language and casing, or raise that limit.{f' The commonest unknown words: {words}' if words else ''}"
        )


def dropped_problems(tally: Tally, limits: ValidationSettings) -> Iterator[str]:
    wanted = tally.inputs - sum(each.count for each in tally.filtered.values()) + count_leaks(tally)
    dropped = sum(each.count for each in tally.dropped.values())
    if dropped > limits.max_dropped_rate * wanted:
        yield (
            f"{dropped:,} of {wanted:,} inputs ({dropped / wanted:.2%}) were dropped, above "
            f"validation.max_dropped_rate ({limits.max_dropped_rate:.2%}): {describe_left_out(tally.dropped)}. "
            "Correct them, or raise that limit."
        )


def describe_left_out(by_reason: Mapping[str, LeftOut]) -> str:
    return "; ".join(
        f"{reason}: {each.count:,} ({', '.join(map(repr, each.ids[:IDS_SHOWN]))}{', ...' * (each.count > IDS_SHOWN)})"
        for reason, each in by_reason.items()
    )
