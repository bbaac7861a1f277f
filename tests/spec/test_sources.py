import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.spec import load_spec
from pretrain_ops.spec.corpus import CorpusSettings

SPEC = """\
name: mix
corpus:
  sources:
    web: {paths: "https://example.org/a.jsonl?token=secret", weight: 3, on_error: fail}
    books: {paths: [books/*.txt], documents: file, weight: 1}
  on_error: skip
tokenizer: {path: tokenizer.json}
recipe: {kind: packed}
output: out
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    return tmp_path / "spec.yaml"


def test_sources_keep_their_order_and_inherit_the_keys_that_they_leave_out(path):
    spec = load_spec(path)
    web, books = (own.corpus for own in spec.by_source().values())

    assert list(spec.corpus.weights.items()) == [("web", 3), ("books", 1)]
    assert (web.on_error, web.documents) == ("fail", "auto")
    assert (books.on_error, books.documents, books.paths) == ("skip", "file", [f"{path.parent}/books/*.txt"])


def test_paths_alone_are_one_source(path):
    spec = load_spec(path, ["corpus={paths: a.txt}"])

    assert spec.by_source() == {"default": spec}
    assert "sources" not in spec.data_settings()["corpus"]


def test_an_override_can_leave_a_source_out(path):
    assert load_spec(path, ["corpus.sources.web=null"]).corpus.source_names == ["books"]


def test_the_stored_block_loads_again_and_has_no_secret(path):
    spec = load_spec(path)
    stored = spec.data_settings()["corpus"]

    assert "secret" not in str(stored)
    assert CorpusSettings.model_validate(stored).of_source("books") == spec.corpus.of_source("books")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("corpus.sources.books.weight=null", "corpus.sources.books.weight: is missing. Give every source a weight"),
        ("corpus.sources.books.weight=0", "corpus.sources.books.weight: should be greater than 0"),
        ("corpus.sources.books.document=file", "corpus.sources.books.document: unknown key; did you mean 'documents'"),
        ("corpus.sources.books.sentences=split", "corpus.sources.books.sentences: packed does not work on sentences"),
        ("corpus.sentences=split", "corpus.sentences: packed does not work on sentences"),
        ("corpus.sources.a/b={paths: a, weight: 1}", "'a/b' cannot name a source"),
        ("corpus.sources.boks.weight=1", "a new one needs its paths; did you mean 'books'"),
        ("corpus.sources.boks=null", "has no such source"),
        ("corpus.paths=a.txt", "corpus.paths: cannot be combined with corpus.sources"),
        ("corpus.sources={}", "corpus.sources: is empty"),
        ("corpus={}", "corpus.paths: is missing"),
    ],
)
def test_a_fault_is_named_at_its_key(path, override, message):
    with pytest.raises(InputError, match=message):
        load_spec(path, [override])
