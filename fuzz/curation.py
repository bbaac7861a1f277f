"""Texts through `pii` and fastText, and the files that a user gives to curation: a blocklist and a fastText model."""

from pathlib import Path

from fuzz.target import Target, outcome_of, rewrite, texts_of
from pretrain_ops.curation.batch import Batch
from pretrain_ops.curation.blocklist import Blocklist
from pretrain_ops.curation.fasttext.language import likeliest_languages
from pretrain_ops.curation.fasttext.model import loaded, scores
from pretrain_ops.curation.fasttext.model_file import read_model
from pretrain_ops.curation.pii import finding
from pretrain_ops.curation.pii.step import Pii
from pretrain_ops.documents.block_keys import keys_of_document
from pretrain_ops.errors import InputError
from tests.curation.test_fasttext import TEXTS, model_file
from tests.curation.test_pii import BEGIN, END, KEY_LINE, LEFT, REPLACED

_PII_PARTS = [
    *"@.:-_ \n=8aé語'",
    *("b.org", "8.8", "2606:4700", "::", "ffff", "sk-", "a1" * 18, "AKIA", "Q7" * 8, "eyJ", BEGIN, END, KEY_LINE),
]


def pii(folder: Path) -> Target:
    """Spans are in order and end between characters, and the quick search for secrets misses none."""
    step = Pii(kind="pii")

    def check(data: bytes) -> str:
        texts, counts = [text.encode() for text in texts_of(data, _PII_PARTS)], []
        for find in (finding.secrets, finding.emails, finding.ipv4_addresses, finding.ipv6_addresses):
            for text in texts:
                edges = [0, *(edge for span in find(text) for edge in span), len(text)]
                assert edges == sorted(edges)
            counts.append(min(len(edges) // 2 - 1, 3))
        assert set(finding.may_have_secrets(texts)) >= {
            at for at, each in enumerate(texts) if any(finding.secrets(each))
        }
        assert len(step.rewrite(Batch.of(texts)).texts) == len(texts)
        return str(counts)

    return Target([b"\0" + text.encode() for text in (*REPLACED, *LEFT)] + [b"\1" + bytes(range(30))], check)


def blocklists(folder: Path) -> Target:
    """A line that is accepted must match a document with that id."""
    step = Blocklist.model_construct(path=str(path := folder / "blocklist.txt"))

    def check(data: bytes) -> str:
        rewrite(path, data)
        try:
            lines = step.lines()
        except InputError as error:
            return outcome_of(error)
        for entry, keys in lines.items():
            assert keys & set(keys_of_document(entry, entry))
        return f"{max(map(len, lines.values()), default=0)} keys"

    text = '\ufeffa-1 # why\r\n*.bücher.de,\n"a,""b"""\n<https://u:p@www.a.org:80/%C3%A9/?q=1,2#f>\n'
    return Target([text.encode(), text.encode("utf-16-le"), b"id,url\n"], check)


def languages(folder: Path) -> Target:
    def check(data: bytes) -> str:
        texts = texts_of(data, [*"\0\n\r \t\x85a", "</s>", "__label__de", "X" * 200, *TEXTS.values()])
        codes, found = likeliest_languages(Batch.of(texts), range(len(texts)), None, 1024)
        assert len(codes) == len(texts)
        assert ((found >= 0) & (found <= 1)).all()
        return str(codes[0])

    return Target([b"\0" + text.encode() for text in TEXTS.values()] + [b"\1" + bytes(range(40))], check)


def fasttext_models(folder: Path) -> Target:
    """The library checks only for NaNs, so a file that we accept must be one that it can score with."""
    path = folder / "model.bin"

    def check(data: bytes) -> str:
        rewrite(path, data)
        try:
            _, labels = read_model(str(path), "classifier")
        except InputError as error:
            return outcome_of(error)
        loaded.cache_clear()
        try:
            assert set(scores(loaded(str(path)), "fine buy other words")) <= set(labels)
        except RuntimeError as error:
            if "Encountered NaN" not in str(error):
                raise
            return "a weight is not a number"
        return "sound"

    return Target([model_file()], check)
