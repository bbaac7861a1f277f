import random
import re
from itertools import permutations

import pytest

from pretrain_ops.containers.errors import DamagedRecord
from pretrain_ops.records.schema import Feature
from tests.records.protobuf import entry, example, field, frame, header, integers, varint
from tests.records.tables import decoded, payload, random_table, written_by_hand

SCHEMA = [Feature("ids", 3, 32_000), Feature("idx", 2, 2), Feature("id", 1, 2**31)]
VALUES = {"ids": [5, 300, 31_999], "idx": [0, 1], "id": [2**31 - 1]}
ROW = [5, 300, 31_999, 0, 1, 2**31 - 1]
IDS, IDX, ID = (integers(name, values) for name, values in VALUES.items())
GOOD = frame(payload(VALUES))


def with_ids(packed):
    return example(entry("ids", field(3, field(1, packed))), IDX, ID)


def test_any_table_is_read_back():
    for seed in range(150):
        schema, rows = random_table(seed)
        assert decoded(written_by_hand(schema, rows), schema) == rows.tolist(), seed


def test_an_empty_file_has_no_rows():
    assert decoded(b"", SCHEMA) == []


def test_features_may_come_in_any_order():
    assert decoded(b"".join(frame(example(*order)) for order in permutations([IDS, IDX, ID])), SCHEMA) == [ROW] * 6


@pytest.mark.parametrize("most_bytes", [1, 5, 12, len(GOOD), len(GOOD) + 1])
def test_short_reads_change_nothing(most_bytes):
    assert decoded(GOOD * 5, SCHEMA, most_bytes) == [ROW] * 5


def test_records_larger_than_a_read_are_read():
    values = [0, 1] * 600_000
    content = frame(example(entry("bits", field(3, field(1, bytes(values))))))
    assert decoded(content * 2, [Feature("bits", len(values), 2)]) == [values] * 2


def test_a_fault_far_into_a_file_is_placed():
    with pytest.raises(DamagedRecord, match=rf"^record 50000 \(at byte {50_000 * len(GOOD):,}\)"):
        decoded(GOOD * 50_000 + frame(b"junk"), SCHEMA)


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        (b"\x01" + GOOD[1:], "the CRC of its length is wrong"),
        (GOOD[:20] + b"?" + GOOD[21:], "the CRC of its data is wrong"),
        (header(2**40), "it has 1,099,511,627,776 bytes, far more than the schema allows"),
        (header(2**64 - 1), "far more than the schema allows"),
        (header(1000), "the file is cut off in the middle of it"),
        (frame(b""), "it is not a tf.train.Example"),
        (frame(b"plain text"), "it is not a tf.train.Example"),
        (frame(payload(VALUES) + b"\0"), "it is not a tf.train.Example"),
        (frame(example(IDS, IDX, ID[:-1])), "it is not a tf.train.Example"),
        (frame(with_ids(b"\1\2\3\x80")), "it is not a tf.train.Example"),
        (frame(with_ids(b"\1\2" + b"\x80" * 11 + b"\0")), "it is not a tf.train.Example"),
        (frame(example(IDS, IDX, ID, integers("extra", [1]))), "a feature that is repeated or not in the schema"),
        (frame(example(IDS, IDX, IDX, ID)), "a feature that is repeated or not in the schema"),
        (frame(example(IDS, ID)), "it lacks the feature 'idx'"),
        (frame(example()), "it lacks the feature 'ids'"),
        (frame(example(IDS, entry("idx", field(1, field(1, b"\0\1"))), ID)), "'idx' is not a packed list of int64"),
        (frame(example(IDS, entry("idx", field(2, field(1, bytes(8)))), ID)), "'idx' is not a packed list of int64"),
        (frame(example(IDS, entry("idx", field(3, b"\x08\0\x08\1")), ID)), "'idx' is not a packed list of int64"),
        (frame(example(IDS, entry("idx", field(3, b"")), ID)), "'idx' has 0 values, not 2"),
        (frame(payload(VALUES | {"ids": [300, 300]})), "'ids' has 2 values, not 3"),
        (frame(payload(VALUES | {"id": [1] * 5000})), "'id' has 5000 values, not 1"),
        (frame(payload(VALUES | {"idx": [0, 2]})), "'idx' holds 2, but its values must be 0 or more and below 2"),
        *(
            (frame(payload(VALUES | {"ids": [1, value, 1]})), f"'ids' holds {value}, but")
            for value in (32_000, 2**21, 2**31, 2**32 + 5, 2**35, 2**63 - 1, -1, -(2**63))
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_named_with_its_record(record, fault):
    with pytest.raises(DamagedRecord, match=rf"^record 2 \(at byte {2 * len(GOOD)}\): .*{re.escape(fault)}"):
        decoded(GOOD * 2 + record + GOOD, SCHEMA)


@pytest.mark.parametrize(("usual", "limit"), [(1, 2), (1, 32_000), (300, 32_000)])
def test_a_value_at_the_limit_is_found_wherever_it_stands(usual, limit):
    for place in range(70):
        values = [limit if at == place else usual for at in range(70)]
        with pytest.raises(DamagedRecord, match=f"holds {limit},"):
            decoded(frame(payload({"ids": values})), [Feature("ids", 70, limit)])


def test_every_flipped_bit_is_noticed():
    for bit in range(8 * len(GOOD)):
        damaged = (int.from_bytes(GOOD) ^ 1 << bit).to_bytes(len(GOOD))
        with pytest.raises(DamagedRecord, match=r"^record 1 .* CRC"):
            decoded(GOOD + damaged + GOOD, SCHEMA)


def test_every_cut_inside_a_record_is_noticed():
    for size in range(1, len(GOOD)):
        with pytest.raises(DamagedRecord, match=r"^record 1 .* cut off"):
            decoded(GOOD + GOOD[:size], SCHEMA)


def mutated(content, draw):
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(content) + 1)
        new = draw.choice([b"", draw.randbytes(1), b"\0", b"\x80", b"\xff" * draw.randint(1, 12), varint(2**31)])
        content = content[:at] + new + content[at + draw.randint(0, 2) :]
    return content


def outcome(content, schema):
    try:
        return decoded(frame(content), schema)
    except DamagedRecord:
        return "refused"


def test_mangled_payloads_with_right_checksums_are_refused_or_fit_the_schema():
    draw, limits = random.Random(0), [feature.limit for feature in SCHEMA for _ in range(feature.length)]
    outcomes = [outcome(mutated(payload(VALUES), draw), SCHEMA) for _ in range(5000)]
    rows = [each[0] for each in outcomes if each != "refused"]
    assert 0 < len(rows) < len(outcomes)
    assert all(0 <= value < limit for row in rows for value, limit in zip(row, limits, strict=True))


def test_mangled_lists_are_refused_or_read_as_plain_varints():
    draw, accepted = random.Random(0), 0
    for _ in range(5000):
        length, limit = draw.randint(1, 40), draw.choice([2, 200, 32_000, 2**31])
        packed = mutated(b"".join(varint(draw.randrange(limit) >> draw.choice([0, 8])) for _ in range(length)), draw)
        groups = re.findall(rb"[\x80-\xff]*[\0-\x7f]", packed)
        values = [sum((byte & 0x7F) << 7 * at for at, byte in enumerate(group)) % 2**64 for group in groups]
        found = outcome(example(entry("ids", field(3, field(1, packed)))), [Feature("ids", length, limit)])
        if b"".join(groups) != packed or len(values) != length or max(values) >= limit:
            assert found == "refused", packed
        elif b"".join(map(varint, values)) == packed:
            assert found == [values], packed
            accepted += 1
        else:  # Needlessly long varints, which no writer makes.
            assert found in ("refused", [values]), packed
    assert accepted > 100
