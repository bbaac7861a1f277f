"""Finding the corpus files that have changed since a build, without reading more than a little of them."""

from collections.abc import Sequence

from pretrain_ops.documents.listing import CorpusFile
from pretrain_ops.pipeline.generate.file_changes import FileChanges
from pretrain_ops.pipeline.split.scans import scan_corpus
from pretrain_ops.pipeline.split.source_files import list_source
from pretrain_ops.pipeline.split.source_text import describe_input
from pretrain_ops.progress import plural
from pretrain_ops.spec import Spec
from pretrain_ops.spec.corpus import CorpusSettings
from pretrain_ops.spec.runner import LocalRunnerSettings
from pretrain_ops.store.manifest import InputFile, Manifest
from pretrain_ops.store.output import Output
from pretrain_ops.store.output_locks import using

MOST_BYTES_READ = 256 << 20


def corpus_changes(spec: Spec, built: Manifest, read_at: float) -> list[str]:
    """Return lines like "corpus/b.txt changed". An http(s) file is not requested, and counts as unchanged."""
    spec = spec.model_copy(update={"date": built.date or spec.date})
    had, has = CorpusSettings.model_validate(built.spec["corpus"]), spec.by_source()
    changes = [f"source {name} removed" for name in had.source_names if name not in has]
    for name, own in has.items():
        if name in had.source_names:
            # The files are read with the build's settings, so that the same text gives the same key.
            corpus = had.of_source(name).model_copy(update={"paths": own.corpus.paths})
            before = [file for file in built.inputs if file.source == name and not file.url]
            changes += _source_changes(own.model_copy(update={"corpus": corpus}), built, before, read_at)
        else:
            changes.append(f"source {name} added")
    return changes


def _source_changes(spec: Spec, built: Manifest, before: Sequence[InputFile], read_at: float) -> list[str]:
    by_path, listed = {file.path: file for file in before}, list_source(spec, with_urls=False)
    now = {each.path: by_path[each.path] for each in listed if _is_untouched(each, by_path.get(each.path), read_at)}

    # A file with the size of an earlier one may only have been touched, copied or moved, so its text is compared.
    sizes = {file.bytes for file in before}
    candidates = [file for file in listed if file.path not in now and file.bytes in sizes]
    if sum(file.bytes for file in candidates) > MOST_BYTES_READ:
        return [f"{plural(len(candidates), 'file')} edited, copied or moved, such as {candidates[0].path}"]
    now |= _read(spec, built, candidates)
    inputs = [now.get(file.path) or InputFile(path=file.path, bytes=file.bytes, content="") for file in listed]
    if [file.content for file in before] == [file.content for file in inputs]:
        return []
    return list(FileChanges(before, inputs, spec.folder).of_text())


def _is_untouched(file: CorpusFile, built: InputFile | None, read_at: float) -> bool:
    if built is None or file.bytes != built.bytes:
        return False
    # The first release stored no fingerprints, and some file systems have none.
    return file.fingerprint == built.fingerprint if built.fingerprint else file.changed_at <= read_at


def _read(spec: Spec, built: Manifest, listed: Sequence[CorpusFile]) -> dict[str, InputFile]:
    """Describe these files, reading them on this machine."""
    if not listed:
        return {}
    runner = spec.runner if spec.runner.kind == "local" else LocalRunnerSettings()
    here = spec.with_recipe_settings(built.tokenizer.implied_settings)
    here = here.model_copy(update={"runner": runner})
    with using(Output(spec.output)):
        (scans,) = scan_corpus([(here, listed)])
    return {file.path: describe_input(file, scans[file.path]) for file in listed}
