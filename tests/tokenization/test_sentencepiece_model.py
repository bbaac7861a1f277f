import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.store.keys import key_of_bytes
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from tests.tokenization.models import CONTROL, NORMAL, UNKNOWN, UNUSED, USER_DEFINED, handmade, trained


def test_pieces_and_their_types_come_from_the_model():
    model = handmade({"▁": -1, "a": -1, "b": -1}, {"b": UNUSED})
    assert (model.vocab_size, model.pieces[8:]) == (12, ["<eop>", "▁", "a", "b"])
    assert model.piece_types == [UNKNOWN, *[CONTROL] * 7, USER_DEFINED, NORMAL, NORMAL, UNUSED]


@pytest.mark.parametrize("content", [b"", b"[PAD]\n[UNK]\nthe\n", b"<unk>\t0\n<s>\t0\n", b'{"model": {}}'])
def test_another_kind_of_file_is_refused_by_name(content):
    with pytest.raises(InputError, match=r"vocab\.txt is not a SentencePiece model"):
        SentencePieceModel(content, "vocab.txt")


def test_a_cut_model_is_refused():
    with pytest.raises(InputError, match="not a SentencePiece model"):
        SentencePieceModel(trained().content[:-1000], "cut.model")


def test_a_stored_model_is_loaded_only_if_it_is_what_its_key_says(tmp_path):
    content, path = trained().content, tmp_path / "spiece.model"
    with pytest.raises(InputError, match="missing or damaged"):
        load_stored(str(path), key_of_bytes(content))
    path.write_bytes(trained("bpe").content)
    with pytest.raises(InputError, match="missing or damaged"):
        load_stored(str(path), key_of_bytes(content))
    path.write_bytes(content)
    assert load_stored(str(path), key_of_bytes(content)).content == content
