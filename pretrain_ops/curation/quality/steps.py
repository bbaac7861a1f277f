"""The filters' settings and rules. The settings have datatrove's names, and null turns a rule off."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from pretrain_ops.curation.base import Filter, Measures, Rule, Step, Transform, UsesUnicodeTables
from pretrain_ops.curation.fasttext.language import likeliest_languages
from pretrain_ops.curation.fasttext.model import DISTRIBUTION
from pretrain_ops.errors import InputError
from pretrain_ops.settings import Integer, Number, Text, key_error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.curation.batch import Batch
    from pretrain_ops.curation.quality.c4_lines import Cleaned


def _not_zero(limit: Any) -> Any:
    """Refuse a limit of 0, which means no limit in datatrove and would mean the strictest one here."""
    if limit == 0:
        raise ValueError("should be above 0; null turns the rule off")
    return limit


Limit = Annotated[Number, Field(gt=0), BeforeValidator(_not_zero)] | None
WholeLimit = Annotated[Integer, Field(gt=0, lt=2**31), BeforeValidator(_not_zero)] | None
Share = Annotated[Number, Field(ge=0, le=1)] | None
Count = Annotated[Integer, Field(ge=0, lt=2**31)] | None

_ENGLISH_WORDS, _ENGLISH_SHARE = ("the", "and", "of", "that", "with", "this", "you"), 0.02
_FOREIGN, _SAMPLE_BYTES = "not in English", 256


class EnglishFilter(UsesUnicodeTables, Filter):
    """A filter with rules for English. It refuses a source in another language, nearly all of which it would drop."""

    any_language: bool = Field(False, description="Apply the rules to a source that is mostly not in English, too.")

    requirements = (DISTRIBUTION,)

    def warm_up(self) -> None:
        from pretrain_ops.curation.batch import Batch

        self.measure(Batch.of(["Words."]))

    def _language_measures(self, batch: Batch) -> Measures:
        return {} if self.any_language else {"is_foreign": batch.shared(_is_foreign)}

    def counts(self, measures: Measures, reached: NDArray[np.bool_]) -> Mapping[str, int]:
        return {} if self.any_language else {_FOREIGN: int(measures["is_foreign"][reached].sum())}

    def check_source(self, counts: Mapping[str, int], documents: int) -> None:
        if 2 * counts.get(_FOREIGN, 0) > documents:
            raise InputError(
                f"{counts[_FOREIGN]:,} of the {documents:,} documents that reach {self.kind} are not in English, and "
                "its rules are for English. Put {language: {keep: [en]}} before it to keep only the English ones, "
                "or move it to the English sources' own curate lists. To apply it anyway, set any_language: true."
            )


def _is_foreign(batch: Batch) -> NDArray[np.bool_]:
    """Flag the documents that are not English. The model is slow, so it sees only those with few English words."""
    import numpy as np

    from pretrain_ops.curation.quality.counting import occurrences
    from pretrain_ops.curation.quality.words import word_counts

    enough = np.ceil(_ENGLISH_SHARE * batch.shared(word_counts)).astype(np.int64)
    doubtful = np.flatnonzero(occurrences(batch, _ENGLISH_WORDS, enough, each=sys.maxsize) < enough)
    languages, scores = likeliest_languages(batch, doubtful.tolist(), None, _SAMPLE_BYTES)
    is_foreign = np.zeros(len(batch), np.bool_)
    is_foreign[doubtful] = (languages != b"en") & (scores > 0.5)
    return is_foreign


def _ratio(counts: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    ratios: NDArray[Any] = counts / totals.clip(1)
    return ratios


def _limits(measures: Measures, *limits: tuple[str, Any, str, float | None]) -> Iterator[Rule]:
    """Make a rule of each limit that is set: a reason, `Rule.above` or `Rule.below`, a measure and a threshold."""
    return (rule(reason, measures[name], limit) for reason, rule, name, limit in limits if limit is not None)


def _repeats(default: float, what: str) -> Any:
    return Field(default, description=f"The largest share of {what}.")


class GopherRepetition(EnglishFilter):
    """Drops documents that repeat paragraphs, lines or phrases. Each setting is also its rule's reason."""

    dup_para_frac: Limit = _repeats(0.3, "paragraphs that repeat an earlier one")
    dup_para_char_frac: Limit = _repeats(0.2, "characters in repeated paragraphs")
    dup_line_frac: Limit = _repeats(0.3, "lines that repeat an earlier one")
    dup_line_char_frac: Limit = _repeats(0.2, "characters in repeated lines")
    top_2_gram: Limit = _repeats(0.2, "characters in the commonest 2-gram")
    top_3_gram: Limit = _repeats(0.18, "characters in the commonest 3-gram")
    top_4_gram: Limit = _repeats(0.16, "characters in the commonest 4-gram")
    duplicated_5_n_grams: Limit = _repeats(0.15, "characters in repeated 5-grams")
    duplicated_6_n_grams: Limit = _repeats(0.14, "characters in repeated 6-grams")
    duplicated_7_n_grams: Limit = _repeats(0.13, "characters in repeated 7-grams")
    duplicated_8_n_grams: Limit = _repeats(0.12, "characters in repeated 8-grams")
    duplicated_9_n_grams: Limit = _repeats(0.11, "characters in repeated 9-grams")
    duplicated_10_n_grams: Limit = _repeats(0.1, "characters in repeated 10-grams")

    verdict_settings = (
        *("dup_para_frac", "dup_para_char_frac", "dup_line_frac", "dup_line_char_frac"),
        *(f"top_{n}_gram" for n in range(2, 5)),
        *(f"duplicated_{n}_n_grams" for n in range(5, 11)),
    )

    def measure(self, batch: Batch) -> Measures:
        from pretrain_ops.curation.quality.repetition import measure_repetition

        shares = dict(zip(self.verdict_settings, measure_repetition(batch), strict=True))
        return {"is_empty": batch.starts == batch.ends, **shares, **self._language_measures(batch)}

    def rules(self, measures: Measures) -> Iterator[Rule]:
        yield Rule("empty", measures["is_empty"])
        yield from _limits(measures, *((name, Rule.above, name, getattr(self, name)) for name in self.verdict_settings))


class GopherQuality(EnglishFilter):
    """Drops documents that do not look like prose."""

    min_doc_words: Count = Field(50, description="The fewest words, not counting punctuation.")
    max_doc_words: WholeLimit = Field(100_000, description="The most words.")
    min_avg_word_length: Limit = Field(3, description="The least mean length of those words.")
    max_avg_word_length: Limit = Field(10, description="The greatest mean length of those words.")
    max_symbol_word_ratio: Limit = Field(0.1, description="The most # signs for each word, and the most ellipses.")
    max_bullet_lines_ratio: Limit = Field(0.9, description="The largest share of lines that start with • or -.")
    max_ellipsis_lines_ratio: Limit = Field(0.3, description="The largest share of lines that end in an ellipsis.")
    min_alpha_words_ratio: Share = Field(0.8, description="The least share of words and marks that have a letter.")
    min_stop_words: Count = Field(2, description="The fewest different stop words.")
    stop_words: list[Text] = Field(
        ["the", "be", "to", "of", "and", "that", "have", "with"],
        description="The stop words, which are case-sensitive.",
    )

    advice = {"max_non_alpha_words_ratio": "it is called min_alpha_words_ratio here, and takes the same value"}  # noqa: RUF012
    verdict_settings = (
        *("min_doc_words", "max_doc_words", "min_avg_word_length", "max_avg_word_length", "max_symbol_word_ratio"),
        *("max_bullet_lines_ratio", "max_ellipsis_lines_ratio", "min_alpha_words_ratio", "min_stop_words"),
    )

    def measure(self, batch: Batch) -> Measures:
        from pretrain_ops.curation.quality.counting import gopher_counts, occurrences
        from pretrain_ops.curation.quality.words import word_counts

        real_words, characters, alphabetic, hashes, ellipses, lines, bullets, trailing = gopher_counts(batch)
        words = batch.shared(word_counts)
        return {
            "words": real_words,
            "word_length": _ratio(characters, real_words),
            "hashes": _ratio(hashes, words),
            "ellipses": _ratio(ellipses, words),
            "bullets": _ratio(bullets, lines),
            "end_ellipses": _ratio(trailing, lines),
            "alphabetic": _ratio(alphabetic, words),
            "stop_words": occurrences(batch, tuple(set(self.stop_words)), words, each=1),
            **self._language_measures(batch),
        }

    def rules(self, measures: Measures) -> Iterator[Rule]:
        return _limits(
            measures,
            ("gopher_short_doc", Rule.below, "words", self.min_doc_words),
            ("gopher_long_doc", Rule.above, "words", self.max_doc_words),
            ("gopher_below_avg_threshold", Rule.below, "word_length", self.min_avg_word_length),
            ("gopher_above_avg_threshold", Rule.above, "word_length", self.max_avg_word_length),
            ("gopher_too_many_hashes", Rule.above, "hashes", self.max_symbol_word_ratio),
            ("gopher_too_many_ellipsis", Rule.above, "ellipses", self.max_symbol_word_ratio),
            ("gopher_too_many_bullets", Rule.above, "bullets", self.max_bullet_lines_ratio),
            ("gopher_too_many_end_ellipsis", Rule.above, "end_ellipses", self.max_ellipsis_lines_ratio),
            ("gopher_below_alpha_threshold", Rule.below, "alphabetic", self.min_alpha_words_ratio),
            ("gopher_enough_stop_words", Rule.below, "stop_words", self.min_stop_words),
        )


class C4(EnglishFilter, Transform):
    """Removes boilerplate lines, and drops documents with code, filler text or too few sentences."""

    min_num_sentences: Count = Field(5, description="The fewest sentences in the lines that stay.")
    min_words_per_line: Count = Field(3, description="Remove a line with fewer words between white space.")
    max_word_length: WholeLimit = Field(1000, description="Remove a line with a longer word.")
    remove_citations: bool = Field(True, description="Remove `[1]`, `[edit]` and `[citation needed]`.")
    filter_no_terminal_punct: bool = Field(
        True, description="Remove a line that does not end in `.`, `?`, `!` or a straight quote, or ends in `...`."
    )
    filter_javascript: bool = Field(True, description="Remove a line that mentions JavaScript.")
    filter_policy: bool = Field(True, description="Remove a line about cookies, privacy policies or terms of use.")
    filter_lorem_ipsum: bool = Field(True, description="Drop a document with `lorem ipsum`.")
    filter_curly_bracket: bool = Field(True, description="Drop a document with `{`.")

    hides_text = False
    verdict_settings = ("min_num_sentences",)

    def measure(self, batch: Batch) -> Measures:
        from pretrain_ops.curation.quality.c4_lines import CURLY_BRACKET, LOREM_IPSUM, sentence_counts

        kept = self._cleaned(batch)
        faults = {"lorem_ipsum": kept.faults == LOREM_IPSUM, "curly_bracket": kept.faults == CURLY_BRACKET}
        return {**faults, "sentences": sentence_counts(batch, kept), **self._language_measures(batch)}

    def rules(self, measures: Measures) -> Iterator[Rule]:
        yield from (Rule(reason, measures[reason]) for reason in ("lorem_ipsum", "curly_bracket"))
        yield from _limits(measures, ("too_few_sentences", Rule.below, "sentences", self.min_num_sentences))

    def rewrite(self, batch: Batch) -> Batch:
        return self._cleaned(batch).batch

    def _cleaned(self, batch: Batch) -> Cleaned:
        from pretrain_ops.curation.quality import c4_lines

        checks = (
            c4_lines.CITATION * self.remove_citations
            | c4_lines.NO_TERMINAL_MARK * self.filter_no_terminal_punct
            | c4_lines.JAVASCRIPT * self.filter_javascript
            | c4_lines.POLICY * self.filter_policy
            | c4_lines.LOREM_IPSUM * self.filter_lorem_ipsum
            | c4_lines.CURLY_BRACKET * self.filter_curly_bracket
        )
        return batch.shared(c4_lines.cleaned, checks, self.min_words_per_line or 0, self.max_word_length or sys.maxsize)


class FineWebQuality(EnglishFilter):
    """Drops documents that look like lists or menus."""

    line_punct_thr: Share = Field(0.12, description="The least share of lines that end in a terminal mark.")
    short_line_thr: Share = Field(0.67, description="The largest share of short lines.")
    short_line_length: Integer = Field(30, ge=0, lt=2**31, description="The most characters of a short line.")
    char_duplicates_ratio: Share = Field(0.01, description="The largest share of characters in repeated lines.")
    new_line_ratio: Annotated[Number, Field(ge=0)] | None = Field(0.3, description="The most newlines for each word.")

    verdict_settings = ("line_punct_thr", "short_line_thr", "char_duplicates_ratio", "new_line_ratio")

    def measure(self, batch: Batch) -> Measures:
        from pretrain_ops.curation.quality.counting import fineweb_counts
        from pretrain_ops.curation.quality.words import word_counts

        lines, terminated, short, repeated, newlines, characters = fineweb_counts(batch, self.short_line_length)
        return {
            "is_empty": lines == 0,
            "terminated": _ratio(terminated, lines),
            "short": _ratio(short, lines),
            "repeated": _ratio(repeated, characters - newlines),
            "newlines": _ratio(newlines, batch.shared(word_counts)),
            **self._language_measures(batch),
        }

    def rules(self, measures: Measures) -> Iterator[Rule]:
        yield Rule("empty", measures["is_empty"])
        yield from _limits(
            measures,
            ("line_punct_ratio", Rule.below, "terminated", self.line_punct_thr),
            ("short_line_ratio", Rule.above, "short", self.short_line_thr),
            ("char_dup_ratio", Rule.above, "repeated", self.char_duplicates_ratio),
            ("list_ratio", Rule.above, "newlines", self.new_line_ratio),
        )


def _part(kind: str) -> Any:
    return Field(default_factory=dict, description=f"The settings of `{kind}` to change.")


class FineWeb(Step):
    """The four quality filters as FineWeb ran them: `c4` keeps lines without a terminal mark."""

    gopher_repetition: dict[str, Any] = _part("gopher_repetition")
    gopher_quality: dict[str, Any] = _part("gopher_quality")
    c4: dict[str, Any] = _part("c4")
    fineweb_quality: dict[str, Any] = _part("fineweb_quality")
    any_language: bool = Field(False, description=EnglishFilter.model_fields["any_language"].description)

    @model_validator(mode="after")
    def _check_parts(self) -> FineWeb:
        self.parts()
        return self

    def parts(self) -> Sequence[Step]:
        # The first filter sees every document, so the others need not check the language again.
        defaults: list[tuple[str, type[Step], dict[str, Any]]] = [
            ("gopher_repetition", GopherRepetition, {"any_language": self.any_language}),
            ("gopher_quality", GopherQuality, {"any_language": True}),
            ("c4", C4, {"any_language": True, "filter_no_terminal_punct": False}),
            ("fineweb_quality", FineWebQuality, {"any_language": True}),
        ]
        steps = []
        for kind, step, settings in defaults:
            try:
                steps.append(step.model_validate({**settings, **getattr(self, kind), "kind": kind}))
            except ValidationError as error:
                fault = error.errors()[0]
                key = fault["loc"][0] if fault["loc"] else fault["ctx"]["key"]
                raise key_error(f"{kind}.{key}", fault["msg"]) from error
        return steps
