"""Planning curation: the pieces, and the rounds of jobs that the store still lacks the results of."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pretrain_ops.curation.base import Deduplicator, Step
from pretrain_ops.pipeline.curate import CURATE_VERSION
from pretrain_ops.pipeline.curate.dedup_rounds import plan_rounds
from pretrain_ops.pipeline.curate.jobs import CurateJob, Done, MeasureJob
from pretrain_ops.pipeline.curate.measures import Chain, cached_path, measures_name
from pretrain_ops.pipeline.curate.pieces import Piece
from pretrain_ops.pipeline.curate.shaping import Shaping
from pretrain_ops.pipeline.split.scans import scans_folder, text_reader_of
from pretrain_ops.pipeline.split.source_text import SourceText
from pretrain_ops.runners.jobs import Work
from pretrain_ops.sharding.shards import group_blocks
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.file_names import FileNames
from pretrain_ops.store.keys import key_of
from pretrain_ops.store.output import Output


class PlacedStep(NamedTuple):
    step: Step
    source: str | None
    """The source whose own step this is, if it is not one of all sources."""


def places_of(source: str, steps: Sequence[PlacedStep]) -> list[int]:
    """Return where a source's steps stand among all."""
    return [place for place, each in enumerate(steps) if each.source in (source, None)]


class CurationPlan:
    def __init__(self, spec: Spec, steps: Sequence[PlacedStep], texts: Mapping[str, SourceText]) -> None:
        self._output, self._steps = Output(spec.output), steps
        self._places = {name: places_of(name, steps) for name in texts}
        self._keys = [each.step.key() for each in steps]
        sources = spec.by_source()
        runs = [
            (name, blocks)
            for name, text in texts.items()
            for blocks in group_blocks(text.blocks, sources[name].corpus.shard_bytes, 1)
        ]
        own = {name: [steps[place].step for place in places] for name, places in self._places.items()}
        self.pieces = [
            Piece(number=number, source=name, blocks=list(blocks), steps=own[name], output=self._output)
            for number, (name, blocks) in enumerate(runs)
        ]
        self._chains = {name: Chain(each) for name, each in own.items()}
        self._contents = [key_of([block.stored for block in piece.blocks]) for piece in self.pieces]
        self._rounds: list[Work[Any]] = []
        self.round_keys: dict[int, str] = {}
        """The key of each deduplicator's result, by the step's place."""
        for place, (step, _) in enumerate(steps):
            if isinstance(step, Deduplicator):
                self._plan_deduplicator(step, place)
        shapings = {name: _shaping(sources[name]) for name in texts}
        names = FileNames([file for text in texts.values() for file in text.inputs], spec.folder)
        self.jobs = [self._job(piece, shapings[piece.source], names) for piece in self.pieces]

    def work(self) -> tuple[Work[Done], list[Step]]:
        """Return the jobs whose results are missing, after their rounds, and the steps that have yet to measure."""
        holds = files.concurrently(lambda job: job.still_holds(Done()), self.jobs, self._output.path)
        if not (jobs := [job for job, is_done in zip(self.jobs, holds, strict=True) if not is_done]):
            return Work("Curating", "pieces", jobs), []
        measuring, places = [], set[int]()
        for piece, missing in zip(self.pieces, self._unmeasured(), strict=True):
            places.update(self._places[piece.source][index] for index in missing)
            if piece.duplicates and missing and min(missing) <= (last := max(piece.duplicates)):
                measuring.append(MeasureJob(piece=piece.up_to(last)))
        before = [Work("Measuring", "pieces", measuring), *self._rounds]
        work = Work("Curating", "pieces", jobs, "curate", key_of([job.key for job in self.jobs]), before)
        return work, [self._steps[place].step for place in sorted(places)]

    def _unmeasured(self) -> list[set[int]]:
        """Return, for each piece, the indices of the steps that have not measured all its blocks."""

        def paths(piece: Piece) -> list[tuple[int, str]]:
            keys = enumerate(self._chains[piece.source].keys)
            return [
                (at, cached_path(self._output, measures_name(each, key))) for at, key in keys for each in piece.blocks
            ]

        there = files.fingerprints(
            self._output.in_store("measures"), (path for piece in self.pieces for _, path in paths(piece))
        )
        return [{index for index, path in paths(piece) if path not in there} for piece in self.pieces]

    def _plan_deduplicator(self, step: Deduplicator, place: int) -> None:
        indices = {name: places.index(place) for name, places in self._places.items() if place in places}
        own = [piece.up_to(indices[piece.source]) for piece in self.pieces if piece.source in indices]
        decisive = [[piece.number, self._contents[piece.number], self._steps_key(piece)] for piece in own]
        self.round_keys[place] = key = key_of(decisive)
        duplicates, rounds = plan_rounds(step, own, self._output, key)
        self._rounds += rounds
        for number, index in ((piece.number, indices[piece.source]) for piece in own):
            piece = self.pieces[number]
            self.pieces[number] = piece.model_copy(update={"duplicates": piece.duplicates | {index: duplicates}})

    def _steps_key(self, piece: Piece) -> str:
        places = self._places[piece.source][: len(piece.steps)]
        return key_of([CURATE_VERSION, [self.round_keys.get(place, self._keys[place]) for place in places]])

    def _job(self, piece: Piece, shaping: Shaping, names: FileNames) -> CurateJob:
        file_names = {block.path: names.of(block.path) for block in piece.blocks}
        blocks = [[block.path, block.start, block.first_line, block.stored] for block in piece.blocks]
        number = piece.number if piece.duplicates else None
        key = key_of([self._steps_key(piece), shaping.key, piece.source, number, blocks, file_names])
        return CurateJob(piece=piece, key=key, shaping=shaping, file_names=file_names)


def _shaping(spec: Spec) -> Shaping:
    return Shaping(
        key=key_of([files.base_name(scans_folder(spec)), CURATE_VERSION]),
        recipe=spec.recipe,
        text=text_reader_of(spec),
        shard_bytes=spec.corpus.shard_bytes,
        text_folder=Output(spec.output).text_folder,
    )
