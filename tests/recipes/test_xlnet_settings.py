import pydantic
import pytest

from pretrain_ops.cli.drop_in.xlnet import XLNetScript
from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe


def test_the_drop_in_commands_defaults_are_the_originals():
    assert XLNetRecipe(**XLNetScript.defaults).model_dump(exclude={"num_passes", "seed", "split_long_lines"}) == {
        "kind": "xlnet",
        "bsz_per_host": 32,
        "num_core_per_host": 1,
        "seq_len": 512,
        "reuse_len": 256,
        "uncased": True,
        "keep_accents": False,
        "from_raw_text": True,
        "bi_data": True,
        "mask_alpha": 6,
        "mask_beta": 1,
        "num_predict": 85,
        "use_eod": True,
    }


@pytest.mark.parametrize(
    ("given", "key", "message"),
    [
        ({"seq_len": 64, "num_predict": 85}, "num_predict", r"85 would mask 43 .* 32 .* limit is 64 .* 10 gives"),
        (
            {"seq_len": 128, "reuse_len": 256},
            "reuse_len",
            r"256 must be exactly half .*128.* Set reuse_len to 64, or seq_len to 512",
        ),
        ({"seq_len": 513}, "seq_len", r"513 is odd.* Use an even number"),
        ({"mask_beta": 7}, "mask_beta", r"7 is above mask_alpha \(6\).* Set it to 6 or less"),
        ({"bsz_per_host": 3}, "bsz_per_host", r"3 must be a multiple of 2.* bi_data .* Set it to 4"),
        ({"bsz_per_host": 8, "num_core_per_host": 8}, "bsz_per_host", r"8 must be a multiple of 16.* Set it to 16"),
        ({"num_core_per_host": 3, "bi_data": False}, "bsz_per_host", r"32 must be a multiple of 3.* Set it to 33"),
        ({"bsz_per_host": 32768}, "bsz_per_host", r"32768 rows of 512 .* limit of 8,388,608 .* Lower either"),
        ({"seqlen": 512}, "seqlen", r"did you mean 'seq_len'\?"),
        ({"use_tpu": False}, "use_tpu", r"set num_core_per_host"),
    ],
)
def test_a_refusal_names_the_value_the_limit_and_the_fix(given, key, message):
    with pytest.raises(pydantic.ValidationError, match=message) as caught:
        XLNetRecipe(**given)
    assert caught.value.errors()[0]["ctx"]["key"] == key


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *((key, 0) for key in ("bsz_per_host", "num_core_per_host", "mask_beta", "num_predict", "num_passes")),
        *[("seq_len", 6), ("reuse_len", 3), ("seed", -1), ("seed", 2**31), ("num_passes", True), ("mask_alpha", 6.5)],
    ],
)
def test_a_number_out_of_range_is_refused_at_its_key(key, value):
    with pytest.raises(pydantic.ValidationError) as caught:
        XLNetRecipe(**{key: value})
    assert caught.value.errors()[0]["loc"] == (key,)


def test_each_core_has_forward_rows_and_then_as_many_backward():
    layout = XLNetRecipe(bsz_per_host=8, num_core_per_host=2).record_order()
    assert layout == {"batch_size": 8, "backward_rows": [False, False, True, True] * 2}
    assert XLNetRecipe(bsz_per_host=3, bi_data=False).record_order()["backward_rows"] == [False] * 3
