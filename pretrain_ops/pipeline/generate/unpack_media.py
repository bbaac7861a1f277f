"""The store's copies of audio and video, which are there only while there are records to write."""

from collections import defaultdict
from collections.abc import Iterable

from pretrain_ops.documents.archives import file_of
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.split.scans import reads_media
from pretrain_ops.pipeline.split.split_corpus import SplitCorpus
from pretrain_ops.progress import report
from pretrain_ops.recipes import AnyRecipe
from pretrain_ops.runners.jobs import Job, Work
from pretrain_ops.runners.local import LocalRunner
from pretrain_ops.sharding.blocks import read_blocks
from pretrain_ops.sharding.shards import Shard
from pretrain_ops.sharding.stored_blocks import keep_block, stored_block
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import InputFile
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored


class Unpacked(Stored):
    blocks: int


class UnpackJob(Job[Unpacked]):
    source: InputFile
    names: set[str]
    recipe: AnyRecipe
    output: Output

    def __str__(self) -> str:
        return self.source.path

    def __call__(self) -> Unpacked:
        reader, missing = self.recipe.reader(), set(self.names)
        assert reader
        blocks = read_blocks(self.source.path, 0, reader, Notes(), True) if files.exists(self.source.path) else ()
        for block, content in blocks:
            if block.stored in missing:
                keep_block(self.output.text_folder, block.stored, content)
                report(written=len(content))
                missing.remove(block.stored)
            if not missing:
                return Unpacked(blocks=len(self.names))
        raise InputError(
            f"{self} has changed or gone since the corpus was split. Build again, from split_corpus on; "
            "finished shards are kept."
        )

    @property
    def size(self) -> int:
        return self.source.bytes


def unpack_again(spec: Spec, corpus: SplitCorpus, shards: Iterable[Shard]) -> None:
    """Restore what these shards need and an earlier build has removed, in one pass over each archive."""
    if not reads_media(spec):
        return
    output, sources = Output(spec.output), {file.path: file for file in corpus.inputs}
    paths = {name: each.path for shard in shards for each in shard.ranges for name in each.stored_blocks}
    there = files.fingerprints(output.text_folder, (stored_block(output.text_folder, name) for name in paths))
    missing = defaultdict[str, set[str]](set)
    for name, path in paths.items():
        if stored_block(output.text_folder, name) not in there:
            missing[file_of(path, sources)].add(name)
    jobs = [
        UnpackJob(source=sources[path], names=names, recipe=spec.recipe, output=output)
        for path, names in missing.items()
    ]
    LocalRunner().run(Work("Unpacking", "files", jobs))
