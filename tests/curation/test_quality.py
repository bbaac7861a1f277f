"""The quality filters. The expected words and reasons are those of datatrove 0.10.1 with spaCy 3.8."""

import random

import pytest

from pretrain_ops.curation import expanded, step_class
from pretrain_ops.curation.base import Transform
from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.quality.exceptions import LONGEST, exceptions
from tests.curation.plain_filters import PIECES, check_kernels, words_in
from tests.curation.random_texts import VOCABULARY
from tests.curation.row_builds import dropped_rows, kept_ids, use_documents_recipe, write_rows

WORDS = [
    "“ I ca n't , ” said Mr. O'Neil 's son .",
    "can not I d gon na y' all should n’t ’ve well",
    "( e.g. US$ 5 km , 3 - 4 % or 10 am ) ...",
    "well - known and/or this / that one , two End . Start",
    "U.S. USA . B. b. 20 ° C . C++ +1 + x",
    "https://a-b.org:80/c-d?e=f me@a-b.com 8.8.8.8/a-b 10.8.8.8 / a - b a - b. Com",
    "so :) ok:- ( 😀 😀 🥱🥱 … … wait ... what — no -- yes",
    "Это слово , 中文 。 naïve - café",
]
SPELLED = [
    "“I can't,” said Mr. O'Neil's son.",
    "cannot Id gonna y'all shouldn’t’ve well",
    "(e.g. US$5km, 3-4% or 10am)...",
    "well-known and/or this/that one,two End.Start",
    "U.S. USA. B. b. 20°C. C++ +1 +x",
    "https://a-b.org:80/c-d?e=f me@a-b.com 8.8.8.8/a-b 10.8.8.8/a-b a-b.Com",
    "so:) ok:-( 😀😀 🥱🥱 …… wait...what—no--yes",
    "Это слово, 中文。 naïve-café",
]
GERMAN = "Am Morgen ging der alte Mann über die Brücke, um auf dem Markt frisches Brot und etwas Käse zu kaufen. "


def sentences(count, seed=0, end=".", words=10):
    draw = random.Random(seed)
    return [
        f"So the {' '.join(draw.sample(VOCABULARY, words))} of {draw.choice(VOCABULARY)}{end}" for _ in range(count)
    ]


def page(*more, count=12, **form):
    return "\n".join([*sentences(count, **form), *more])


def outcome(kind, text, **settings):
    """Return the reason for dropping the text, or else the text as the steps leave it."""
    batch = Batch.of([text])
    for step in expanded([step_class(kind)(kind=kind, **settings)]):
        if reason := next((rule.reason for rule in step.rules(step.measure(batch)) if rule.fails[0]), None):
            return reason
        batch = step.rewrite(batch) if isinstance(step, Transform) else batch
    return batch.texts[0]


CASES = [
    ("gopher_repetition", "", "empty"),
    ("gopher_repetition", page() + "\n\nAgain" * 3, "dup_para_frac"),
    ("gopher_repetition", f"{page()}\n\n{page()}\n\nOne\n\nTwo", "dup_para_char_frac"),
    ("gopher_repetition", page(*["Again"] * 7), "dup_line_frac"),
    ("gopher_repetition", page(*sentences(2, 1, words=90)[:1] * 2), "dup_line_char_frac"),
    ("gopher_repetition", "Too short", "top_2_gram"),
    ("gopher_repetition", page(" ".join(sentences(3))), "duplicated_5_n_grams"),
    ("gopher_quality", page(count=3), "gopher_short_doc"),
    ("gopher_quality", page("a " * 400), "gopher_below_avg_threshold"),
    ("gopher_quality", page("x" * 1500), "gopher_above_avg_threshold"),
    ("gopher_quality", page("#" * 30), "gopher_too_many_hashes"),
    ("gopher_quality", page("so... " * 30), "gopher_too_many_ellipsis"),
    ("gopher_quality", "\n".join(f" • {line}" for line in sentences(12)), "gopher_too_many_bullets"),
    ("gopher_quality", page(end="… "), "gopher_too_many_end_ellipsis"),
    ("gopher_quality", page(", " * 40), "gopher_below_alpha_threshold"),
    ("gopher_quality", page().replace(" the ", " The "), "gopher_enough_stop_words"),
    ("c4", page("Some Lorem Ipsum here.", "And a { here."), "lorem_ipsum"),
    ("c4", page("And a { here.", "Some Lorem Ipsum here."), "curly_bracket"),
    ("c4", page(count=4), "too_few_sentences"),
    ("c4", page("Two words.", "No mark at all", "Enable JavaScript { now.", "We use cookies."), page()),
    ("c4", page("It is so.[1][edit]"), page("It is so.")),
    ("fineweb_quality", " \n", "empty"),
    ("fineweb_quality", page(end=". "), "line_punct_ratio"),
    ("fineweb_quality", page(*VOCABULARY[:30]), "short_line_ratio"),
    ("fineweb_quality", page(*sentences(1)), "char_dup_ratio"),
    ("fineweb_quality", page("\n" * 60), "list_ratio"),
    ("fineweb", page("No mark at all", "Menu"), page("No mark at all")),
]


@pytest.mark.parametrize(("text", "words"), list(zip(SPELLED, WORDS, strict=True)))
def test_words_are_split_as_spacy_does(text, words):
    assert words_in(text) == words.split()


def test_each_exception_is_split_by_the_list():
    spellings = ["".join(words) for words in exceptions()]
    assert max(map(len, spellings)) == LONGEST
    assert words_in(" ".join(spellings)) == [word for words in exceptions() for word in words]


@pytest.mark.parametrize(("kind", "text", "expected"), CASES, ids=[f"{kind}-{end[:24]}" for kind, _, end in CASES])
def test_each_rule_gives_its_reason(kind, text, expected):
    assert outcome(kind, page()) == page()
    assert outcome(kind, text) == expected


def test_the_kernels_agree_with_plain_python():
    draw = random.Random(0)
    check_kernels(["".join(draw.choices(draw.sample(PIECES, 9), k=draw.randrange(60))) for _ in range(150)])


@pytest.mark.parametrize("piece", ["(", ".", "a-", "a@", ":)", "[1", "\n"])
def test_a_long_run_of_one_piece_is_measured(piece):
    """spaCy's time grows with the square of such a chunk."""
    assert outcome("fineweb", piece * 100_000).startswith(("top_", "dup", "gopher_short_doc"))


def test_a_threshold_can_be_changed_or_turned_off_without_new_measures():
    step = step_class("gopher_quality")
    keys = {step(kind="a", **settings).key(step.verdict_settings) for settings in ({}, {"min_doc_words": 9})}

    assert len(keys) == 1
    assert outcome("gopher_quality", page(), max_doc_words=100) == "gopher_long_doc"
    assert outcome("gopher_quality", page(count=3), min_doc_words=None) == page(count=3)
    assert outcome("fineweb", page(), c4={"min_num_sentences": 13}) == "too_few_sentences"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"fineweb": {"c4": {"min_sentences": 1}}}, "c4.min_sentences: unknown key; did you mean 'min_num_sentences'?"),
        ({"fineweb": {"gopher_quality": {"min_doc_words": -1}}}, "gopher_quality.min_doc_words"),
        ({"gopher_repetition": {"dup_line_frac": 0}}, "null turns the rule off"),
    ],
)
def test_a_wrong_setting_is_named(project, entry, message):
    use_documents_recipe(project, curate=[entry])
    assert message in project.on_spec("plan").err


def test_a_source_in_another_language_is_refused_with_the_ways_out(project):
    use_documents_recipe(project, curate=["fineweb"])
    english = "We walked to the harbour that evening. The boats had come back with their catch. " * 2
    write_rows(project, "rows/a.jsonl", {"de1": GERMAN * 5, "de2": GERMAN * 6, "de3": GERMAN, "en": page(english)})

    refusal = project.on_spec("build")
    assert refusal.status == 2
    assert "3 of the 4 documents" in refusal.err
    assert "{language: {keep: [en]}}" in refusal.err

    for way_out in ("[{language: {keep: [en], min_score: 0}}, fineweb]", "[{fineweb: {any_language: true}}]"):
        build = project.build(f"curate={way_out}")
        assert kept_ids(build) == ["en"]
    assert {row["stage"] for row in dropped_rows(build).values()} <= {"gopher_repetition", "gopher_quality"}
