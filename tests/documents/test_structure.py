import textwrap

import pytest

from pretrain_ops.documents import sentences, streams
from tests.documents.forms import read_text
from tests.project import contents
from tests.recipes.examples import set_up
from tests.samples import english_documents, english_lines

PROSE = "Dr. Smith paid $3.50 for a\n  long walk. He left.\r\n \nWhy? 今天天气\n很好。我们走吧！\n"


@pytest.fixture(params=[3, 1 << 22], ids=["small reads", "one read"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", request.param)

    def read(content, **structure):
        return read_text(tmp_path / "a.txt", content, **structure)

    return read


@pytest.mark.parametrize(
    ("content", "structure", "lines", "documents"),
    [
        ("a\nb\r\n \n\nc", {"documents": "line"}, "a\n\nb\n\nc\n\n", ["a", "b", "c"]),
        ("\na\n \n\nb\r\n\n", {"documents": "file"}, "a\nb\n\n", ["\na\n \n\nb\r\n\n"]),
        ("a\n\nb\n ", {"documents": "file"}, "a\nb\n\n", ["a\n\nb\n "]),
        ("\n \n", {"documents": "file"}, "", []),
        ("One. Two.\nThree.\n", {"documents": "line", "sentences": "split"}, "One.\nTwo.\n\nThree.\n\n", None),
        (
            PROSE,
            {"sentences": "split"},
            "Dr. Smith paid $3.50 for a long walk.\nHe left.\n \nWhy?\n今天天气很好。\n我们走吧！\n",
            None,
        ),
        (
            PROSE,
            {"sentences": "split", "documents": "file"},
            "Dr. Smith paid $3.50 for a long walk.\nHe left.\nWhy?\n今天天气很好。\n我们走吧！\n\n",
            None,
        ),
    ],
)
def test_each_structure(read, content, structure, lines, documents):
    assert read(content, **structure).content.decode() == lines
    assert documents is None or read(content, **structure, as_is=True).documents == documents


def test_splitting_loses_no_character(read):
    content = "\n\n".join(english_documents()[:3])

    assert read(content, sentences="split").content.decode().split() == content.split()


@pytest.mark.parametrize(
    ("sentence", "between"),
    [("He met Dr. Smith at the gate.", " "), ("今天天气很好，我们走吧。", ""), ("It goes\non.", "\n")],
)
def test_a_paragraph_of_any_length_is_split_at_its_stops(read, monkeypatch, sentence, between):
    monkeypatch.setattr(sentences, "SLICE_BYTES", 1000)
    lines = read(between.join([sentence] * 1500), sentences="split").content.decode().splitlines()

    assert lines == [sentence.replace("\n", " ")] * 1500


def test_text_without_stops_is_cut_between_words(read):
    words = [f"w{number}" for number in range(5000)]
    lines = read(" ".join(words), sentences="split").content.decode().splitlines()

    assert " ".join(lines).split() == words
    assert max(map(len, lines)) <= 2048


PARAGRAPHS = [" ".join(english_lines()[at : at + 6]) for at in range(0, 600, 6)]


@pytest.mark.parametrize(
    ("texts", "wrong", "right"),
    [
        (["\n\n".join(PARAGRAPHS)], ["corpus.sentences=line"], "sentences: split"),
        (["\n\n".join(map(textwrap.fill, PARAGRAPHS))], [], "sentences: split"),
        (["\n".join(english_lines()[:600])], [], "documents: line"),
        (english_documents()[:9], [], "documents: file"),
        (["\n\n".join(english_documents()[:9])], ["corpus.documents=line"], "documents: blank_line"),
        (["\n\n".join(english_documents()[:9])], ["corpus.documents=file"], "documents: blank_line"),
    ],
    ids=["paragraphs", "wrapped", "no blank line", "a document a file", "not lines", "not files"],
)
def test_text_that_does_not_fit_is_told_the_setting_that_does(project, texts, wrong, right):
    project.write_corpus(*texts)
    assert f"`corpus.{right}`" in project.on_spec("build", *wrong).err

    fitting = project.on_spec("build", f"corpus.{right.replace(': ', '=')}")
    assert (fitting.status, "warning" in fitting.err) == (0, False)


@pytest.mark.parametrize("kind", ["xlnet", "bert", "packed"])
def test_a_document_on_each_line_gives_the_records_of_the_usual_form(project, kind):
    documents = [document.replace("\n", " ") for document in english_documents()]
    set_up(project, kind).write_corpus("\n\n".join(documents) + "\n\n")
    usual = contents(project.build())
    project.write_corpus("\n".join(documents) + "\n")

    assert contents(project.build("corpus.documents=line", "output=other")) == usual


def test_the_setting_that_a_warning_names_ends_the_warning(project):
    set_up(project, "bert").write_corpus(*english_documents())
    assert "corpus.documents" in project.on_spec("build", "corpus.shard_mb=16").err

    assert "warning" not in project.on_spec("build", "corpus.shard_mb=16", "corpus.documents=file").err


@pytest.mark.parametrize(
    ("kind", "setting"), [("packed", "sentences=split"), ("tapas", "documents=line"), ("tapas", "on_error=skip")]
)
def test_a_setting_that_a_recipe_would_ignore_is_refused(project, kind, setting):
    result = set_up(project, kind).on_spec("build", f"corpus.{setting}")

    assert (result.status, "Remove this key" in result.err) == (2, True)
