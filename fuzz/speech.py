"""SPHERE audio and STM transcripts, each from its bytes to records."""

from contextlib import suppress
from pathlib import Path

from benchmarks.media_corpus import sphere, voice
from fuzz.target import Target, rewrite
from pretrain_ops.containers.tfrecord.ragged import encode_record
from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.documents.notes import Notes
from pretrain_ops.errors import InputError
from pretrain_ops.recipes.tedlium.recipe import TedliumRecipe
from pretrain_ops.recipes.tedlium.segments import records_of
from pretrain_ops.sharding.blocks import read_blocks
from pretrain_ops.store.tally import Tally
from tests.media.trees import awkward_lines

_RECIPE = TedliumRecipe()
_SAMPLES = voice(41, seed=0)
_AUDIO = sphere(_SAMPLES, header_bytes=200)
_LINES = b"a 1 s 0 0.001 <o,f0,male> one\n;; a comment\n\na A s 0.001 0.003\r\n"


def sphere_files(folder: Path) -> Target:
    def check(audio: bytes) -> None:
        # Any other start goes to libsndfile, which is not ours.
        _convert([Piece(_LINES, "a.stm")], b"NIST_1A" + audio)

    seeds = [_AUDIO, sphere(_SAMPLES, big_endian=True), sphere(_SAMPLES, sample_coding="ulaw", header_bytes=200)]
    return Target([seed.removeprefix(b"NIST_1A") for seed in seeds], check)


def transcripts(folder: Path) -> Target:
    path, reader = folder / "a.stm", _RECIPE.reader()

    def check(transcript: bytes) -> None:
        rewrite(path, transcript)
        blocks = list(read_blocks(str(path), 1, reader, Notes(), copy_text=True))
        with suppress(InputError):
            reader.items([block for block, _ in blocks])
        _convert([Piece(content, block.path, block.first_line) for block, content in blocks], _AUDIO)

    return Target([_LINES, "\ufeff".encode() + "\n".join(awkward_lines("b", "<F0_M>")).encode()], check)


def _convert(transcript: list[Piece], audio: bytes) -> None:
    """Each line becomes a record that passes validation, or is counted."""
    tally = Tally()
    records = list(records_of([*transcript, Piece(audio, "a.sph")], _RECIPE, tally))
    for record in records:
        encode_record(record, _RECIPE.features(0))
    assert _RECIPE.row_checker({}).check(records) is None
    assert tally.inputs == len(records) + sum(each.count for each in tally.dropped.values())
    tally.model_dump_json()
