import pytest
from hypothesis import given

from pretrain_ops.recipes.base import Part
from pretrain_ops.recipes.xlnet import names
from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe
from tests.recipes.xlnet_cases import recipes


@pytest.mark.parametrize(
    ("settings", "tail"),
    [
        ({"uncased": True}, "bsz-32.seqlen-512.reuse-256.uncased.bi.alpha-6.beta-1.fnp-85"),
        (
            {"uncased": False, "bi_data": False, "mask_beta": 2},
            "bsz-32.seqlen-512.reuse-256.uni.alpha-6.beta-2.fnp-170",
        ),
    ],
)
def test_files_have_the_originals_names(settings, tail):
    name = XLNetRecipe(**settings).file_name(Part("train", pass_id=2, seed=9), shard_index=13, shard_count=20)
    assert name == f"train-13-2.{tail}.tfrecords"
    assert names.info_name(name) == f"record_info-train-13-2.{tail}.json"


@given(recipes())
def test_a_name_gives_back_its_settings(recipe):
    name = names.records_name(recipe, "train", 0, 0)
    expected = recipe.model_dump(
        include={"bsz_per_host", "seq_len", "reuse_len", "uncased", "bi_data", "mask_alpha", "mask_beta", "num_predict"}
    )
    assert names.settings_in(name) == names.settings_in(names.info_name(name)) == expected
    assert names.settings_in(f"{name}.bak") is None
