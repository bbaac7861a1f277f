import gzip
import random
import stat
import tarfile
import zipfile

import pytest

from pretrain_ops.documents import limits
from pretrain_ops.documents.archives import read_members
from pretrain_ops.errors import InputError
from tests.documents.forms import COMPRESSIONS, DOCUMENTS, FORMS, plain, tar, zipped


def header(name, kind, target=""):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, target
    return member


def skipped(reading):
    return {reason: [path.partition("::")[2] for path in each.ids] for reason, each in reading.notes.skipped.items()}


def test_odd_members_are_named_and_skipped_and_nothing_is_written(read, tmp_path):
    odd = [
        header("folder", tarfile.DIRTYPE),
        header("dangling", tarfile.SYMTYPE, "gone"),
        header("hard", tarfile.LNKTYPE, "gone"),
        header("pipe", tarfile.FIFOTYPE),
    ]
    unwanted = {"../up.txt": b"no", ".git/a": b"no", "__MACOSX/a.txt": b"no", "b.png": b"\x89PNG\r\n"}
    reading = read("a.tar", tar({**unwanted, "a.txt": b"yes"}, *odd))

    assert reading.documents == ["yes"]
    assert skipped(reading) == {
        "a link": ["dangling", "hard"],
        "a device or a pipe": ["pipe"],
        "a name that leads out of the archive": ["../up.txt"],
        "an image": ["b.png"],
    }
    assert [path.name for path in tmp_path.iterdir()] == ["a.tar"]
    assert not (tmp_path.parent / "up.txt").exists()


def test_a_link_in_a_zip_is_not_read_as_text(read):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    reading = read("a.zip", zipped({link: b"target", "a.txt": b"yes", "b.docx": zipped({"c.xml": b"no"})}))

    assert (reading.documents, sorted(skipped(reading).values())) == (["yes"], [["b.docx"], ["link"]])


def test_members_may_be_left_unread(tmp_path):
    (tmp_path / "a.tgz").write_bytes(gzip.compress(tar({"B.sph": b"x" * 200_000, "a.stm": b"talk"})))
    members = read_members(str(tmp_path / "a.tgz"), skip=print)

    assert [(member.name, member.read(4)) for member in members] == [("b.sph", b"xxxx"), ("a.stm", b"talk")]


WRAPPED = [*(f"a.txt.{name}" for name in COMPRESSIONS), "a.tgz", "a.zip", "nested.tar.xz"]


@pytest.mark.parametrize("name", [*WRAPPED, "a.parquet", "file.arrow", "stream.arrow", "array.json"])
def test_a_file_that_is_cut_off_anywhere_is_an_error(read, name):
    content = FORMS[name](DOCUMENTS)
    for size in range(name.endswith("json"), len(content), 1 if len(content) < 400 else 8):
        with pytest.raises(InputError, match=name):
            read(name, content[:size])


def test_a_tar_that_is_cut_off_even_between_members_is_an_error(read):
    content = tar({"a.txt": b"a" * 600, "b.txt": b"b"})
    for size in (0, 100, 512, 1000, 1536, 1600, 2048, 2560):
        with pytest.raises(InputError, match="truncated or damaged tar"):
            read("a.tar", content[:size])


@pytest.mark.parametrize("damage", [b"\0" * 512, b"x" * 512])
def test_a_damaged_header_does_not_end_a_tar(read, damage):
    content = tar({"a.txt": b"a", "b.txt": b"b", "c.txt": b"c"})
    with pytest.raises(InputError, match="damaged tar"):
        read("a.tar", content[:1024] + damage + content[1536:])


LONG_TAR = tar({f"{number}.txt": b"words " * 1000 for number in range(9)})
MEMBER_BYTES = 512 + 6144


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (MEMBER_BYTES, None),
        (3 * MEMBER_BYTES + 999, None),
        (9 * MEMBER_BYTES - 999, None),
        (MEMBER_BYTES, 4 * MEMBER_BYTES),
    ],
    ids=["after a member", "inside a member", "inside the last member", "a hole"],
)
def test_a_tar_that_is_partly_zeros_is_an_error(read, start, end):
    content = bytearray(LONG_TAR)
    content[start:end] = bytes(len(content[start:end]))
    with pytest.raises(InputError, match=r"truncated or damaged .*zeros"):
        read("a.tar", content)


@pytest.mark.parametrize("blocks", [1, 20, 33, 40, 77, 100, 126, 1000, 1234, 2048])
def test_a_tar_may_have_any_blocking_factor(read, blocks):
    content = tar({"a.txt": b"a\n\n"})[:2048]

    assert read("a.tar", content + bytes(-len(content) % (512 * blocks))).documents == ["a"]


@pytest.mark.parametrize("record_bytes", [512, 10240, 126 * 512, 1 << 20])
def test_a_tars_own_padding_is_no_damage(read, record_bytes):
    content = tar({"a.txt": b"a\n\n"})[:2048]

    assert read("a.tar", (content + bytes(-len(content) % record_bytes)) * 2).documents == ["a", "a"]


@pytest.mark.parametrize("rest", [b"x", b"x" * 512 + bytes(2048), tar({"b.txt": b"b"})[:1024]], ids=range(3))
def test_what_follows_a_tar_must_be_a_whole_tar(read, rest):
    with pytest.raises(InputError, match="truncated or damaged tar"):
        read("a.tar", tar({"a.txt": b"a"}) + rest)


def test_tars_that_were_joined_are_read_whole(read):
    reading = read("a.tar", tar({"a.txt": b"a\n\n"}) + tar({"a.txt": b"b\n\n"}))

    assert reading.documents == ["a", "b"]
    assert "more than once" in reading.notes.warnings[0]


@pytest.mark.parametrize("name", COMPRESSIONS)
def test_a_damaged_second_stream_is_an_error(read, name):
    stream = COMPRESSIONS[name](plain(DOCUMENTS))
    with pytest.raises(InputError, match="truncated or damaged"):
        read(f"a.txt.{name}", stream + b"x" + stream[1:])


@pytest.mark.parametrize("name", [name for name in WRAPPED if "zst" not in name])  # Its checksum is optional.
def test_a_flipped_bit_never_gives_other_text(read, name):
    content = FORMS[name](DOCUMENTS)
    for at in random.Random(0).sample(range(8, len(content)), 60):
        try:
            reading = read(name, content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        except InputError:
            continue
        assert reading.documents == DOCUMENTS


def test_an_encrypted_member_is_an_error(read):
    content = bytearray(zipped({"a.txt": b"secret"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    with pytest.raises(InputError, match=r"a\.zip::a\.txt is encrypted"):
        read("a.zip", content)


def test_a_zip_that_lost_bytes_in_its_middle_is_damaged(read):
    content = zipped({"a.txt": b"some text " * 9}, zipfile.ZIP_STORED)
    with pytest.raises(InputError, match="points outside the archive"):
        read("a.zip", content[:50] + content[60:])


@pytest.mark.parametrize("pack", [*COMPRESSIONS.values(), lambda content: zipped({"a.txt": content})])
def test_expansion_past_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 1 << 16)
    monkeypatch.setattr(limits, "EXPANSION", 250)
    with pytest.raises(InputError, match="expands to more than the limit of 250 times"):
        read("a", pack(b"a\n" * 1_000_000))


def test_the_limit_lets_rows_repeat_a_long_licence_but_stops_a_bomb(read, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 1 << 16)
    rows = b"".join(b'{"text": "%d", "licence": "%b"}\n' % (at, b"All rights reserved. " * 1000) for at in range(200))
    assert len(rows) > 1000 * len(packed := COMPRESSIONS["zst"](rows))

    assert len(read("a.jsonl.zst", packed).documents) == 200
    with pytest.raises(InputError, match="expands to more than the limit of 10,000 times"):
        read("a", gzip.compress(gzip.compress(b"a\n" * 4_000_000)))


def test_wrapping_past_the_limit_is_refused(read):
    content = b"a"
    for _ in range(limits.WRAPPINGS):
        content = gzip.compress(content)

    assert read("a", content).documents == ["a"]
    with pytest.raises(InputError, match="more than the limit of 6 nested"):
        read("a", gzip.compress(content))


def test_a_file_that_was_decompressed_but_kept_its_name_is_read_with_a_warning(read):
    reading = read("a.csv.gz", FORMS["a.csv"](DOCUMENTS))

    assert reading.documents == DOCUMENTS
    assert "is not compressed" in reading.notes.warnings[0]
