import struct
from pathlib import Path

import pytest

from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.fasttext.language import Language
from pretrain_ops.curation.fasttext.model import language_model
from pretrain_ops.curation.fasttext.model_file import read_model
from pretrain_ops.errors import InputError
from tests.curation.row_builds import dropped_rows, kept_ids, use_documents_recipe, write_rows

TEXTS = {
    "en": "We walked down to the harbour that evening, and the boats had already come back.",
    "de": "Am Morgen ging der alte Mann über die Brücke, um auf dem Markt Brot zu kaufen.",
    "zh": "今天早上我们去了市场，买了很多新鲜的蔬菜和水果。",
}


def model_file(kind=3):
    """Return a model with two words, each of which speaks for one label."""
    entries = [(b"fine", 0), (b"buy", 0), (b"__label__good", 1), (b"__label__spam", 1)]
    header = struct.pack("<14id", 793712314, 12, 2, 5, 5, 1, 5, 1, 3, kind, 0, 0, 0, 100, 1e-4)
    words = b"".join(word + struct.pack("<xqb", 1, is_label) for word, is_label in entries)
    matrix = struct.pack("<?qq4f", False, 2, 2, 2, 0, 0, 2)
    return header + struct.pack("<iiiqq", 4, 2, 2, 4, -1) + words + 2 * matrix


def test_language_keeps_those_listed_with_no_download(project):
    use_documents_recipe(project, curate=[{"language": {"keep": ["en", "zh"]}}])
    write_rows(project, "rows/a.jsonl", TEXTS | {"unsure": "12 34"})
    build = project.build()

    assert kept_ids(build) == ["en", "zh"]
    assert dropped_rows(build)["de"]["reason"] == "other_language"
    assert "no language 'eng'; did you mean 'en'?" in project.on_spec("build", "curate=[{language: {keep: eng}}]").err


def test_a_long_document_is_judged_by_all_of_its_length():
    texts = [f"{TEXTS['en']}\n" * 15 + f"{TEXTS['de']}\n" * 150, TEXTS["zh"] * 99, TEXTS["en"].upper(), ""]
    assert Language(kind="language").measure(Batch.of(texts))["language"][:3].tolist() == [b"de", b"zh", b"en"]


def test_norwegian_needs_no_quotes():
    assert Language(kind="language", keep=["sv", False]).keep == ["sv", "no"]


def test_a_classifier_keeps_by_its_labels_score_and_counts_by_its_content(project):
    use_documents_recipe(project, curate=[{"classifier": {"path": "model.bin", "label": "spam", "max_score": 0.6}}])
    (project.folder / "model.bin").write_bytes(model_file())
    write_rows(project, "rows/a.jsonl", {"good": "fine", "spam": "fine\nbuy </s> buy buy", "both": "fine buy"})
    build = project.build()

    assert kept_ids(build) == ["good", "both"]
    assert dropped_rows(build)["spam"]["reason"] == "high_score"
    assert dropped_rows(build)["spam"]["value"] == pytest.approx(0.88, abs=0.01)

    (project.folder / "model.bin").write_bytes(model_file().replace(b"fine", b"nice"))
    assert kept_ids(project.build()) == ["good"]
    wrong = project.on_spec("build", "curate=[{classifier: {path: model.bin, label: spamm, min_score: 0.5}}]")
    assert "has no label 'spamm'; did you mean 'spam'?" in wrong.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"", "not a fastText model"),
        (model_file(kind=2), "word vectors"),
        *((model_file()[:size], "cut short") for size in (10, 100, 160, -1)),
        (model_file().replace(b"good", b"g\xf6od"), "damaged"),
        # These change the version, width, word n-grams, loss, buckets, longest subword and number of entries.
        *((model_file()[:at] + b"\x7f" + model_file()[at + 1 :], "damaged") for at in (4, 8, 28, 32, 40, 48, 64)),
        *((Path(language_model()).read_bytes()[:size], "cut short") for size in (500_000, -1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_fasttext_would_misread_is_refused(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_model(str(tmp_path / "model"), "classifier")
