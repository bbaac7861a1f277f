import pytest

from pretrain_ops.errors import InputError
from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe
from pretrain_ops.tokenization.sentencepiece_model import SentencePieceModel
from tests.samples import train_tokenizer
from tests.tokenization.models import handmade, trained, training_lines


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"control_symbols": [], "user_defined_symbols": []}, r"<cls> is missing \(it must be id 3\)"),
        ({"control_symbols": ["<sep>", "<cls>", "<pad>", "<mask>", "<eod>"]}, "<cls> has id 4, not 3; <sep> has id 3"),
        ({"user_defined_symbols": [".", "<eop>"]}, r"in place: <eop> has id 9, not 8\. "),
        ({"unk_id": 2, "eos_id": 0}, "<unk> has id 2, not 0"),
    ],
)
def test_missing_or_misplaced_symbols_are_named_with_the_fix(options, fault):
    model = SentencePieceModel(train_tokenizer(training_lines()[:50], 120, **options), "other.model")
    with pytest.raises(InputError, match=rf"other\.model .*{fault}.*--control_symbols="):
        XLNetRecipe().check_tokenizer(model)


@pytest.mark.parametrize(
    ("vocabulary", "uncased", "advice"),
    [
        ("cased", True, "Set `uncased: false`."),
        ("cased", False, None),
        ("lower", False, "Set `uncased: true`."),
        ("lower", True, None),
        *((vocabulary, uncased, None) for vocabulary in ("folding", "caseless") for uncased in (True, False)),
    ],
)
def test_only_casing_that_disagrees_with_the_vocabulary_is_warned_of(spiece_model, caplog, vocabulary, uncased, advice):
    models = {
        "cased": trained(),
        "lower": SentencePieceModel(spiece_model.read_bytes(), "lower"),
        "folding": trained("case folding"),
        "caseless": handmade({chr(0x4E00 + index): -1.0 for index in range(100)}),
    }
    XLNetRecipe(uncased=uncased).check_tokenizer(models[vocabulary])
    assert [message.endswith(advice or "") for message in caplog.messages] == ([True] if advice else [])
