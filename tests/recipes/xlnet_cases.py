"""Settings and corpora for XLNet's property tests."""

import random

from hypothesis import strategies as st

from pretrain_ops.cli.drop_in.xlnet import XLNetScript
from pretrain_ops.recipes.xlnet.recipe import XLNetRecipe
from tests.tokenization import texts
from tests.tokenization.models import training_lines


def small_recipe(**changes):
    sizes = {"bsz_per_host": 4, "seq_len": 32, "reuse_len": 16, "num_predict": 7}
    return XLNetRecipe(**XLNetScript.defaults | sizes | changes)


@st.composite
def recipes(draw):
    half, cores, bi_data = draw(st.sampled_from([16, 4, 5, 6, 9, 33])), draw(st.integers(1, 3)), draw(st.booleans())
    alpha = draw(st.sampled_from([6, 1, 2, 7, 100]))
    return XLNetRecipe(
        bsz_per_host=cores * (1 + bi_data) * draw(st.integers(1, 2)),
        num_core_per_host=cores,
        seq_len=2 * half,
        reuse_len=half,
        bi_data=bi_data,
        uncased=draw(st.booleans()),
        keep_accents=False,
        use_eod=draw(st.booleans()),
        mask_alpha=alpha,
        mask_beta=draw(st.integers(1, alpha)),
        num_predict=draw(st.integers(1, 2 * half) | st.sampled_from([1, half // 3, 2 * half])),
    )


def random_files(seed):
    """One to six files, with every oddity of lines and their ends."""
    draw = random.Random(seed)
    kinds = [
        lambda: draw.choice(training_lines()),
        lambda: texts.random_line(draw, 4),
        lambda: draw.choice(["a", "the", "an object"]),
        lambda: "".join(draw.choices(texts.BLANKS, k=draw.randint(0, 2))),
        lambda: draw.choice(texts.TOKENLESS),
        lambda: " ".join(draw.choices(training_lines(), k=8)),
    ]
    weights = [draw.uniform(0.1, 1) * weight for weight in (3, 5, 10, 5, 2, 0.3)]
    files = []
    for count in [60, *draw.choices([0, 1, 2, 15], k=draw.randint(0, 5))]:
        lines = [kind() + draw.choice(["\n", "\n", "\r\n"]) for kind in draw.choices(kinds, weights, k=count)]
        files.append(("".join(lines) + draw.choice(["", "", "\r", " ", "no newline"])).encode())
    draw.shuffle(files)
    return files


corpora = st.integers(0, 10**6).map(random_files)
seeds = st.integers(0, 2**31 - 1)
