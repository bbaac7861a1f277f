"""A talk to its records. Its audio is decoded once, and each segment is a slice of that."""

from collections.abc import Iterator, Sequence

import numpy as np

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.recipes.media import Unusable
from pretrain_ops.recipes.tedlium.audio import Samples, decode
from pretrain_ops.recipes.tedlium.settings import OVERRUNS, SAMPLE_RATE, SAMPLES_IN_MS, TedliumSettings
from pretrain_ops.recipes.tedlium.talks import is_transcript
from pretrain_ops.recipes.tedlium.transcripts import Segment, lines_of, parse
from pretrain_ops.records.schema import RaggedRecord
from pretrain_ops.sharding.items import name_of
from pretrain_ops.store.tally import Tally

LONGEST_MS = 30 * 60 * 1000  # At up to ten bytes a sample, a worker then stays near 1 GB.
ROUNDING_MS = 100  # An end that is no further past the audio is not worth a warning.


def records_of(talk: Sequence[Piece], settings: TedliumSettings, tally: Tally) -> Iterator[RaggedRecord]:
    """`talk` is parts of a transcript, and then their audio file if there is one."""
    samples, audio_fault = np.empty(0, np.int16), None
    try:
        if is_transcript(talk[-1].path):
            raise Unusable("a missing audio file")
        samples = decode(talk[-1].content)
    except Unusable as fault:
        audio_fault = str(fault)
    for piece in (piece for piece in talk if is_transcript(piece.path)):
        for line in lines_of(piece.content, piece.first_line):
            tally.inputs += 1
            place = f"{name_of(piece.path)}:{line.number}"
            try:
                segment = parse(line)
                if settings.drop_ignored and segment.is_gap:
                    tally.filter_out("drop_ignored", place)
                elif audio_fault:
                    audio_name = line.recording if is_transcript(talk[-1].path) else name_of(talk[-1].path)
                    tally.drop(audio_fault, f"{audio_name} for {place}")
                else:
                    yield _record(segment, _cut(samples, segment, tally), settings)
            except Unusable as fault:
                tally.drop(str(fault), place)


def _cut(samples: Samples, segment: Segment, tally: Tally) -> Samples:
    """TFDS counts in whole milliseconds, and fills the last one with zeros."""
    length_ms = round(1000 * (len(samples) / SAMPLE_RATE))
    start_ms, end_ms = segment.start_ms, min(segment.end_ms, length_ms)
    if start_ms >= length_ms:
        raise Unusable("a segment that lies past the audio")
    if end_ms - start_ms > LONGEST_MS:
        raise Unusable(f"a segment of over {LONGEST_MS // 60_000} minutes")
    if segment.end_ms > length_ms + ROUNDING_MS:
        tally.counts[OVERRUNS] = tally.counts.get(OVERRUNS, 0) + 1
    cut = samples[start_ms * SAMPLES_IN_MS : end_ms * SAMPLES_IN_MS]
    missing = (end_ms - start_ms) * SAMPLES_IN_MS - len(cut)
    return np.pad(cut, (0, missing)) if missing else cut


def _record(segment: Segment, speech: Samples, settings: TedliumSettings) -> RaggedRecord:
    return {
        "speech": [speech.astype("<i2", copy=False).tobytes()] if settings.audio == "pcm16" else speech,
        "text": [segment.text.encode()],
        "speaker_id": [segment.speaker.encode()],
        "gender": np.array([segment.gender], np.int16),
        "id": [segment.id.encode()],
    }
