"""Each HDF5 file is one trajectory."""

from collections.abc import Sequence

from pretrain_ops.errors import InputError
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.items import Item, ItemReader, name_of


class TrajectoryReader(ItemReader):
    suffixes = (".hdf5", ".h5")

    def items(self, blocks: Sequence[Block]) -> list[Item]:
        if not blocks:
            raise InputError("corpus.paths holds no .hdf5 file. Name RoboNet's archive, or a folder of trajectories.")
        by_name: dict[str, Block] = {}
        for block in blocks:
            if (name := name_of(block.path)) in by_name:
                raise InputError(
                    f"{by_name[name].path} and {block.path} have the same name, which is a trajectory's id. "
                    "Rename one, or leave it out of corpus.paths."
                )
            by_name[name] = block
        return [Item("train", name, [block]) for name, block in by_name.items()]
