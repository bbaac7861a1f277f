"""Casing, masks, spelled control tokens, and what becomes of the tables' characters."""

import json
import string

import pytest

from pretrain_ops.recipes.tapas.interaction import Interaction
from tests.project import record_files
from tests.recipes.tapas_cases import ENTRIES, TEST_ID, read_records, set_up, sound_interactions
from tests.recipes.test_tapas_records import NO_LIMITS, tally_of

CASED = [*ENTRIES, *string.ascii_uppercase, *(f"##{each}" for each in string.ascii_uppercase), "é"]
ONE_RECORD = {"min_question_length": 1, "dupe_factor": 1}


def unmasked(record, entries):
    ids = record["input_ids"][: sum(record["input_mask"])]
    for at, original in zip(record["masked_lm_positions"], record["masked_lm_ids"], strict=True):
        ids[at] = original if at else ids[at]
    return [entries[each] for each in ids]


def with_cased_vocabulary(project, interaction, **flags):
    set_up(project, [interaction], **flags)
    (project.folder / "vocab.txt").write_text("\n".join(CASED), encoding="utf-8")
    return project


def test_casing_follows_the_vocabulary_unless_the_spec_or_the_script_says_otherwise(project):
    with_cased_vocabulary(project, Interaction("a", "", ["B"], [["é"]], ["A"]), **ONE_RECORD)
    flags = [f"--input_file={project.folder}/corpus/*", f"--vocab_file={project.folder}/vocab.txt"]
    flags += [f"--output_dir={project.folder}/script", *(f"--{name}={value}" for name, value in ONE_RECORD.items())]

    [cased] = read_records(*record_files(project.build()))
    [lowered] = read_records(*record_files(project.build("recipe.do_lower_case=true")))
    [scripts] = read_records(*project.run("tapas", "--json", *flags).json["splits"]["train"]["files"])

    assert unmasked(cased, CASED) == ["[CLS]", "A", "[SEP]", "B", "é"]
    assert unmasked(lowered, CASED) == unmasked(scripts, CASED) == ["[CLS]", "a", "[SEP]", "b", "e"]


def test_text_that_spells_a_control_token_stays_text(project):
    interaction = Interaction("a", "", ["[CLS]", "[MASK]"], [["[EMPTY]", "[UNK]"]], ["[SEP]"])
    with_cased_vocabulary(project, interaction, min_question_length=5, dupe_factor=1)

    [record] = read_records(*record_files(project.build()))

    pieces = unmasked(record, CASED)
    assert [at for at, piece in enumerate(pieces) if piece in ENTRIES[:6]] == [0, 6]
    assert "".join(pieces[1:6] + pieces[7:]).replace("##", "") == "[SEP][CLS][MASK][EMPTY][UNK]"


def test_a_long_record_gets_its_whole_share_of_masks(project):
    table = Interaction("a", "", ["a", "b"], [["c", "d"]] * 300, ["the " * 8])
    set_up(project, [table], max_seq_length=512, dupe_factor=1)

    [record] = read_records(*record_files(project.build()))

    assert record["masked_lm_weights"] == [1] * 77
    assert "--max_predictions_per_seq=77" in project.run("validate", "--json", project.output).json["trainer_flags"]


def test_every_character_is_counted_once(project):
    texts = ["the  harbour race", "north crew may race мир"]
    kept = Interaction("a", "", ["crew", "one", "june"], [["мир", "n/a", "light"], ["north", "19", "мир"]], texts)
    others = [
        kept._replace(id="ragged", rows=[["crew"]]),
        kept._replace(id="silent", texts=[]),
        kept._replace(id="long", header=["ab" * 90, "", ""]),
        kept._replace(id="low", rows=kept.rows[:1]),
    ]
    set_up(project, [kept, kept._replace(id=TEST_ID), *others], max_column_id=2, min_num_rows=2)

    counts = tally_of(project.build(*NO_LIMITS))["text"]

    dropped = sum(len("".join([*each.header, *sum(each.rows, []), *each.texts])) for each in others)  # noqa: RUF017
    assert counts.pop("sampled") > counts.pop("decoded_back") > 0
    assert counts == {
        "characters": 2 * 72 + dropped,
        "dropped": dropped,
        "unknown": 2 * len("мир") * 3,
        "cut": 2 * len("june" + "light"),
        "tokens": 2 * (8 + 8),
    }


@pytest.mark.parametrize("copies", [1, 3, 300])
def test_text_is_cut_only_if_no_copy_holds_it(project, copies):
    """Each letter is in the table once, so the records show which of them they hold."""
    letters = iter(string.ascii_lowercase + string.digits)
    header, *rows = ([f"{next(letters)} {next(letters)}" for _ in range(2)] for _ in range(4))
    texts = [" ".join(next(letters) for _ in range(size)) for size in (3, 7, 4)]
    flags = {"max_seq_length": 12, "min_question_length": 2, "max_question_length": 4, "dupe_factor": copies}

    build = set_up(project, [Interaction("a", "", header, rows, texts)], **flags).build()

    held = {piece for record in read_records(*record_files(build)) for piece in unmasked(record, ENTRIES)}
    lost = (
        len(text) * len(set(text.split()) - held) / len(text.split())
        for text in [*header, *rows[0], *rows[1], *rows[2], *texts]
    )
    assert tally_of(build)["text"]["cut"] == round(sum(lost))


def test_json_tables_without_ids_get_their_own(project):
    [table] = sound_interactions(1)
    lines = (json.dumps({"header": [word, "b", "c"], "rows": table.rows, "texts": table.texts}) for word in "abcde")
    set_up(project, [], dupe_factor=1).write_corpus("\n".join(lines), suffix="jsonl")

    result = project.on_spec("build")

    assert len({record["table_id"][0] for record in read_records(*record_files(result.json))}) == 5
    assert "have no id" not in result.err
