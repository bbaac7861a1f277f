"""The settings of labelled records, and the features that follow from them."""

import unicodedata
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pretrain_ops.recipes.labelled.class_names import NO_CLASS
from pretrain_ops.recipes.wordpiece_settings import WordPieceSettings
from pretrain_ops.records.schema import ANY_INT64, Feature, Schema
from pretrain_ops.settings import Integer, Location, Number, key_error

MARKERS = 3
"""A pair is [CLS] A [SEP] B [SEP]."""
USUAL_FEATURE_SIZE = 768
_LAYOUT_OF = {
    **dict.fromkeys(("teacher", "char_len", "feature_size", "domains", "has_text_b"), "student"),
    **dict.fromkeys(("arrangement", "class_weights"), "pair"),
    "masked_lm_prob": "joint",
}


def _as_name(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"YAML reads yes, no, on, off, true and false as booleans ({value}); put the name in quotes")
    if isinstance(value, float) and value.is_integer():  # A row's 1.0 is read as 1 too.
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip()) if isinstance(value, str | int | float) else value


Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_name, json_schema_input_type=str | float)]


class LabelledSettings(WordPieceSettings):
    kind: Literal["labelled"] = "labelled"
    layout: Literal["joint", "pair", "student"] = Field("joint", description="Which features a record has.")
    max_seq_length: Integer = Field(
        128,
        ge=MARKERS + 2,
        le=1 << 15,
        description="Tokens in a sequence. Longer texts lose their ends, and are counted.",
    )
    label_type: Literal["multi_class", "multi_label"] = Field(
        "multi_class", description="Whether a row has one label, or any number."
    )
    labels: list[Name] | None = Field(
        None, min_length=2, description="The labels in the order of their ids. By default those found in the corpus."
    )
    label_separators: str = Field(",;|", min_length=1, description="Each of these characters divides a cell's labels.")

    word_splitter: Literal["wordpiece", "jieba"] = Field("wordpiece", description="How text becomes tokens.")
    to_simplified: bool = Field(False, description="Convert traditional Chinese to simplified, with OpenCC.")
    to_half_width: bool = Field(False, description="Convert full-width letters, digits and signs.")

    masked_lm_prob: Number = Field(
        0, ge=0, le=1, description="For `joint`, the share of tokens that get BERT's masking, in both splits."
    )
    max_predictions_per_seq: Integer | None = Field(
        None,
        ge=1,
        le=1 << 15,
        description="The most masked tokens in a record. By default `max_seq_length` times `masked_lm_prob`, rounded "
        "up.",
    )
    dupe_factor: Integer = Field(1, ge=1, le=1000, description="Copies of the data, each masked anew.")
    random_seed: Integer = Field(2018, ge=0, lt=2**32, description="Seeds the masking.")

    arrangement: Literal["separate", "both_orders", "fixed_slots"] = Field(
        "separate", description="For `pair`, how the two texts make two sequences."
    )
    class_weights: dict[Name, Annotated[Number, Field(ge=0)]] | None = Field(
        None, description="For `pair`, each label's `class_ratio`. By default 1."
    )

    teacher: Location | None = Field(None, description="For `student`, the file that the teacher exported.")
    char_len: Integer | None = Field(
        None,
        ge=1,
        le=100,
        description="For `student`, how many characters of each token the model reads. By default none.",
    )
    feature_size: Integer | None = Field(
        None,
        ge=1,
        le=1 << 16,
        description="For `student`, the length of the teacher's vector. It defaults to 768 without a teacher.",
    )
    domains: list[Name] | None = Field(
        None, description="For `student`, the domains in the order of their ids. By default those found."
    )
    has_text_b: bool | None = Field(
        None, description="For `student`, whether the model reads `text_b`. By default it does if any row has one."
    )

    advice = {  # noqa: RUF012
        "seq_len": "it is called max_seq_length",
        "max_length": "it is called max_seq_length",
        "label_map": "list the labels in `labels`, in the order of their ids",
        "label2id": "list the labels in `labels`, in the order of their ids",
        "adv2id": "list the domains in `domains`, in the order of their ids",
        "class_ratio": "give each label's weight in class_weights",
        "columns": "it belongs under corpus",
        "vocab_file": "name the vocabulary in tokenizer.path",
    }

    @property
    def is_multi_label(self) -> bool:
        return self.label_type == "multi_label"

    @property
    def lists_minus_one(self) -> bool:
        return NO_CLASS in (self.labels or ())

    @property
    def classes(self) -> list[str]:
        assert self.labels, "They are found when the corpus is split."
        return self.labels

    @property
    def sequence_length(self) -> int:
        return 2 * self.max_seq_length + MARKERS if self.arrangement == "fixed_slots" else self.max_seq_length

    @property
    def sides(self) -> tuple[str, ...]:
        """What the names of a sequence's features end with."""
        return ("",) if self.layout == "joint" else ("_a", "_b")

    def features(self, vocab_size: int) -> Schema:
        length, classes = self.sequence_length, len(self.classes)
        label = Feature("label_ids", classes, 2) if self.is_multi_label else Feature("label_ids", 1, classes)
        if self.layout == "student":
            return self._student_features(vocab_size, label)
        limits = {"input_ids": vocab_size, "input_mask": 2, "segment_ids": 2}
        features = [Feature(name + side, length, limit) for side in self.sides for name, limit in limits.items()]
        features += [label, Feature("qas_id", 1, ANY_INT64.stop, least=ANY_INT64.start)]
        if self.layout == "pair":
            features.append(Feature("class_ratio", 1, dtype="float32"))
        if self.masked_lm_prob:
            features += [
                Feature("masked_lm_positions", self.predictions, length),
                Feature("masked_lm_ids", self.predictions, vocab_size),
                Feature("masked_lm_weights", self.predictions, dtype="float32"),
            ]
        return features

    def _student_features(self, vocab_size: int, label: Feature) -> Schema:
        lengths = {"input_ids": self.max_seq_length, "input_char_ids": self.max_seq_length * (self.char_len or 0)}
        return [
            *(Feature(name + side, size, vocab_size) for name, size in lengths.items() if size for side in self.sides),
            label,
            Feature("label_probs", len(self.classes), dtype="float32"),
            Feature("label_ratio", 1, dtype="float32"),
            Feature("distillation_ratio", 1, dtype="float32"),
            Feature("distillation_feature", self.feature_size or USUAL_FEATURE_SIZE, dtype="float32"),
            Feature("adv_ids", 1, len(self.domains or ()) or 1),
        ]

    @field_validator("labels", "domains")
    @classmethod
    def _check_distinct(cls, names: list[str] | None) -> list[str] | None:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"names {repeated[0]!r} twice; name each once")
        return names

    @model_validator(mode="after")
    def _check_each_has_an_effect(self) -> Self:
        for key, layout in _LAYOUT_OF.items():
            if self.layout != layout and getattr(self, key) != LabelledSettings.model_fields[key].default:
                raise key_error(key, f"is for `layout: {layout}`, but the layout is {self.layout}. Change one of them.")
        if self.dupe_factor > 1 and not self.masked_lm_prob:
            raise key_error("dupe_factor", "would write equal copies, since masked_lm_prob is 0. Remove it.")
        if self.class_weights and self.is_multi_label:
            raise key_error("class_weights", "needs one class for each row, but label_type is multi_label. Remove it.")
        return self
