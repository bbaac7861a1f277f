"""The whole spec, and the checks between its blocks. Paths in a `Spec` are absolute."""

import datetime
import pkgutil
import re
import zoneinfo
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Self

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from pretrain_ops.containers import FORMATS, container_for
from pretrain_ops.curation import Entry, expanded
from pretrain_ops.curation.base import Step
from pretrain_ops.documents import dates
from pretrain_ops.documents.urls import without_secrets
from pretrain_ops.recipes import KINDS, is_users_own, recipe_class
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.protocols import Distils, HasFixedLayout, NamesDocuments, TrainsByteBpe
from pretrain_ops.settings import Integer, Location, Number, Settings, key_error, suggest
from pretrain_ops.spec.corpus import SCRIPTS_STRUCTURE, CorpusSettings
from pretrain_ops.spec.export import ExportSettings
from pretrain_ops.spec.output_location import OutputLocation
from pretrain_ops.spec.runner import LocalRunnerSettings, RunnerSettings
from pretrain_ops.spec.scheduling import After, AirflowSettings
from pretrain_ops.spec.tokenizer import TokenizerSettings
from pretrain_ops.spec.training import BuiltinTraining, TrainingSettings
from pretrain_ops.store.manifest import DEFAULT_RECORD_FORMAT, source_blocks

BLOCK_KINDS = {
    "runner": {
        "local": "runner:LocalRunnerSettings",
        "beam": "runner:BeamRunnerSettings",
        "dataflow": "runner:DataflowRunnerSettings",
    },
    "training": {
        "builtin": "training:BuiltinTraining",
        "command": "training:CommandTraining",
        "transformers": "transformers:TransformersTraining",
        "vertex": "vertex:VertexTraining",
    },
}
"""The class of each kind of these blocks, within this package. Only the kinds that a spec uses are imported."""
DEFAULT_KINDS = {"runner": "local", "training": "builtin"}


def block_class(block: str, kind: str) -> type[Settings]:
    found: type[Settings] = pkgutil.resolve_name(f"{__package__}.{BLOCK_KINDS[block][kind]}")
    return found


class ValidationSettings(Settings):
    max_unknown_rate: Number = Field(
        0.2,
        ge=0,
        le=1,
        description="The share of characters that may be unknown to the tokenizer. 1 turns the check off.",
    )
    max_dropped_rate: Number = Field(
        0.05,
        ge=0,
        le=1,
        description="The share of documents or other inputs that may be dropped. 1 turns the check off.",
    )
    max_shrink: Number = Field(
        0.1,
        ge=0,
        le=1,
        description="The share of the latest build's corpus that may be gone, unless a change to the spec explains "
        "it. 1 turns the check off.",
    )
    check_disk: bool = Field(True, description="Refuse to start a build that the disk cannot hold.")


class ShuffleSettings(Settings):
    seed: Integer = Field(
        0, ge=0, lt=2**63, description="The files hold the first epoch that a reader with this seed would get."
    )


class Spec(Settings):
    name: str = Field(description="Letters, digits, `_` and `-`. The DAG is `pretrain_<name>`.")
    schedule: str | After | None = Field(
        None, description="A cron expression, or `{after: NAME}`. Without it the DAG runs when triggered."
    )
    code_path: Location = Field(
        ".", validate_default=True, description="The folder with your own recipe or filter, if that is not installed."
    )
    corpus: CorpusSettings = Field(description="The input, and how it is read.")
    curate: list[Entry] = Field(
        default_factory=list, description="The steps that filter, deduplicate and clean all sources, in this order."
    )
    tokenizer: TokenizerSettings | None = Field(
        None, description="Required, except for the recipes `documents`, `tedlium` and `robonet`."
    )
    recipe: SerializeAsAny[Recipe] = Field(description="Which records are written.")
    record_format: str = Field(DEFAULT_RECORD_FORMAT, description=f"The records' file format: {', '.join(FORMATS)}.")
    shuffle: ShuffleSettings | None = Field(
        None,
        description="Write one shuffled, mixed epoch as the train files, for a trainer that reads them in order. "
        "`true` is short for `{seed: 0}`.",
    )
    validation: ValidationSettings = Field(
        default_factory=ValidationSettings, description="The limits beyond which a build fails."
    )
    output: OutputLocation = Field(description="A folder, or a `gs://` or `s3://` URL, for the builds and the models.")
    keep: Integer | None = Field(None, ge=1, description="How many builds to keep. Without it none is ever removed.")
    copy_records: bool = Field(False, description="On an object store, fill each build's `tfrecords/` with copies.")
    runner: SerializeAsAny[RunnerSettings] = Field(
        default_factory=LocalRunnerSettings, description="Where shards are built. By default on this machine."
    )
    training: SerializeAsAny[TrainingSettings] | None = Field(
        None, description="The trainer. Without it, only records are built."
    )
    export: ExportSettings | None = Field(None, description="Where a classifier's predictions go, and for which rows.")
    airflow: AirflowSettings = Field(
        default_factory=AirflowSettings, description="Retries, time limits, queues and alerts."
    )
    folder: SkipJsonSchema[Location] = Field(".", validate_default=True)
    """The folder of the spec's file. It is no key of that file, but has to travel to an Airflow task's process."""
    date: SkipJsonSchema[str | None] = None
    """The date of the run, if any path has one. It is no key of the file either: `on_date` sets it."""

    def on_date(self, moment: datetime.date) -> Self:
        """Return the spec for a run on this day, or at this time in the spec's time zone."""
        if not dates.has_date(self.model_dump_json(include={"corpus", "curate", "export"})):
            return self
        if isinstance(moment, datetime.datetime):
            moment = moment.astimezone(zoneinfo.ZoneInfo(self.airflow.timezone)).date()
        return self.model_copy(update={"date": moment.isoformat()})

    @property
    def is_teacher(self) -> bool:
        """Tell whether the spec trains a classifier whose predictions can be exported."""
        is_classifier = isinstance(self.recipe, Distils) and self.recipe.can_teach()
        return is_classifier and isinstance(self.training, BuiltinTraining)

    @property
    def takes_text_as_is(self) -> bool:
        """Whether the recipe tokenises each document as one text. XLNet and BERT read lines, as their scripts do."""
        return is_users_own(self.recipe.kind) or not self.recipe.reads_sentences

    def data_settings(self) -> dict[str, Any]:
        """Return the blocks that describe the data. The others may hold secrets, and are never stored."""
        stored = {"name", "corpus", "curate", "tokenizer", "recipe", "validation", "output"}
        blocks = self.model_dump(mode="json", include=stored)
        for block in (blocks, *source_blocks(blocks["corpus"]).values()):
            if steps := block.pop("curate", None):  # An empty list is left out, so that earlier builds still match.
                block["curate"] = _without_secrets(steps)
        for block in source_blocks(blocks["corpus"]).values():
            block["paths"] = list(map(without_secrets, block["paths"]))
        if self.tokenizer and self.tokenizer.train:
            blocks["tokenizer"]["train"] = self.tokenizer.train.as_stored()
        return blocks | ({"date": self.date} if self.date else {})

    def by_source(self) -> dict[str, Self]:
        """Return, for each source in order, a spec whose corpus is that source alone, and that has all its steps."""
        corpus = self.corpus
        own = {name: source.curate for name, source in corpus.sources.items()}
        return {
            name: self.model_copy(update={"corpus": corpus.of_source(name), "curate": own.get(name, []) + self.curate})
            for name in corpus.source_names
        }

    @property
    def curation_steps(self) -> list[Step]:
        """The steps of every source, and then those that all share."""
        return expanded([*(step for source in self.corpus.sources.values() for step in source.curate), *self.curate])

    def record_format_key(self) -> dict[str, str]:
        """Return what the format adds to a key. The default adds nothing, so that the keys of 0.1.0 stay valid."""
        return {} if self.record_format == DEFAULT_RECORD_FORMAT else {"record_format": self.record_format}

    def with_recipe_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy whose recipe has these values."""
        return self.model_copy(update={"recipe": self.recipe.model_copy(update=settings)})

    @property
    def tokenizer_path(self) -> str | None:
        return self.tokenizer.path if self.tokenizer else None

    @model_validator(mode="after")
    def _check_tokenizer_is_wanted(self) -> Self:
        if self.tokenizer and not self.recipe.tokenizer_kinds:
            raise key_error("tokenizer", f"{self.recipe.kind} takes no tokenizer. Remove this block.")
        if self.recipe.tokenizer_kinds and not self.tokenizer:
            raise key_error("tokenizer", f"is missing; {self.recipe.kind} needs one, like {{path: FILE}}")
        training = self.tokenizer.train if self.tokenizer else None
        if training and training.kind == "byte_bpe" and not isinstance(self.recipe, TrainsByteBpe):
            raise key_error("tokenizer.train.kind", f"{self.recipe.kind} cannot train a byte_bpe. Remove this key.")
        return self

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if (weights := self.corpus.weights) and not self.recipe.can_be_mixed:
            key = f"corpus.sources.{next(iter(weights))}.weight"
            raise key_error(key, f"{self.recipe.kind} records cannot be mixed by weight. Remove the weights.")
        for name in self.corpus.source_names:
            own = self.corpus.of_source(name)
            for key, fault in self._unread_keys(own):
                is_inherited = getattr(own, key) == getattr(self.corpus, key)
                raise key_error(f"{'corpus' if is_inherited else self.corpus.key_prefix(name)}.{key}", fault)
        return self

    def _unread_keys(self, corpus: CorpusSettings) -> Iterator[tuple[str, str]]:
        """Yield each reading key that would have no effect, with the reason."""
        kind = self.recipe.kind
        if corpus.sentences == "split" and (self.recipe.reader() or not self.recipe.reads_sentences):
            yield "sentences", f"{kind} does not work on sentences. Remove this key."
        # These values ask for nothing that another recipe would fail to do, so any spec may spell them out.
        given = corpus.text_settings(only_changed=True)
        usual = SCRIPTS_STRUCTURE | {"encoding": "utf-8"}
        changed = {key: value for key, value in given.items() if usual.get(key) != value}
        if corpus.splits == "none" and self.recipe.reader():
            yield "splits", f"{kind} has its own rule for splits. Remove this key."
        if changed and self.recipe.reader():
            yield next(iter(changed)), f"{kind} does not read plain text. Remove this key."
        if unread := [key for key in changed if key in self.recipe.unread_corpus_keys]:
            instead = "corpus.text_field" if "columns" in unread else "corpus.columns"
            yield unread[0], f"{kind} does not use this key. Remove it; it has {instead}."
        if corpus.format == "raw" and (
            ignored := sorted(changed.keys() & {"encoding", "text_field", "rows_field", "header", "quoting"})
        ):
            yield ignored[0], "has no effect with `format: raw`. Set corpus.format to auto."

    @model_validator(mode="after")
    def _check_curation_fits(self) -> Self:
        for name, own in self.by_source().items():
            key = "curate" if self.curate else f"corpus.sources.{name}.curate"
            if own.curate and (self.recipe.reader() or not self.recipe.can_be_curated):
                raise key_error(key, f"{self.recipe.kind} does not read documents of text. Remove this key.")
            if own.curate and own.corpus.format == "raw":
                raise key_error(key, "cannot work on `format: raw`. Set corpus.format to auto.")
        return self

    @model_validator(mode="after")
    def _check_format_fits(self) -> Self:
        if isinstance(recipe := self.recipe, HasFixedLayout) and self.record_format != recipe.record_format:
            raise key_error(
                "record_format", f"{recipe.kind} can be written only as {recipe.record_format}. Remove this key."
            )
        if (only := container_for(self.record_format).only_recipe) not in (None, recipe.kind):
            raise key_error(
                "record_format",
                f"{self.record_format} holds only {only} records, not {recipe.kind}. Set recipe.kind to {only}, "
                "or choose another format.",
            )
        return self

    @model_validator(mode="after")
    def _check_shuffle_fits(self) -> Self:
        if self.shuffle and not self.recipe.can_be_mixed:
            raise key_error(
                "shuffle", f"{self.recipe.kind} records stay in the order that TFDS reads. Remove this key."
            )
        return self

    @model_validator(mode="after")
    def _check_export_is_made(self) -> Self:
        if self.export and self.training and not self.is_teacher:
            raise key_error("export", "only the built-in classifier of labelled records has predictions. Remove it.")
        return self

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w-]{0,199}", name):
            raise ValueError(f"'{name}' cannot be part of a DAG's id; use up to 200 letters, digits, '_' and '-'")
        return name

    @field_validator("code_path")
    @classmethod
    def _tell_steps_of_code_path(cls, folder: str, info: ValidationInfo) -> str:
        """A source's steps lie too deep to see this field, so they get it through the context."""
        if info.context is not None:
            info.context["code_path"] = folder
        return folder

    @field_validator("output")
    @classmethod
    def _check_output(cls, output: str) -> str:
        if dates.has_date(output):
            raise ValueError("cannot have a date, since all dates share one store. Only paths can.")
        return output

    @field_validator("record_format")
    @classmethod
    def _check_record_format(cls, name: str) -> str:
        if name not in FORMATS:
            raise ValueError(f"'{name}' is unknown; {suggest(name, FORMATS)}")
        return name

    @field_validator("schedule", mode="before")
    @classmethod
    def _read_schedule(cls, schedule: Any, info: ValidationInfo) -> Any:
        if isinstance(schedule, str | After | None):
            return schedule
        if not isinstance(schedule, dict):
            raise ValueError(f'should be a cron expression like "0 2 * * *", or {{after: NAME}}, not {schedule!r}')
        after = After.model_validate(schedule)
        if after.after == info.data.get("name"):
            raise key_error("after", "names this spec itself, so its DAG would never stop. Name another spec.")
        return after

    @field_validator("shuffle", mode="before", json_schema_input_type=ShuffleSettings | bool | None)
    @classmethod
    def _read_switch(cls, block: Any) -> Any:
        return ({} if block else None) if isinstance(block, bool) else block

    @field_validator("recipe", mode="before")
    @classmethod
    def _choose_recipe(cls, block: Any, info: ValidationInfo) -> Any:
        if isinstance(block, Recipe):
            return block
        is_own = isinstance(block, dict) and is_users_own(block.get("kind"))
        kind = block["kind"] if is_own else _kind_of(block, KINDS, default=None)
        try:
            chosen = recipe_class(kind, info.data.get("code_path"))
        except ValueError as error:
            raise key_error("kind", str(error)) from error
        if issubclass(chosen, NamesDocuments) and (corpus := info.data.get("corpus")):
            kept = (field for name in corpus.source_names for field in corpus.of_source(name).metadata)
            block = chosen.completed(block, list(dict.fromkeys(kept)))
        return chosen.model_validate(block, context=info.context)

    @field_validator("runner", "training", mode="before")
    @classmethod
    def _choose_kind(cls, block: Any, info: ValidationInfo) -> Any:
        if isinstance(block, Settings) or (block is None and info.field_name == "training"):
            return block
        name = str(info.field_name)
        kind = _kind_of(block, BLOCK_KINDS[name], DEFAULT_KINDS[name])
        return block_class(name, kind).model_validate(block, context=info.context)


def _without_secrets(settings: Any) -> Any:
    if isinstance(settings, dict):
        return {key: _without_secrets(value) for key, value in settings.items()}
    if isinstance(settings, list):
        return list(map(_without_secrets, settings))
    return without_secrets(settings) if isinstance(settings, str) else settings


def _kind_of(block: Any, kinds: Collection[str], default: str | None) -> str:
    if not isinstance(block, dict):
        raise ValueError(f"should be a block of settings, like {{kind: {next(iter(kinds))}}}, not {block!r}")
    kind = block.get("kind", default)
    if kind is None:
        raise key_error("kind", f"is missing; the known ones are {', '.join(kinds)}")
    if not isinstance(kind, str) or kind not in kinds:
        raise key_error("kind", f"'{kind}' is unknown; {suggest(str(kind), kinds)}")
    return kind
