import random

import numpy as np

from pretrain_ops.storage.page_cache import BLOCK_BYTES, BlockWriter


def test_writes_of_any_size_and_type_arrive_in_order(tmp_path):
    sizes = [0, 5, BLOCK_BYTES - 5, BLOCK_BYTES, 1, 2 * BLOCK_BYTES + 7, BLOCK_BYTES - 9, 3]
    parts = [*map(random.Random(0).randbytes, sizes), np.arange(BLOCK_BYTES, dtype=np.int32).reshape(-1, 4).data]
    with BlockWriter(str(tmp_path / "file")) as file:
        assert [file.write(part) for part in parts] == [*sizes, 4 * BLOCK_BYTES]
    assert (tmp_path / "file").read_bytes() == b"".join(parts)
