"""Grouping files into talks: each recording with the lines of a transcript that name it."""

import json
import operator
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

import numpy as np
import xxhash

from pretrain_ops.documents.document import Document
from pretrain_ops.errors import InputError
from pretrain_ops.progress import findings, plural
from pretrain_ops.recipes.media import Unusable
from pretrain_ops.recipes.tedlium.layout import home_of, may_belong_to, release_of, split_of, without_repeats
from pretrain_ops.recipes.tedlium.transcripts import Line, lines_of, parse
from pretrain_ops.sharding.blocks import Block
from pretrain_ops.sharding.items import Item, ItemReader, as_unpacked, name_of

AUDIO_SUFFIXES = (".sph", ".wav", ".flac")
"""These are in the order in which they are preferred."""
_NO_ID = "0" * 16


def is_transcript(path: str) -> bool:
    return path.lower().endswith(".stm")


class TalkReader(ItemReader):
    """Reads talks. A transcript's block is a run of lines on one recording, with its name and a hash of each id."""

    suffixes = (".stm", *AUDIO_SUFFIXES)

    def __init__(self, drop_ignored: bool) -> None:
        self._drop_ignored = drop_ignored

    def choose(self, paths: Sequence[str]) -> list[str]:
        return without_repeats(paths)

    def divide(self, path: str, content: bytes) -> Iterator[Document]:
        if not is_transcript(path):
            yield Document(content, 1)
            return
        runs = [list(run) for _, run in groupby(lines_of(content), key=lambda line: line.recording)]
        starts = [(0, 1), *((run[0].offset, run[0].number) for run in runs[1:]), (len(content), 0)]
        for run, ((start, first_line), (end, _)) in zip(runs, pairwise(starts), strict=False):
            hashes = {line.number: self._hash_of_id(line) for line in run}
            by_line = "".join(hashes.get(number, _NO_ID) for number in range(first_line, run[-1].number + 1))
            metadata = json.dumps({"recording": run[0].recording, "ids": by_line})
            yield Document(content[start:end], first_line, metadata=metadata.encode())

    def _hash_of_id(self, line: Line) -> str:
        try:
            segment = parse(line)
        except Unusable:
            return _NO_ID  # It is counted when its talk is converted.
        return _NO_ID if self._drop_ignored and segment.is_gap else xxhash.xxh3_64_hexdigest(segment.id.encode())

    def items(self, blocks: Sequence[Block]) -> list[Item]:
        chosen = set(self.choose([block.path for block in blocks]))
        lines, recordings = defaultdict[tuple[str, str], list[Block]](list), defaultdict[str, list[Block]](list)
        for block in (block for block in blocks if block.path in chosen):
            if is_transcript(block.path):
                lines[block.path, _stem(_about(block, "recording"))].append(block)
            else:
                recordings[_stem(block.path)].append(block)
        if not lines:
            raise InputError(
                "corpus.paths holds no .stm file with a segment in it. Name a TED-LIUM archive, its unpacked folder, "
                "or a folder with transcripts and their audio."
            )
        talks = [
            Item(split_of(path), name, [*runs, *_nearest(recordings.get(name, []), path)])
            for (path, name), runs in lines.items()
        ]
        for split in {talk.split for talk in talks}:
            _refuse_repeated_ids([run for talk in talks if talk.split == split for run in talk.blocks if run.media])
        if unused := sorted(recordings.keys() - {name for _, name in lines}):
            findings.warning(
                "Skipped %s that no transcript names, such as %s.",
                plural(len(unused), "audio file"),
                recordings[unused[0]][0].path,
            )
        release = release_of(path for path, _ in lines)
        findings.info("Found %s%s", plural(len(talks), "talk"), f" of TED-LIUM release {release}" if release else "")
        return talks


def _about(block: Block, name: str) -> str:
    return str(json.loads(block.media or "")[name])


def _stem(path: str) -> str:
    stem, suffix = os.path.splitext(name := name_of(path))
    return stem if suffix.lower() in AUDIO_SUFFIXES else name


def _nearest(recordings: Sequence[Block], transcript: str) -> list[Block]:
    """Return the one of these that a transcript means, if any. Another split's may have the same name."""
    folders = as_unpacked(transcript).split("/")[:-1]

    def distance(recording: Block) -> tuple[bool, int, int]:
        shared = sum(takewhile(bool, map(operator.eq, folders, as_unpacked(recording.path).split("/"))))
        suffix = next((at for at, each in enumerate(AUDIO_SUFFIXES) if recording.path.lower().endswith(each)), 0)
        return home_of(recording.path) != home_of(transcript), -shared, suffix

    ranked = sorted((each for each in recordings if may_belong_to(each.path, split_of(transcript))), key=distance)
    rivals = (each for each in ranked if distance(each) == distance(ranked[0]) and each.digest != ranked[0].digest)
    if rival := next(rivals, None):
        raise InputError(
            f"The audio for {transcript} may be {ranked[0].path} or {rival.path}. Leave one out of corpus.paths."
        )
    return ranked[:1]


def _refuse_repeated_ids(runs: Sequence[Block]) -> None:
    ids = [_about(run, "ids") for run in runs]
    hashes = np.frombuffer(bytes.fromhex("".join(ids)), np.uint64)
    distinct, counts = np.unique(hashes[hashes != 0], return_counts=True)
    if not len(repeated := distinct[counts > 1]):
        return
    starts = np.cumsum([0, *(len(each) // len(_NO_ID) for each in ids)])
    places = []
    for index in np.flatnonzero(hashes == repeated[0])[:2]:
        at = int(np.searchsorted(starts, index, side="right")) - 1
        places.append(f"{runs[at].path}:{runs[at].first_line + index - starts[at]}")
    raise InputError(
        f"A split has {plural(len(repeated), 'repeated id')}: {places[0]} and {places[1]} have the same speaker, "
        "start, end and label. Correct or remove one. If the corpus has a release twice, as an archive and unpacked, "
        "name only one in corpus.paths."
    )
