"""Strategies for text that is hard to tokenise."""

from hypothesis import strategies as st

BLANKS = [chr(code) for code in range(0x110000) if chr(code).isspace() and code != 0x0A]
TOKENLESS = ["\u0301", "\u00a8", "\u200b", "\x01", "\ufeff"]
FRAGMENTS = [
    *("the", "The", "an", "and", "object", "class", "'s", "0", "000", "2000,", "1,", "a1,", "²,", "٣,", "৪,", ","),
    *("``", "`", "''", "'", "＇", "<eop>", "<EOP>", "<sep>", "<unk>", ".", "(", '"', "-", "€", "▁", "\x00", "\x7f"),
    *("Σ", "ΟΔΟΣ", "İ", "ß", "ﬁ", "é", "\ufdfa", "\ufffd", "\u200d", "\u0e33", "\u309b", "\u0903", "…", "😀"),
    *("日本語", "中文", "。", "한국어", "\u1112", "\u1161", "ｶﾞ", "мир"),
    *TOKENLESS,
]

_fragments = st.one_of(
    st.sampled_from(FRAGMENTS),
    st.just(" "),
    st.sampled_from(BLANKS),
    st.characters(codec="utf-8", exclude_characters="\n"),
)
lines = st.lists(_fragments, max_size=12).map("".join)


def random_line(draw, most_fragments=12):
    """Like `lines`, from a `random.Random`, which is far cheaper."""
    fragments = draw.choices(FRAGMENTS, k=draw.randint(0, most_fragments))
    return "".join(each + draw.choice(["", " ", " ", draw.choice(BLANKS)]) for each in fragments)
