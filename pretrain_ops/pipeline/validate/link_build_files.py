"""Giving a build its files. In one that is already published, this restores what is lost and changes nothing else."""

import json
import logging

from pretrain_ops.errors import ValidationError
from pretrain_ops.pipeline.validate.folder_checks import side_files
from pretrain_ops.progress import Progress, plural
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.tokenizer_files import tokenizer_files
from pretrain_ops.spec import Spec
from pretrain_ops.spec.training import CommandTraining
from pretrain_ops.storage import files, store_for
from pretrain_ops.store import companions
from pretrain_ops.store.dropped import dropped_paths, stored_dropped
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build, Output
from pretrain_ops.tokenization.loading import load_stored

logger = logging.getLogger(__name__)


def wants_records_folder(spec: Spec) -> bool:
    """Our trainers follow the manifest. Any other is pointed at a folder."""
    return spec.copy_records or isinstance(spec.training, CommandTraining)


def fill(build: Build, manifest: Manifest, recipe: Recipe, output: Output, with_records_folder: bool) -> None:
    """Call this only when the store's files have just been validated."""
    tokenizer, tokenizer_copy = (
        output.tokenizer_path(manifest.tokenizer.name),
        files.join(build.path, manifest.tokenizer.name),
    )
    links = {tokenizer_copy: tokenizer} if manifest.tokenizer.key else {}
    if with_records_folder:
        links |= {build.record_path(file.name): output.shards.path(file.key) for file in manifest.files}
    if not store_for(build.path).has_hard_links:  # Then a copy that is sound is worth keeping.
        sound = {build.record_path(file.name): file.fingerprint for file in manifest.files}
        sound[tokenizer_copy] = files.fingerprint(tokenizer) if manifest.tokenizer.key else None
        there = companions.fingerprints(build.path, links)
        links = {name: source for name, source in links.items() if name not in there or there[name] != sound[name]}
    tables = zip(dropped_paths(build, manifest), manifest.dropped, strict=True)
    links |= {path: stored_dropped(output, file.key) for path, file in tables}
    contents = side_files(build, manifest, recipe, with_records_folder)
    if build.is_published() and (lost := files.absent(build.path, [*links, *contents])):
        logger.info("Adding %s that the build lacks, such as %s", plural(len(lost), "file"), min(lost))
    _write(build, links, contents)
    if manifest.tokenizer.key:
        _write_for_transformers(build, manifest, tokenizer)


def _write_for_transformers(build: Build, manifest: Manifest, stored_path: str) -> None:
    """Give the tokenizer its usual names too. Nothing of ours reads those, so a build without them is still sound."""
    stored = manifest.tokenizer
    model = load_stored(stored_path, stored.key)
    contents = tokenizer_files(model, manifest.spec["recipe"], stored.special_ids, None, logging.DEBUG)
    files.concurrently(
        lambda name: files.write_if_different(files.join(build.path, name), contents[name]), contents, build.path
    )


def add_records_folder(build: Build, manifest: Manifest, recipe: Recipe) -> None:
    """Copy what a build on an object store lacks. What is there stays, and the checks that follow judge it all."""
    sources = zip(manifest.files, build.stored_paths(manifest), strict=True)
    links = {build.record_path(file.name): source for file, source in sources if file.url}
    if links:
        contents = side_files(build, manifest, recipe, with_records_folder=True)
        there = companions.fingerprints(build.path, [*links, *contents])
        links = {name: source for name, source in links.items() if name not in there}
        _write(build, links, {name: content for name, content in contents.items() if name not in there})


def _write(build: Build, links: dict[str, str], contents: dict[str, object]) -> None:
    progress = Progress("Copying", len(links), "files")

    def link(name: str) -> None:
        try:
            for source, target in zip(
                companions.with_companion(links[name]), companions.with_companion(name), strict=True
            ):
                files.link(source, target)
        except FileNotFoundError as error:
            raise ValidationError(f"{links[name]} is missing. Build again to restore it.") from error
        progress.advance()

    with progress:
        files.concurrently(link, links, build.path)
    # Last, since they tell a trainer that the records are there.
    encoded = {name: (each if isinstance(each, str) else json.dumps(each)).encode() for name, each in contents.items()}
    files.concurrently(lambda name: files.write_if_different(name, encoded[name]), encoded, build.path)
