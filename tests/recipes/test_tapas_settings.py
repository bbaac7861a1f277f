import string
import subprocess
import sys

import pytest

from benchmarks.tapas_peer import DEFAULTS
from tests.project import contents
from tests.recipes.tapas_cases import ENTRIES, set_up, sound_interactions


@pytest.fixture
def tapas(project):
    return set_up(project, sound_interactions(3))


def with_entries(project, entries):
    (project.folder / "vocab.txt").write_text("\n".join(entries), encoding="utf-8")
    return project.on_spec("build")


def test_the_drop_in_commands_defaults_are_the_scripts(tapas):
    flags = ["--input_file=a.txtpb", "--vocab_file=vocab.txt", "--output_dir=out", "--max_seq_length=512"]

    recipe = tapas.run("tapas", *flags, "--print_spec", "--json").json["recipe"]

    assert recipe == DEFAULTS | {"kind": "tapas", "max_seq_length": 512, "do_lower_case": True, "strip_accents": True}


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("max_seq_length=11", "Set it to 12 or more"),
        ("max_question_length=7", "below min_question_length (8)"),
        ("min_question_length=0", "min_question_length"),
        ("dupe_factor=0", "dupe_factor"),
        ("vocab_file=x", "tokenizer.path"),
        ("gc_project=x", "runner"),
        ("min_rows=2", "did you mean 'min_num_rows'"),
    ],
)
def test_bad_settings_are_refused(tapas, setting, said):
    result = tapas.on_spec("build", f"recipe.{setting}")

    assert result.status == 2
    assert said in result.err


@pytest.mark.parametrize("spare", ["[unused0]", "[unused1]"])
def test_a_stock_vocabulary_gives_the_same_records(tapas, spare):
    expected = contents(tapas.build())

    assert contents(with_entries(tapas, [spare if each == "[EMPTY]" else each for each in ENTRIES]).json) == expected


@pytest.mark.parametrize("symbol", ["[CLS]", "[SEP]", "[MASK]", "[UNK]", "[EMPTY]"])
def test_a_missing_symbol_is_refused_before_the_corpus_is_read(tapas, symbol):
    tapas.write_corpus("junk", suffix="txtpb")

    result = with_entries(tapas, [each for each in ENTRIES if each != symbol])

    assert result.status == 2
    assert f"has no {symbol}" in result.err


def test_lowering_for_a_cased_vocabulary_gets_a_warning(tapas):
    assert "is a cased vocabulary" not in with_entries(tapas, [*ENTRIES, *string.ascii_uppercase]).err
    assert "is a cased vocabulary" in tapas.on_spec("build", "recipe.do_lower_case=true").err


def test_the_recipe_imports_nothing_heavy():
    code = (
        "import sys, pretrain_ops.recipes.tapas.recipe; print({'numba', 'numpy', 'google.protobuf'} & {*sys.modules})"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
