"""Which documents quote a benchmark, and what is said about the benchmark's files."""

import json
from pathlib import Path

import pytest

from tests.curation.random_texts import IDEOGRAPHS, prose
from tests.curation.row_builds import dropped_rows, use_documents_recipe, write_rows

LONG, MEDIUM, SHORT, CHINESE = prose("long", 30), prose("medium", 8), prose("short", 7), "".join(IDEOGRAPHS[:30])


def within(quote):
    return f"{prose(quote)} {quote} {prose(quote + '.')}"


@pytest.fixture
def evaluated(project):
    use_documents_recipe(project, curate=[{"decontaminate": {"paths": ["evals"], "text_field": "question"}}])
    (project.folder / "evals").mkdir()
    rows = [json.dumps({"question": each}) for each in (LONG, MEDIUM, SHORT, CHINESE, "1 2 3 4 5 6 7 8 9")]
    (project.folder / "evals/a.jsonl").write_text("\n".join(rows))
    (project.folder / "evals/b.csv").write_text(f"question,answer\r\n{LONG},yes\r\n", encoding="utf-8-sig")
    (project.folder / "evals/README.md").write_text(prose("readme"))
    texts = {
        "13 words": within(", ".join(LONG.upper().split()[3:16])),
        "12 words": within(" ".join(LONG.split()[3:15])),
        "a whole item of 8": within(MEDIUM),
        "most of that item": within(MEDIUM.partition(" ")[2]),
        "a whole item of 7": within(SHORT),
        "Chinese": "".join(IDEOGRAPHS[90:150]) + CHINESE[5:20],
        "other numbers": within("9 8 7 6 5 4 3 2 1"),
        "the README": prose("readme"),
    }
    write_rows(project, "rows/a.jsonl", texts)
    return project


def test_quotes_are_dropped_and_counted_for_each_file(evaluated):
    result = evaluated.on_spec("build")

    dropped = {key: (row["reason"], row["value"]) for key, row in dropped_rows(result.json).items()}
    hits = {"13 words": 1, "a whole item of 8": 1, "Chinese": 3}
    assert dropped == {key: ("contaminated", count) for key, count in hits.items()}
    too_short = "1 of its 5 items have fewer than 8 words, and are ignored"
    assert f"a.jsonl: {too_short}" in result.err
    (step,) = json.loads(Path(result.json["path"], "manifest.json").read_text())["curation"]["steps"]
    assert step["counts"] == {f"documents that quote a.jsonl ({too_short})": 3, "documents that quote b.csv": 1}


def test_a_changed_benchmark_file_is_noticed(evaluated):
    evaluated.build()
    (evaluated.folder / "evals/a.jsonl").write_text(json.dumps({"question": prose("readme")}))

    assert dropped_rows(evaluated.build()).keys() == {"13 words", "the README"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{paths: missing/*.jsonl}", "decontaminate.paths: "),
        ("{paths: evals/a.jsonl}", "decontaminate.text_field"),
        ("{paths: evals/b.csv, text_field: answer}", "nothing to search for"),
        ("{paths: evals, ngram: 5, min_words: 6}", "should be at most ngram"),
    ],
)
def test_a_benchmark_that_would_match_nothing_is_refused(evaluated, settings, message):
    result = evaluated.on_spec("build", f"curate=[{{decontaminate: {settings}}}]")

    assert (result.status, message in result.err, "corpus.o" in result.err) == (2, True, False), result.err
    assert "Correct the file" not in result.err
