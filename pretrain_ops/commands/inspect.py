"""`pretrain-ops inspect`: a few records of a build, or of any TFRecord file."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pretrain_ops.containers import container_for
from pretrain_ops.containers.errors import NoSuchRecord, UnreadableRecord, WrongFormat
from pretrain_ops.errors import InputError, ValidationError
from pretrain_ops.recipes import recipe_of, script_recipes
from pretrain_ops.recipes.base import Recipe, SpecialIds
from pretrain_ops.recipes.protocols import view_of
from pretrain_ops.records.record import Record
from pretrain_ops.records.schema import Schema
from pretrain_ops.report.samples import Sample, spell_out
from pretrain_ops.report.values import features_of
from pretrain_ops.settings import suggest
from pretrain_ops.storage import files
from pretrain_ops.store.manifest import DEFAULT_RECORD_FORMAT
from pretrain_ops.store.output import Build, find_build, refuse_spec
from pretrain_ops.tokenization.base import Tokenizer
from pretrain_ops.tokenization.loading import load_given, load_stored

MOST_NAMES_SUGGESTED = 5


@dataclass(frozen=True)
class Inspected:
    index: int
    features: dict[str, dict[str, Any]]
    sample: Sample | None
    """The record as text, or None if the recipe or the tokenizer is not known."""


@dataclass(frozen=True)
class Source:
    """One record file, and what is known of it."""

    name: str
    path: str
    records: int | None = None
    recipe: Recipe | None = None
    tokenizer: Tokenizer | None = None
    record_format: str = DEFAULT_RECORD_FORMAT
    special_ids: SpecialIds = field(default_factory=dict)

    def read(self, first: int, count: int) -> list[Inspected]:
        if not files.is_file(self.path):
            raise ValidationError(f"{self.path} is missing. Build again to restore it.")
        schema = self.recipe.features(self.tokenizer.vocab_size) if self.recipe and self.tokenizer else ()
        container, found = container_for(self.record_format).of_file(self.path), []
        try:
            with files.open_to_read(self.path) as file, suppress(NoSuchRecord):  # The file may end before `count`.
                for index, record in enumerate(container.read_at(file, range(first, first + count), schema), first):
                    found.append(self._inspect(index, record, schema))
        except UnreadableRecord as error:
            is_foreign = self.recipe is None and isinstance(error, WrongFormat)
            raise (InputError if is_foreign else ValidationError)(f"{self.path}: {error}.") from error
        if not found:
            has = "fewer records than that" if self.records is None else f"{self.records:,} records"
            raise InputError(f"{self.path} has no record {first:,}: it has {has if first else 'none'}.")
        return found

    def _inspect(self, index: int, record: Record, schema: Schema) -> Inspected:
        features = features_of(record)
        if not (self.recipe and self.tokenizer):
            return Inspected(index, features, None)
        try:
            view = view_of(self.recipe, record.checked(schema), self.tokenizer.vocab_size, self.special_ids)
            return Inspected(index, features, spell_out(view, self.tokenizer, self.name, index))
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{self.path}: record {index} does not fit the {self.recipe.kind} recipe with {self.tokenizer.origin} "
                f"({error}). Leave out --tokenizer if you gave one, or else run `pretrain-ops validate`."
            ) from error


def find_source(path: str, choice: str | None, tokenizer: str | None) -> Source:
    """Return the record file that `choice` means: a file's name or number, or the name of a source of the corpus.

    `tokenizer` is for an original script's files, which come with none.
    """
    path = files.absolute(path)
    if files.is_file(path):
        refuse_spec(path)
        if choice is not None:
            raise InputError(f"--file chooses among a folder's files, but {path} is a file already. Leave it out.")
        build, name = Build(files.parent(files.parent(path))), files.base_name(path)
        if build.records_folder == files.parent(path) and build.is_published():
            return _in_build(build, name, tokenizer)
        return _of_a_script(path, tokenizer) if tokenizer else Source(name, path)
    if found := find_build(path):
        return _in_build(found, choice, tokenizer)
    if not files.exists(path):
        raise InputError(f"{path} does not exist. Give a build, an output folder, or a TFRecord file.")
    folder = files.join(path, "tfrecords") if files.exists(files.join(path, "tfrecords")) else path
    names = [name for name in files.list_names(folder) if ".tfrec" in name and not name.startswith(".")]
    if not names:
        raise InputError(f"{path} holds no published build and no *.tfrecord file. Give a record file's own path.")
    return find_source(files.join(folder, names[_choose(names, choice)]), None, tokenizer)


def _in_build(build: Build, choice: str | None, tokenizer: str | None) -> Source:
    if tokenizer:
        raise InputError(f"{build.path} has its own tokenizer. Leave out --tokenizer.")
    manifest = build.manifest()
    with_records = [(number, file.source) for number, file in enumerate(manifest.files) if file.records]
    first = next((str(number) for number, source in with_records if choice in (None, source)), choice)
    number = _choose([file.name for file in manifest.files], first)
    file, own = (
        manifest.files[number],
        load_stored(files.join(build.path, manifest.tokenizer.name), manifest.tokenizer.key),
    )
    path = build.record_paths(manifest)[number]
    recipe, special_ids = recipe_of(manifest), manifest.tokenizer.special_ids
    return Source(file.name, path, file.records, recipe, own, manifest.record_format, special_ids)


def _of_a_script(path: str, tokenizer: str) -> Source:
    name = files.base_name(path)
    # Some recipes know their files by content, others by what lies beside them.
    outputs = (
        output
        for place in (path, files.parent(path))
        for recipe in script_recipes()
        for output in recipe.find_script_output(place)[0]
    )
    if not (output := next((output for output in outputs if name in output.records), None)):
        raise InputError(
            f"{path} was not written by one of the original scripts. Leave out --tokenizer to see its features."
        )
    return Source(name, path, output.records[name], output.recipe, load_given(tokenizer, output.recipe.tokenizer_kinds))


def _choose(names: list[str], choice: str | None) -> int:
    if choice in names:
        return names.index(choice)
    if choice is None or (choice.isdecimal() and int(choice) < len(names)):
        return int(choice or 0)
    hint = "" if choice.isdecimal() else f"; {suggest(choice, names[:MOST_NAMES_SUGGESTED])}"
    raise InputError(f"--file {choice}: give a file's name, or a number from 0 to {len(names) - 1}{hint}")
