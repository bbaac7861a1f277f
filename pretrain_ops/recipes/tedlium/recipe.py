"""TED-LIUM behind the recipe interface."""

from __future__ import annotations

import io
import struct
import wave
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pretrain_ops.documents.corpus_reader import Piece
from pretrain_ops.progress import plural
from pretrain_ops.recipes.base import OwnTokenizer, Part, RowChecker, SpecialIds
from pretrain_ops.recipes.media import TEXT, MediaRecipe, Node, node, shape, tensor
from pretrain_ops.recipes.tedlium.checks import SegmentChecker
from pretrain_ops.recipes.tedlium.settings import OVERRUNS, SAMPLE_RATE, TedliumSettings
from pretrain_ops.recipes.tedlium.transcripts import GENDERS, NO_GENDER
from pretrain_ops.recipes.view import Media, View
from pretrain_ops.records.schema import ANY_LENGTH, Feature, RaggedRecord, Schema
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.tally import Tally

if TYPE_CHECKING:
    from pretrain_ops.recipes.origins import Origins
    from pretrain_ops.records.record import Record
    from pretrain_ops.sharding.items import ItemReader


class TedliumRecipe(TedliumSettings, MediaRecipe):
    output_version = 1
    tfds_version = "1.0.1"
    requirements = ("soundfile",)

    def reader(self) -> ItemReader:
        from pretrain_ops.recipes.tedlium.talks import TalkReader

        return TalkReader(self.drop_ignored)

    def features(self, vocab_size: int) -> Schema:
        as_numbers = Feature("speech", ANY_LENGTH, limit=2**15, least=-(2**15))
        return (
            Feature("speech", ANY_LENGTH, dtype="bytes") if self.audio == "pcm16" else as_numbers,
            Feature("text", 1, dtype="bytes"),
            Feature("speaker_id", 1, dtype="bytes"),
            Feature("gender", 1, limit=len(GENDERS), least=NO_GENDER),
            Feature("id", 1, dtype="bytes"),
        )

    def load_writer(self, tokenizer: OwnTokenizer) -> None:
        from pretrain_ops.recipes.tedlium import segments  # noqa: F401

    def make_rows(
        self, prepared: Sequence[Piece], part: Part, tally: Tally, origins: Origins
    ) -> Iterator[RaggedRecord]:
        from pretrain_ops.recipes.tedlium.segments import records_of
        from pretrain_ops.sharding.items import pieces_by_item

        return (record for talk in pieces_by_item(prepared) for record in records_of(talk, self, tally))

    def row_checker(self, special_ids: SpecialIds) -> RowChecker:
        return SegmentChecker(is_pcm16=self.audio == "pcm16")

    def input_warnings(self, tally: Tally) -> list[str]:
        if not (count := tally.counts.get(OVERRUNS)):
            return []
        return [f"{plural(count, 'segment')} ran past the end of the audio, and got cut as in TFDS. Check the times."]

    def view(self, record: Record, vocab_size: int) -> View:
        speech, [gender] = record["speech"], record["gender"]
        if self.audio == "pcm16":
            [pcm] = speech
        else:
            pcm = struct.pack(f"<{len(speech)}H", *(value & 0xFFFF for value in speech))
        with wave.open(content := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(pcm)
        return View(
            media=[Media("speech", f"{len(pcm) / 2 / SAMPLE_RATE:.2f} s of audio", "audio/wav", [content.getvalue()])],
            label=None if gender == NO_GENDER else f"gender {GENDERS[gender]}",
            values={name: record[name] for name in ("text", "speaker_id", "id")},
        )

    def tfds_features(self) -> dict[str, Node]:
        audio = {"shape": shape(ANY_LENGTH), "dtype": "int64", "sampleRate": str(SAMPLE_RATE), "encoding": "NONE"}
        as_bytes = tensor("int16", ANY_LENGTH, encoding="bytes")
        return {
            "speech": as_bytes if self.audio == "pcm16" else node("audio_feature.Audio", audio=audio),
            "text": TEXT,
            "speaker_id": tensor("string"),
            "gender": node("class_label_feature.ClassLabel", classLabel={"numClasses": str(len(GENDERS))}),
            "id": tensor("string"),
        }

    def tfds_facts(self, manifest: Manifest) -> dict[str, Any]:
        from pretrain_ops.recipes.tedlium.layout import release_of

        release = release_of(each.path for shard in manifest.shards for each in shard.ranges)
        supervised = {"tuple": {"items": [{"featureKey": "speech"}, {"featureKey": "text"}]}}
        return {"supervisedKeys": supervised} | ({"configName": f"release{release}"} if release else {})

    def side_files(self, manifest: Manifest) -> dict[str, Any]:
        return super().side_files(manifest) | {
            "tfrecords/gender.labels.txt": "".join(f"{name}\n" for name in GENDERS),
            "tfrecords/metadata.json": {"sample_rate": SAMPLE_RATE},
        }


RECIPE = TedliumRecipe
