"""The jobs of curation. Each leaves its results in the store, and skips what is there."""

from pretrain_ops.pipeline.curate.accounts import Accounts, Candidate
from pretrain_ops.pipeline.curate.measures import Chain, measures_name
from pretrain_ops.pipeline.curate.pieces import Piece
from pretrain_ops.pipeline.curate.shaping import Shaping
from pretrain_ops.progress import report
from pretrain_ops.runners.jobs import Job
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.stored_blocks import keep_bytes, stored_block
from pretrain_ops.storage import files
from pretrain_ops.store.dropped import DroppedPart
from pretrain_ops.store.funnel import StepCounts
from pretrain_ops.store.output import Output
from pretrain_ops.store.stored import Stored


class Done(Stored):
    """An empty result. The real one is in the store, since a launcher could not hold those of a large corpus."""


class CuratedPiece(Stored):
    blocks: list[Block]
    dropped: DroppedPart | None
    steps: list[StepCounts]
    candidates: list[Candidate]
    used: list[str]
    """The stored measures that it was made from, which `gc` keeps."""

    def stored_blocks(self, text_folder: str) -> list[str]:
        names = [*(str(block.stored) for block in self.blocks), *([self.dropped.name] if self.dropped else [])]
        return [stored_block(text_folder, name) for name in names]


def piece_path(output: Output, key: str) -> str:
    return output.in_store("curated", "pieces", f"{key}.json")


class _PieceJob(Job[Done]):
    piece: Piece

    def __str__(self) -> str:
        return str(self.piece)

    @property
    def size(self) -> int:
        return self.piece.size


class MeasureJob(_PieceJob):
    """Measure all that the deduplicators' rounds need."""

    def __call__(self) -> Done:
        for block in self.piece.measured_blocks():
            block.names()
            for index in range(len(self.piece.steps)):
                block.measures(index)
            report(read=block.block.end - block.block.start)
        return Done()


class CurateJob(_PieceJob):
    """Measure what is left, decide, and store the kept documents and the accounts."""

    key: str
    shaping: Shaping
    file_names: dict[str, str]

    def __call__(self) -> Done:
        piece, text_folder = self.piece, self.piece.output.text_folder
        accounts, chain = Accounts(piece), Chain(piece.steps)
        blocks: list[Block] = []
        used: list[str] = []
        for block, verdicts in piece.judged_blocks(len(piece.steps)):
            accounts.add(block, verdicts)
            blocks += self.shaping.curated_blocks(block, chain, verdicts)
            used += sorted(block.used.union(measures_name(block.block, key) for key in chain.keys))
            report(read=block.block.end - block.block.start)
        steps, candidates, rows = accounts.finish(self.file_names)
        count = sum(step.dropped.total() for step in steps)
        dropped = DroppedPart(name=keep_bytes(text_folder, rows), rows=count) if rows else None
        curated = CuratedPiece(blocks=blocks, dropped=dropped, steps=steps, candidates=candidates, used=used)
        files.write_unsynced(
            piece_path(piece.output, self.key), curated.model_dump_json(exclude_defaults=True).encode()
        )
        return Done()

    def still_holds(self, result: Done) -> bool:
        curated = CuratedPiece.load_if_sound(piece_path(self.piece.output, self.key))
        return curated is not None and all(map(files.exists, curated.stored_blocks(self.piece.output.text_folder)))
