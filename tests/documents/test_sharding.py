import random
import re
import statistics
from dataclasses import replace

import pytest

from pretrain_ops.documents import streams
from pretrain_ops.documents.text import TextReader
from pretrain_ops.errors import InputError
from pretrain_ops.sharding import shards as sharding
from pretrain_ops.sharding.blocks import scan_file
from pretrain_ops.sharding.shard_text import documents_of
from pretrain_ops.sharding.shards import group_blocks, shard_of
from pretrain_ops.sharding.stored_blocks import DamagedText
from tests.samples import english_lines

SHARD = 8000
DOCUMENT_ENDS = ["\n\n", "\r\n\r\n", "\n \t\n\n", "\n\u3000\n"]


def documents(draw, count, most_lines=8):
    lines = english_lines()
    return [
        ("\n".join(draw.choices(lines, k=draw.randint(1, most_lines))) + draw.choice(DOCUMENT_ENDS)).encode()
        for _ in range(count)
    ]


def read_shard(shard):
    return [piece.content for piece in sharding.read_shard(shard, "unused")]


def split(folder, contents, least_tokens=1, keep_in=None):
    folder.mkdir(exist_ok=True)
    blocks = []
    for index, content in enumerate(contents):
        (folder / f"{index}.txt").write_bytes(content)
        blocks += scan_file(str(folder / f"{index}.txt"), SHARD, TextReader(format="raw"), keep_in, bool(keep_in))[0]
    return [shard_of(group) for group in group_blocks(blocks, SHARD, least_tokens)]


def assert_tiled(folder, shards, contents):
    joined = {}
    for shard in shards:
        for part, content in zip(shard.ranges, read_shard(shard), strict=True):
            assert part.start == len(joined.get(part.path, b""))
            joined[part.path] = joined.get(part.path, b"") + content
    assert list(joined.items()) == [(f"{folder}/{index}.txt", each) for index, each in enumerate(contents) if each]


@pytest.mark.parametrize("seed", range(12))
def test_shards_tile_the_corpus_at_documents_within_their_bounds(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(streams, "READ_BYTES", draw.choice([100, 5000, 1 << 22]))
    per_file = [documents(draw, count) for count in [200, *draw.choices([0, 1, 3, 150], k=12)]]
    contents = [b"".join(each)[: draw.choice([None, -1])] for each in per_file]
    shards = split(tmp_path, contents)
    assert_tiled(tmp_path, shards, contents)
    assert all(SHARD / 2 <= shard.size <= 2 * SHARD for shard in shards)
    assert 0.75 < statistics.mean(shard.size for shard in shards) / SHARD < 1.35
    first_lines = {document.split(b"\n")[0].strip() for each in per_file for document in each}
    for shard in shards:
        pieces, last = read_shard(shard), shard.ranges[-1]
        assert pieces[0].split(b"\n")[0].strip() in first_lines
        assert re.search(r"\n\s*\n\Z", pieces[-1].decode()) or last.end == (tmp_path / last.path).stat().st_size


def test_a_corpus_of_up_to_a_shards_size_is_one_shard(tmp_path):
    content = b"Some words.\n\n" * 1000
    (shard,) = split(tmp_path, [content[: SHARD // 2]] * 2)
    assert read_shard(shard) == [content[: SHARD // 2]] * 2


@pytest.mark.parametrize("least_tokens", [100, 3000, 10**6])
def test_no_shard_has_too_few_tokens_unless_the_corpus_has(tmp_path, least_tokens):
    draw = random.Random(0)
    contents = [b"\n" * 30_000, b"".join(documents(draw, 300)), b" \n" * 30_000, b"".join(documents(draw, 5))]
    shards = split(tmp_path, contents, least_tokens)
    assert_tiled(tmp_path, shards, contents)
    words = [len(b" ".join(read_shard(shard)).split()) for shard in shards]
    assert min(words) >= least_tokens if len(shards) > 1 else words[0] < least_tokens


@pytest.mark.parametrize("read_bytes", [1000, 1 << 22])
@pytest.mark.parametrize(
    "lines",
    [english_lines()[:2000], ["The same line."] * 10_000, ["The same document.\n"] * 10_000],
    ids=["one document", "one line repeated", "one document repeated"],
)
def test_text_with_no_good_place_for_a_cut_is_cut_at_lines(tmp_path, monkeypatch, read_bytes, lines):
    monkeypatch.setattr(streams, "READ_BYTES", read_bytes)
    contents = ["".join(f"{line}\n" for line in lines).encode()]
    shards = split(tmp_path, contents)
    assert_tiled(tmp_path, shards, contents)
    assert all(SHARD / 2 <= shard.size <= 2 * SHARD and read_shard(shard)[0].endswith(b"\n") for shard in shards)


@pytest.mark.parametrize("separator", [b"\n", b" "], ids=["a document of the largest size", "a longer line"])
def test_what_cannot_be_cut_stays_whole(tmp_path, separator):
    large = separator.join([b"Word by word."] * (1100 if separator == b"\n" else 5000))
    around = b"".join(documents(random.Random(0), 60))
    shards = split(tmp_path, [around + large + b"\n\n" + around])
    assert sum(large in read_shard(shard)[0] for shard in shards) == 1


@pytest.mark.parametrize("seed", range(5))
def test_cuts_do_not_depend_on_how_a_file_is_read(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    kinds = [*documents(draw, 60), *documents(draw, 6, most_lines=500), b"long line " * 2000 + b"\n\n"]
    contents = [b"".join(draw.choices(kinds, k=100))]
    expected = split(tmp_path, contents)
    monkeypatch.setattr(streams, "READ_BYTES", 61)
    assert split(tmp_path, contents) == expected


@pytest.mark.parametrize("seed", range(12))
def test_an_insertion_disturbs_only_the_shards_near_it(tmp_path, seed):
    draw = random.Random(seed)
    corpus = documents(draw, 1000)
    before = split(tmp_path, [b"".join(corpus)])
    at = draw.choice([0, len(corpus), draw.randrange(len(corpus)), draw.randrange(len(corpus))])
    after = split(tmp_path, [b"".join([*corpus[:at], *documents(draw, 3), *corpus[at:]])])
    kept, offset = {shard.content for shard in after}, sum(map(len, corpus[:at]))
    lost = [shard.ranges[0] for shard in before if shard.content not in kept]
    assert len(before) > 25
    assert all(offset - 4 * SHARD < part.start and part.end < offset + 4 * SHARD for part in lost)


def test_a_shards_key_stands_for_its_text_and_file_boundaries_not_its_place(tmp_path):
    def key(folder, *contents):
        return split(tmp_path / folder, contents)[0].content

    assert key("here", b"a\n\n", b"b\n") == key("there", b"a\n\n", b"", b"b\n")
    assert len({key("here", b"a\n\n", b"b\n"), key("here", b"a\n\nb\n"), key("here", b"b\n", b"a\n\n")}) == 3


@pytest.mark.parametrize("content", [b"Same sizes.\n", b"Some", None])
def test_a_file_that_changed_after_the_split_is_named(tmp_path, content):
    (shard,) = split(tmp_path, [b"First file.\n", b"Some words.\n"])
    (tmp_path / "1.txt").unlink()
    if content:
        (tmp_path / "1.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"1\.txt has changed or gone since the corpus was split"):
        read_shard(shard)


@pytest.mark.parametrize(
    ("content", "least_tokens"),
    [("\n \r\n\u3000\xa0\n", 0), (" " * 999 + "a", 1), ("a b\tc\n", 3), ("語" * 64, 4)],
)
def test_a_block_counts_the_tokens_that_it_is_sure_to_give(tmp_path, content, least_tokens):
    (tmp_path / "a.txt").write_bytes(content.encode())
    (block,), _ = scan_file(str(tmp_path / "a.txt"), 1 << 20, TextReader(), str(tmp_path))
    assert block.least_tokens == least_tokens


def test_stored_blocks_give_the_same_shards_without_the_files_and_know_their_lines(tmp_path):
    content, store = b"".join(documents(random.Random(0), 200)), tmp_path / "store"
    in_place, stored = split(tmp_path, [content]), split(tmp_path, [content], keep_in=str(store))
    (tmp_path / "0.txt").unlink()

    pieces = [piece for shard in stored for piece in sharding.read_shard(shard, str(store))]

    assert [shard.content for shard in stored] == [shard.content for shard in in_place]
    assert b"".join(piece.content for piece in pieces) == content
    assert [piece.first_line for piece in pieces] == [1 + content[: s.ranges[0].start].count(b"\n") for s in stored]


def test_only_the_first_part_of_a_document_begins_it_and_only_the_last_ends_it(tmp_path):
    long = b"".join(b"Line %d.\n" % number for number in range(SHARD))
    shards = split(tmp_path, [b"First.\n\n" + long + b"\nLast.\n"])
    parts = [part for shard in shards for part in documents_of(*sharding.read_shard(shard, "unused"))]

    assert len(parts) > 5
    middle = [(False, False)] * (len(parts) - 4)
    expected = [(True, True), (True, False), *middle, (False, True), (True, True)]
    assert [(part.begins, part.ends) for part in parts] == expected


def test_a_shard_that_starts_inside_a_document_does_not_share_records_with_one_that_starts_it(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Some words.\n")
    (block,), _ = scan_file(str(tmp_path / "a.txt"), SHARD, TextReader(), "unused")

    assert sharding.shard_of([block]).identity != sharding.shard_of([replace(block, continues=True)]).identity


def test_a_damaged_stored_block_is_noticed(tmp_path):
    store = tmp_path / "store"
    [shard] = split(tmp_path, [b"Some words.\n"], keep_in=str(store))
    next(store.glob("*/*")).write_bytes(b"Some birds.\n")

    with pytest.raises(DamagedText, match="is damaged"):
        sharding.read_shard(shard, str(store))
