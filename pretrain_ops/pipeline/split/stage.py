"""The `split_corpus` stage."""

from typing import TYPE_CHECKING

from pretrain_ops.documents.dates import as_glob
from pretrain_ops.pipeline.curate.stage import curated_by
from pretrain_ops.pipeline.split import SPLIT_VERSION, leaks
from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.claims import all_claims
from pretrain_ops.store.manifest import NO_TOKENIZER, TokenizerFile
from pretrain_ops.store.output import Output

if TYPE_CHECKING:
    from pretrain_ops.pipeline.split.split_corpus import SplitCorpus

DOWNLOADS = OwnedFolder("store/downloads", ["{key}/{name}"], is_written_during_gc=True)
LEAKS = OwnedFolder("store/leaks", ["{prefix}/{key}", "{key}", "{key}.index", "{word}.json"])
PREPARED = OwnedFolder("store/prepared", ["{key}.json"])
SCANS = OwnedFolder("store/scans", ["{key}/{key}.json", "{key}/{key}.division"])
TEXT = OwnedFolder("store/text", ["{prefix}/{key}"])


class Split(BuildStage["SplitCorpus"]):
    """Reads and checks the corpus, and divides it into shards."""

    task_id = "split_corpus"
    takes = ("documents", "tokenizer")
    gives = "shards"
    stores = (DOWNLOADS, LEAKS, PREPARED, SCANS, TEXT)
    version = SPLIT_VERSION
    uses_runner = True

    def run(self, run: Run) -> "SplitCorpus":
        from pretrain_ops.pipeline.split.split_corpus import split_corpus

        tokenizer = run.take("tokenizer", TokenizerFile) if run.spec.tokenizer else NO_TOKENIZER
        run.start_reading_corpus()
        listed, run.listed = run.listed, None  # No later stage needs them, and they may be millions.
        return split_corpus(run.spec, tokenizer, curated_by(run), listed)

    def unneeded_files(self, needs: Needs) -> list[OwnedFile]:
        return [*_unneeded_downloads(needs), *_unneeded_text(needs)]

    def temporary_files(self, spec: Spec) -> list[OwnedFile]:
        """Return unpacked audio and video. Any run unpacks them again, except a remote job that is under way."""
        from pretrain_ops.pipeline.split.scans import reads_media

        if not reads_media(spec):
            return []
        output = Output(spec.output)
        is_awaited = spec.runner.kind != "local" and any(claim.text for claim in all_claims(output).values())
        return [] if is_awaited else list(TEXT.find(output))


def _unneeded_downloads(needs: Needs) -> list[OwnedFile]:
    if not (expired := [file for file in DOWNLOADS.expired(needs.output) if not file.location.endswith(".lock")]):
        return []
    from pretrain_ops.documents.downloads import download_folder  # Its HTTP client would slow every build's start.

    spec = needs.spec
    wanted = {download_folder(as_glob(url, spec.date), spec.output) for url in spec.corpus.all_paths if "://" in url}
    return [file for file in expired if files.parent(file.location) not in wanted]


def _unneeded_text(needs: Needs) -> list[OwnedFile]:
    """Return what neither a kept build nor the latest reading of the corpus uses. An experiment cannot tell."""
    from pretrain_ops.documents.holdout import VALIDATION
    from pretrain_ops.pipeline.curate.result import load_result
    from pretrain_ops.pipeline.split.corpus_preparation import load_preparation, preparation_path
    from pretrain_ops.pipeline.split.scans import keep_scans, scans_folder
    from pretrain_ops.store.history import last_description
    from pretrain_ops.tracing.shard_list import shards_of

    if needs.is_experiment or any(claim.text for claim in needs.claims):
        return []
    spec, output = needs.spec, needs.output
    by_folder = {scans_folder(own): own for own in spec.by_source().values()}
    described = last_description(output, needs.latest) if needs.latest and not needs.claims else None
    paths = {file.path for file in described.inputs} if described else None
    used = {block for own in by_folder.values() for block in keep_scans(own, paths)}
    used.update(block for shard in shards_of(needs.builds, output) for block in shard.stored_text(output))
    if curated := load_result(spec):
        used |= curated.stored_blocks(output.text_folder)
    if prepared := load_preparation(spec):
        used |= {preparation_path(spec), *prepared.stored_blocks(output.text_folder)}
    if not described or any(file.split == VALIDATION for file in described.files):
        used |= leaks.needed_files(output)
    found = (*LEAKS.find(output), *PREPARED.find(output), *SCANS.find(output), *TEXT.find(output))
    return [file for file in found if files.parent(file.location) not in by_folder and file.location not in used]


STAGE = Split()
